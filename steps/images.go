package steps

import (
	"context"

	"github.com/karmada-install/karmada-install/imagepull"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
)

// PullImages is the pull phase of Install alone. A dry run only says which routes it would take.
func PullImages(request Request, dryRun bool) engine.Operation {
	const command = "images pull"
	open := func(ctx context.Context) (controlplane.ImagePull, error) {
		return controlplane.OpenImagePull(ctx, command, request)
	}
	return engine.Deferred(controlplane.ImagePull{Reconciler: unopened(command, request)}, open, func(p controlplane.ImagePull) engine.Operation {
		phases := []engine.Phase{{Name: event.PhaseCheck, Do: p.Check}, {Name: event.PhasePull, Do: p.Pull}}
		if dryRun {
			phases = []engine.Phase{{Name: event.PhaseCheck, Do: p.CheckAndShowRoutes}}
		}
		return engine.Operation{Command: command, Target: p.Target(), Plan: p.Plan, Phases: phases, Finish: p.Finish}
	})
}

// SaveImages writes an offline bundle for nodes of the given architectures. It needs no cluster.
func SaveImages(c config.Config, images []string, path string, architectures []string) engine.Operation {
	request := imagepull.SaveRequest{Path: path, KarmadaVersion: c.KarmadaVersion, Images: images, Architectures: architectures}
	b := controlplane.BundleSave{SaveRequest: request, Config: &c}
	return engine.Operation{
		Command: "images save", Target: path, Plan: b.Plan, Finish: b.Finish,
		Phases: []engine.Phase{{Name: event.PhaseCheck, Do: b.Check}, {Name: event.PhasePull, Do: b.Save}},
	}
}

// PruneImages deletes from this machine's image cache all but the given images.
func PruneImages(keep []string) engine.Operation {
	p := &imagepull.Pruning{Keep: keep}
	return engine.Operation{
		Command: "images prune", Target: "the image cache", Plan: p.Plan, Finish: p.Finish,
		Phases: []engine.Phase{{Name: "prune", Steps: []engine.Step{{ID: "prune", Title: "Delete unused images", Do: p.Delete}}}},
	}
}

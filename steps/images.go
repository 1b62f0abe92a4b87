package steps

import (
	"github.com/karmada-install/karmada-install/imagepull"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/reconcile"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
)

// PullImages is the pull phase of Install alone.
func PullImages(request controlplane.Request) engine.Operation { return reconcile.PullImages(request) }

// SaveImages writes an offline bundle for nodes of the given architectures. It needs no cluster.
func SaveImages(c config.Config, images []string, path string, architectures []string) engine.Operation {
	request := imagepull.SaveRequest{Path: path, KarmadaVersion: c.KarmadaVersion, Images: images, Architectures: architectures}
	b := reconcile.BundleSave{SaveRequest: request, Config: &c}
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

package steps

import (
	"context"
	"fmt"
	"strings"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kind"
)

// DeleteKindClusters deletes clusters of a fleet that --kind created, with all their data.
func DeleteKindClusters(fleet *kind.Fleet, clusters []*kind.Cluster) engine.Operation {
	unlock := func() {}
	lock := func(ctx context.Context, _ event.Sink) error {
		release, err := fleet.Lock()
		if err != nil {
			return err
		}
		unlock = release
		return fleet.Inspect(ctx)
	}
	var steps []engine.Step
	var names []string
	for _, cluster := range clusters {
		names = append(names, cluster.Name)
		steps = append(steps, engine.Step{ID: "delete-" + cluster.Name, Title: "Cluster " + cluster.Name, Do: func(ctx context.Context, _ *engine.Progress) error {
			return cluster.Delete(ctx)
		}})
	}
	return engine.Operation{
		Command: "uninstall",
		Target:  kind.Context(fleet.Host().Name),
		Phases:  []engine.Phase{{Name: event.PhaseCheck, Do: lock}, {Name: "uninstall", Steps: steps}},
		Finish: func(_ context.Context, _ event.Sink, result *event.Result) {
			defer unlock()
			if !result.OK {
				return
			}
			if !fleet.Host().Exists() {
				fleet.RemoveFiles(config.KubeconfigName, exampleFile)
			}
			result.Summary = fmt.Sprintf("These kind clusters are deleted, with all their data: %s.", strings.Join(names, ", "))
			if len(names) == 0 {
				result.Summary = fmt.Sprintf("There is no kind cluster %s to delete.", fleet.Host().Name)
			}
		},
	}
}

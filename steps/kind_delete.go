package steps

import (
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet/kindfleet"
	"github.com/karmada-install/karmada-install/internal/kind"
)

// DeleteKindClusters deletes clusters that --kind created, with all their data.
func DeleteKindClusters(set *kind.ClusterSet, clusters []*kind.Cluster) engine.Operation {
	d := &kindfleet.Deletion{Set: set, Clusters: clusters}
	var steps []engine.Step
	for _, cluster := range clusters {
		steps = append(steps, engine.Step{ID: "delete-" + cluster.Name, Title: "Cluster " + cluster.Name, Do: d.Delete(cluster)})
	}
	return engine.Operation{
		Command: "uninstall", Target: kind.Context(set.Host().Name), Plan: d.Plan, Finish: d.Finish,
		Phases: []engine.Phase{{Name: event.PhaseCheck, Do: d.Begin}, {Name: "uninstall", Steps: steps}},
	}
}

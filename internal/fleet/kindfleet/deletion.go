package kindfleet

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kind"
)

// Deletion deletes clusters that install --kind created, with all their data.
type Deletion struct {
	Set      *kind.ClusterSet
	Clusters []*kind.Cluster

	unlock func()
}

// Plan lists the clusters that are deleted, and those that are kept.
func (d *Deletion) Plan(context.Context) (engine.Plan, error) {
	var deleted, kept []event.Change
	for _, cluster := range d.Set.Clusters {
		if slices.Contains(d.Clusters, cluster) {
			deleted = append(deleted, describeCluster(cluster, event.EffectDelete, strings.Join(cluster.NodeNames(), ", ")))
		} else if cluster.Exists() {
			kept = append(kept, describeCluster(cluster, event.EffectKeep, "to delete it yourself: "+cluster.RemoveCommand()))
		}
	}
	plan := engine.Plan{Summary: fmt.Sprintf("Deleting kind clusters from %s.", d.Set.Engine)}
	if len(deleted) == 0 {
		plan.Summary = "There is no kind cluster to delete."
	}
	plan.Add("Deleted, with all their data", deleted...)
	plan.Add("Kept, because karmada-install has no record of creating them", kept...)
	return plan, nil
}

func describeCluster(cluster *kind.Cluster, effect event.Effect, detail string) event.Change {
	change := event.Change{Effect: effect, Cluster: event.OnHost, Object: cluster.Name, Detail: detail}
	if cluster.Member != "" {
		change.Cluster = event.OnMember(cluster.Member)
	}
	return change
}

// Begin locks out other runs on this machine, and looks at the clusters again.
func (d *Deletion) Begin(ctx context.Context, _ event.Sink) error {
	unlock, err := d.Set.Lock()
	if err != nil {
		return err
	}
	d.unlock = unlock
	return d.Set.Inspect(ctx)
}

// Delete deletes one cluster.
func (d *Deletion) Delete(cluster *kind.Cluster) engine.StepFunc {
	return func(ctx context.Context, _ *engine.Progress) error { return cluster.Delete(ctx) }
}

// Finish removes the files of a host that is gone, and adds the summary.
func (d *Deletion) Finish(_ context.Context, _ event.Sink, result *event.Result) {
	if d.unlock != nil {
		defer d.unlock()
	}
	if !result.OK {
		return
	}
	if !d.Set.Host().Exists() {
		d.Set.RemoveFiles(config.KubeconfigName, exampleFile)
	}
	var names []string
	for _, cluster := range d.Clusters {
		names = append(names, cluster.Name)
	}
	result.Summary = fmt.Sprintf("These kind clusters are deleted, with all their data: %s.", strings.Join(names, ", "))
	if len(names) == 0 {
		result.Summary = fmt.Sprintf("There is no kind cluster %s to delete.", d.Set.Host().Name)
	}
}

package reconcile

import (
	"context"
	"fmt"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/dropped"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// planDroppedValues lists each object that RewriteDroppedValues would change.
func planDroppedValues(ctx context.Context, in *controlplane.Installation) (plan engine.Plan) {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	var found []dropped.Object
	karmada, err := in.KarmadaAsFound()
	if err == nil {
		found, err = dropped.Find(ctx, karmada, in.Config.Minor(config.NameWebhook))
	}
	if err != nil {
		plan.Findings = []fault.Finding{fault.Info.Findingf("Policies with values that Karmada has dropped are looked for later: %s", fault.Reason(err))}
	}
	var changes []event.Change
	for _, object := range found {
		changes = append(changes, object.Change())
	}
	plan.Add("Objects to rewrite, because Karmada has dropped a value", changes...)
	return plan
}

// RewriteDroppedValues gives policies and bindings the values that mean the same in the new version.
func RewriteDroppedValues(ctx context.Context, run *controlplane.Locked, karmada *kube.Cluster, progress *engine.Progress) error {
	found, err := dropped.Find(ctx, karmada, run.Config.Minor(config.NameWebhook))
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return engine.Skip("none is used")
	}
	run.MarkChanged()
	progress.Emit.Infof("Rewriting %s. Make the same changes in the files that you apply.", fault.Counted(len(found), "object"))
	return kube.ParallelWithCount(ctx, progress, found, func(ctx context.Context, object dropped.Object) error { return object.Rewrite(ctx, karmada) })
}

// checkPriorities is for the upgrade that turns priorities on. An API that does not answer must not keep an upgrade from repairing it.
func checkPriorities(ctx context.Context, in *controlplane.Installation) error {
	usesPriorities := func(c *config.Config) bool {
		enabled, set := c.Gates(config.NameControllerManager)[dropped.PriorityGate]
		return enabled || !set && c.Minor(config.NameControllerManager) >= dropped.PrioritiesSince
	}
	karmada, err := in.KarmadaAsFound()
	if err != nil || usesPriorities(&in.Stored.Config) || !usesPriorities(in.Config) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	policies, err := dropped.WithoutPriorityClass(ctx, karmada)
	if len(policies) == 0 {
		if err != nil && in.ServesItsData(ctx) {
			return fmt.Errorf("cannot check the policies' priorities: %w", err)
		}
		return nil
	}
	return fault.Refusef("Karmada %s uses schedulePriority, and would stop propagating under %s", in.Config.KarmadaVersion, fault.FirstFew(policies)).
		Hintf("Create that PriorityClass in Karmada, or remove schedulePriority from the policy.")
}

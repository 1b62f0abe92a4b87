package controlplane

import (
	"context"
	"fmt"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/dropped"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// findDroppedValues describes each object that RewriteDroppedValues would change.
func (u Upgrade) findDroppedValues(ctx context.Context) (lines []string, err error) {
	karmada, err := u.karmadaAsFound()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	found, err := dropped.Find(ctx, karmada, u.Config.Minor(config.NameWebhook))
	for _, object := range found {
		lines = append(lines, object.String())
	}
	return lines, err
}

// RewriteDroppedValues gives policies and bindings the values that mean the same in the new version.
func (u Upgrade) RewriteDroppedValues(ctx context.Context, karmada *kube.Cluster, progress *engine.Progress) error {
	found, err := dropped.Find(ctx, karmada, u.Config.Minor(config.NameWebhook))
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return engine.Skip("none is used")
	}
	u.MarkChanged()
	progress.Emit.Infof("Rewriting %s. Make the same changes in the files that you apply.", fault.Counted(len(found), "object"))
	return kube.ParallelWithCount(ctx, progress, found, func(ctx context.Context, object dropped.Object) error { return object.Rewrite(ctx, karmada) })
}

// checkPriorities is for the upgrade that turns priorities on. An API that does not answer must not keep an upgrade from repairing it.
func (u Upgrade) checkPriorities(ctx context.Context) error {
	usesPriorities := func(c *config.Config) bool {
		enabled, set := c.Gates(config.NameControllerManager)[dropped.PriorityGate]
		return enabled || !set && c.Minor(config.NameControllerManager) >= dropped.PrioritiesSince
	}
	karmada, err := u.karmadaAsFound()
	if err != nil || usesPriorities(&u.Stored.Config) || !usesPriorities(u.Config) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	policies, err := dropped.WithoutPriorityClass(ctx, karmada)
	if len(policies) == 0 {
		if err != nil && u.answers(ctx) {
			return fmt.Errorf("cannot check the policies' priorities: %w", err)
		}
		return nil
	}
	return fault.Refusef("Karmada %s uses schedulePriority, and would stop propagating under %s", u.Config.KarmadaVersion, fault.Abridge(policies)).
		Hintf("Create that PriorityClass in Karmada, or remove schedulePriority from the policy.")
}

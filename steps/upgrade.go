package steps

import (
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/reconcile"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
)

const stepPolicies = "policies"

// Upgrade moves to other versions. One component rolls at a time, so that a bad version stops at the first that shows it.
// force allows a downgrade or a skipped minor version.
func Upgrade(request controlplane.Request, force bool, direct karmada.Direct) engine.Operation {
	g, companions, members := componentsOf(request), &fleet.Companions{Direct: direct}, &fleet.ListedMembers{}
	g.certificates = reconcile.RenewIfChanging
	steps := append(g.steps(),
		karmadaStep(stepPolicies, "Values that Karmada has dropped", reconcile.RewriteDroppedValues).TimedByProgress(),
		karmadaStep("members", "Estimators and agents", companions.Upgrade).After(string(config.NameScheduler)),
	)
	return reconcile.Apply("upgrade", request, members.Checked(companions.Pulled(reconcile.Upgrade(force))),
		phase(event.PhaseInstall, inOrder(steps, upgradeOrder(g.config))...),
		verifyPhase(checkSteps(g.config)),
		phase(phaseJoin, joinListed(members, g.config)...),
	)
}

// upgradeOrder puts storage and schemas first, then the servers, and last the controllers that write through them.
// Dropped values are rewritten when the API refuses new ones, and before a controller could misread them.
func upgradeOrder(c *config.Config) []string {
	order := []string{
		stepAPIServer, string(config.NameKubeControllerManager),
		stepCRDs, stepAggregated, stepClusterAPI, stepWebhook, stepAdmission, stepPolicies,
		string(config.NameControllerManager), string(config.NameScheduler),
	}
	for _, name := range c.Enabled() {
		if _, isAddon := name.Addon(); isAddon {
			order = append(order, string(name))
		}
	}
	return order
}

package steps

import (
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet"
)

const stepPolicies = "policies"

// upgradeOrder puts storage and schemas first, then the servers, and last the controllers that write through them.
// Dropped values are rewritten when the API refuses new ones, and before a controller could misread them.
var upgradeOrder = []string{
	stepEtcd, stepAPIServer, string(config.NameKubeControllerManager),
	stepCRDs, stepAggregated, stepClusterAPI, stepWebhook, stepAdmission, stepPolicies,
	string(config.NameControllerManager), string(config.NameScheduler),
	string(config.NameDescheduler), string(config.NameSearch), string(config.NameMetricsAdapter),
}

// Upgrade moves to other versions. One component rolls at a time, so that a bad version stops at the first that shows it.
func Upgrade(request Request) engine.Operation {
	return reconcile("upgrade", request, func(r *controlplane.Reconciler) engine.Operation {
		u := &fleet.Upgrade{Upgrade: controlplane.Upgrade{Reconciler: r, Force: request.Force}}
		policies := r.Step(stepPolicies, "Values that Karmada has dropped", r.InKarmada(u.RewriteDroppedValues), stepAdmission)
		policies.TimeoutFromProgress = true
		steps := append(componentSteps(r, u.RenewIfChanging), policies,
			r.Step("members", "Estimators and agents", r.InKarmada(u.UpgradeEstimators), string(config.NameScheduler)))
		return withMembers(engine.Operation{
			Command: r.Command, Target: r.Target(), Plan: u.Plan, Finish: u.Finish,
			Phases: []engine.Phase{
				{Name: event.PhaseCheck, Do: u.Check},
				{Name: event.PhasePull, Do: u.Pull},
				{Name: event.PhaseInstall, Do: u.Begin, Steps: engine.OneAtATime(steps, upgradeOrder)},
				{Name: event.PhaseVerify, Steps: verifySteps(r)},
			},
		}, r)
	})
}

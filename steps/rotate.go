package steps

import (
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
)

// RotateCA rolls out twice: first every component trusts the new CAs, and only then do they sign anything.
func RotateCA(request Request, direct member.Direct) engine.Operation {
	return reconcile("certs rotate-ca", request, func(r *controlplane.Reconciler) engine.Operation {
		rotation := controlplane.NewRotation(r)
		return engine.Operation{
			Command: r.Command, Target: r.Target(), Plan: rotation.Plan, Finish: rotation.Finish,
			Phases: []engine.Phase{
				{Name: event.PhaseCheck, Do: rotation.Check},
				{Name: event.PhasePull, Do: rotation.Pull},
				{Name: "trust", Do: rotation.Begin, Steps: engine.WithPrefix("trust-", rotationSteps(r, rotation.TrustNewCAs))},
				{Name: event.PhaseInstall, Steps: rotationSteps(r, rotation.SignWithNewCAs)},
				{Name: event.PhaseVerify, Steps: verifySteps(r, r.Step(stepAgents, "Agents of pull members", fleet.RotateAgents(r, direct, state.RotationPrepared)))},
			},
		}
	})
}

// CompleteRotation ends trust in the old CAs and the old service-account key.
func CompleteRotation(request Request, direct member.Direct) engine.Operation {
	return reconcile("certs rotate-ca", request, func(r *controlplane.Reconciler) engine.Operation {
		end := fleet.RotationEnd{RotationEnd: controlplane.RotationEnd{Reconciler: r}, Direct: direct}
		return engine.Operation{
			Command: r.Command, Target: r.Target(), Plan: end.Plan, Finish: end.Finish,
			Phases: []engine.Phase{
				{Name: event.PhaseCheck, Do: end.Check},
				{Name: event.PhasePull, Do: end.Pull},
				{Name: event.PhaseInstall, Do: end.Begin, Steps: rotationSteps(r, end.DropOldCAs)},
				{Name: event.PhaseVerify, Steps: verifySteps(r,
					tokensStep(r),
					r.Step(stepAgents, "Agents of pull members", fleet.RotateAgents(r, direct, "")))},
			},
		}
	})
}

func rotationSteps(r *controlplane.Reconciler, changeKeys engine.StepFunc) []engine.Step {
	return append(componentSteps(r, changeKeys), r.Step("addon-apis", "APIServices of other addons", r.InKarmada(r.UpdateAddonAPIs), stepData))
}

func tokensStep(r *controlplane.Reconciler) engine.Step {
	return r.Step("tokens", "Service-account tokens", r.InKarmada(r.RenewTokens))
}

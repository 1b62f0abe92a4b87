package steps

import (
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
)

// RenewCertificates issues every leaf certificate again, and replaces each pod whose files change.
// Nothing needs the Karmada API before its new pods are up, so it also works with expired certificates.
func RenewCertificates(request Request) engine.Operation {
	return reconcile("certs renew", request, func(r *controlplane.Reconciler) engine.Operation {
		renewal := controlplane.NewRenewal(r)
		return engine.Operation{
			Command: r.Command, Target: r.Target(), Plan: renewal.Plan, Finish: renewal.Finish,
			Phases: []engine.Phase{
				{Name: event.PhaseCheck, Do: renewal.Check},
				{Name: event.PhasePull, Do: renewal.Pull},
				{Name: event.PhaseInstall, Do: renewal.Begin, Steps: append(componentSteps(r, renewal.RenewCertificates), consumersStep(r))},
				{Name: event.PhaseVerify, Steps: verifySteps(r)},
			},
		}
	})
}

func consumersStep(r *controlplane.Reconciler) engine.Step {
	return r.Step("guests", "Estimators and other addons", r.RestartCertificateConsumers, stepData)
}

// unfinishedRenewalSteps let an install or an upgrade finish a renewal that was stopped.
func unfinishedRenewalSteps(r *controlplane.Reconciler) []engine.Step {
	if r.Stored == nil || r.Stored.Operation != state.Renewal {
		return nil
	}
	return []engine.Step{consumersStep(r)}
}

package steps

import (
	"github.com/karmada-install/karmada-install/internal/controlplane"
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
				{Name: event.PhaseInstall, Do: renewal.Begin, Steps: componentSteps(r, r.RenewCertificates)},
				{Name: event.PhaseVerify, Steps: verifySteps(r)},
			},
		}
	})
}

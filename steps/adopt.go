package steps

import (
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadactl"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
)

func adopt(request Request, found *karmadactl.Install) engine.Operation {
	return reconcile("adopt", request, func(r *controlplane.Reconciler) engine.Operation {
		a := controlplane.NewAdoption(r, found)
		const tryDirectory, stop, take = "try-directory", "stop", "take-objects"
		steps := []engine.Step{
			r.WithLogsOf("etcd-prepare-0", r.Step(tryDirectory, "etcd's directory", a.TryDirectory)),
			r.Step(stop, "Stop karmadactl's pods", a.StopWorkloads, tryDirectory),
			r.Step(take, "Take over Services and storage", a.TakeObjects, stop),
		}
		for _, step := range componentSteps(r, r.IssueCertificates) {
			if len(step.Needs) == 0 {
				step.Needs = []string{take}
			}
			steps = append(steps, step)
		}
		return engine.Operation{
			Command: r.Command, Target: r.Target(), Plan: a.Plan, Finish: a.Finish,
			Phases: []engine.Phase{
				{Name: event.PhaseCheck, Do: a.Check},
				{Name: event.PhasePull, Do: a.Pull},
				{Name: event.PhaseInstall, Do: a.Begin, Steps: steps},
				{Name: event.PhaseVerify, Steps: verifySteps(r)},
			},
		}
	})
}

// Adopt takes over what karmadactl init made, or finishes that. found is nil if the host has a record of the install.
func Adopt(request Request, found *karmadactl.Install) engine.Operation {
	if stored := request.Stored; stored == nil || stored.IsBeingAdopted() {
		return adopt(request, found)
	}
	return reconcile("adopt", request, func(r *controlplane.Reconciler) engine.Operation { return install(r, verifySteps(r)) })
}

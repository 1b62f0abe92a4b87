// Package steps lists the phases and steps of each operation. Their work is in internal/controlplane and internal/fleet.
// Every step applies and then waits, so running an operation again continues from where the last run stopped.
package steps

import (
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet"
)

// Install brings the host to the requested config, from nothing or from any earlier state.
func Install(request Request) engine.Operation {
	if request.Config.HostCluster.Kind {
		return installOnKind(request)
	}
	return reconcile("install", request, func(r *controlplane.Reconciler) engine.Operation { return withMembers(install(r, verifySteps(r)), r) })
}

func install(r *controlplane.Reconciler, verification []engine.Step) engine.Operation {
	i := controlplane.Install{Reconciler: r}
	return engine.Operation{
		Command: r.Command, Target: r.Target(), Plan: i.Plan, Finish: i.Finish,
		Phases: []engine.Phase{
			{Name: event.PhaseCheck, Do: i.Check},
			{Name: event.PhasePull, Do: i.Pull},
			{Name: event.PhaseInstall, Do: i.Begin, Steps: overlapFirstStart(r, componentSteps(r, i.IssueCertificates))},
			{Name: event.PhaseVerify, Steps: verification},
		},
	}
}

// Check is the first phase of Install alone. It changes nothing.
func Check(request Request) engine.Operation {
	return reconcile("check", request, func(r *controlplane.Reconciler) engine.Operation {
		i := controlplane.Install{Reconciler: r}
		return checkingMembers(engine.Operation{
			Command: r.Command, Target: r.Target(), Plan: i.Plan, Finish: i.FinishCheck,
			Phases: []engine.Phase{{Name: event.PhaseCheck, Do: i.CheckAndShowRoutes}},
		}, &fleet.ListedMembers{Reconciler: r})
	})
}

package steps

import (
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/adopt"
	"github.com/karmada-install/karmada-install/internal/controlplane/adopt/karmadactl"
	"github.com/karmada-install/karmada-install/internal/controlplane/reconcile"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
)

// Adopt takes over what karmadactl init made, or finishes that. found is nil if the host has a record of the install.
func Adopt(request controlplane.Request, found *karmadactl.Install) engine.Operation {
	if stored := request.Stored; stored != nil && !stored.IsBeingAdopted() { // karmadactl's pods have stopped, and the rest is an install
		return install("adopt", request, reconcile.Install, nil, nil)
	}
	takeOver := inSequence(nil,
		step("try-directory", "etcd's directory", adopt.TryDirectory).WithLogsOf(prepareJob),
		step("stop", "Stop karmadactl's pods", adopt.StopWorkloads),
		step("take-objects", "Take over Services and storage", adopt.TakeObjects),
	)
	g := componentsOf(request)
	g.first = []string{"take-objects"}
	if found != nil {
		g.stored = &found.Record
	}
	return reconcile.Apply("adopt", request, adopt.Adoption(found),
		phase(event.PhaseInstall, append(takeOver, g.steps()...)...),
		verifyPhase(checkSteps(g.config)),
	)
}

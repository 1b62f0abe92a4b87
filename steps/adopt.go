package steps

import (
	"cmp"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/adopt"
	"github.com/karmada-install/karmada-install/internal/controlplane/discover"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/reconcile"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/controlplane/uninstall"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet/recovery"
)

// Adopt takes over what another tool has made, or finishes that. old is nil if the host has a record of the install.
func Adopt(request controlplane.Request, old *discover.Karmada, choice recovery.Choice) engine.Operation {
	switch stored := request.Stored; {
	case stored.IsBeingAdoptedInPlace():
		return adoptInPlace(request)
	case stored != nil && !stored.IsBeingAdopted():
		return install("adopt", request, reconcile.Install, nil, nil)
	}
	r := &recovery.Resume{Choice: choice}
	g := componentsOf(request)
	g.stored, g.first = cmp.Or(g.stored, &state.State{}), []string{stepStop}
	takeOver := stopOldSteps()
	load := step("load", "Copy the data", recovery.Load(adopt.ReadOldEtcd)).TimedByProgress()
	g.storage = []controlplane.Step{load.After(stepCertificates)}
	if !g.config.Etcd.IsExternal() {
		// A problem with the storage shows while Karmada still serves.
		takeOver = []controlplane.Step{etcdDataStep(etcd.PrepareStorage), takeOver[0].After(stepEtcdData), takeOver[1]}
		g.storage = inSequence([]string{stepCertificates}, etcdStep(), load)
	}
	phases := endingAdoption(heldPhases(g, r, r.CompareOrHold))
	phases[0].Steps = append(takeOver, phases[0].Steps...)
	return adopt.WithWayBack(reconcile.Apply("adopt", request, adopt.Adoption{Old: old, SummarizeHold: r.Summarize}.Decide, phases...), request)
}

func stopOldSteps() []controlplane.Step {
	return inSequence(nil, step("detach", "Detach the old owner", adopt.WithOld(adopt.Detach)), step(stepStop, "Stop the old pods", adopt.WithOld(adopt.Stop)))
}

// endingAdoption removes the old install once all else is verified.
func endingAdoption(phases []controlplane.Phase) []controlplane.Phase {
	last := &phases[len(phases)-1]
	last.Steps = append(last.Steps, karmadaStep("remove-old", "Remove the old etcd and owner", adopt.RemoveOld).After(idsOf(last.Steps)...))
	return phases
}

// UndoAdoption goes back to the old install. The copy of the data is deleted only once that runs.
func UndoAdoption(request controlplane.Request, choice recovery.Choice) engine.Operation {
	r := &recovery.Resume{Choice: choice}
	return reconcile.Maintain("adopt undo", request, adopt.Undo, phase("undo", inSequence(nil,
		step("workloads", "Stop the new pods", uninstall.RemoveWorkloads),
		step("put-back", "Put the old objects back", adopt.WithOld(adopt.PutBack)),
		step("ready", "The old pods are ready", adopt.WithOld(adopt.AwaitOld)),
		agentsStep(adopt.WithOld(r.StartAgentsAgain)),
		step("objects", "Services and Secrets", uninstall.RemoveSupporting),
		step(stepEtcdData, "The copy of the data", uninstall.PurgeData).WithLogsOf("etcd-purge-0"),
		step("keys", "Keys and settings", uninstall.RemoveKeys),
	)...))
}

func adoptInPlace(request controlplane.Request) engine.Operation {
	takeOver := inSequence(nil, step(stepStop, "Stop karmadactl's pods", adopt.StopInPlace), step("take-objects", "Take over Services and storage", adopt.TakeObjects))
	g := componentsOf(request)
	g.first = []string{"take-objects"}
	return reconcile.Apply("adopt", request, adopt.Adoption{SummarizeHold: reconcile.Summarize}.Decide,
		phase(event.PhaseInstall, append(takeOver, g.steps()...)...), verifyPhase(checkSteps(g.config)))
}

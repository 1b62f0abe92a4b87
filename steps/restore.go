package steps

import (
	"context"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup/backupfile"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/reconcile"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet/recovery"
)

const (
	stepStop = "stop"
	stepHold = "hold"
)

// Restore is an install that puts a backup into etcd before any API server starts. It applies its Works only if they would change no member.
func Restore(request controlplane.Request, file *backupfile.File, choice recovery.Choice) engine.Operation {
	r := &recovery.Restore{File: file, Resume: &recovery.Resume{Choice: choice}}
	stop := step(stepStop, "Stop the control plane", recovery.Stop)
	load := step("load", "Load the backup", recovery.Load(r.ReadBackup)).TimedByProgress()
	g := componentsOf(request)
	g.storage = []controlplane.Step{stop, load.After(stepStop, stepCertificates)}
	if !g.config.Etcd.IsExternal() {
		g.storage = inSequence(nil, stop, etcdDataStep(etcd.PrepareEmptyStorage), etcdStep().After(stepCertificates), load)
	}
	phases := heldPhases(g, r.Resume, r.Resume.CompareOrHold)
	if request.Stored.IsBeingAdopted() { // the backup stands in for an old etcd that has lost its data
		g.first = []string{"old-" + stepStop}
		phases = endingAdoption(heldPhases(g, r.Resume, r.Resume.CompareOrHold))
		phases[0].Steps = append(withPrefix("old-", stopOldSteps()), phases[0].Steps...)
	}
	if len(file.EstimatorKubeconfigs) > 0 { // they only read their members
		phases[0].Steps = append(phases[0].Steps, step("estimators", "Estimators", r.StartEstimators).After(stepData))
	}
	op := reconcile.Apply("restore", request, r.Decide, phases...)
	if request.Unavailable != nil { // the file can still be checked and described
		op.Plan = func(context.Context) (engine.Plan, error) {
			return recovery.DescribeBackup(file).Join(engine.Plan{Offline: request.Unavailable}), nil
		}
	}
	return op
}

// Resume ends the hold after a restore.
func Resume(request controlplane.Request, choice recovery.Choice) engine.Operation {
	r := &recovery.Resume{Choice: choice}
	phases := heldPhases(componentsOf(request), r, r.CompareAgain)
	if request.Stored.IsBeingAdopted() {
		phases = endingAdoption(phases)
	}
	return reconcile.Apply("resume", request, r.Decide, phases...)
}

// heldPhases start the controllers only after the agents are held. They apply no Work until the last step of the first phase.
func heldPhases(g components, r *recovery.Resume, compare controlplane.Work) []controlplane.Phase {
	var steps []controlplane.Step
	var controllers []string
	for _, s := range g.steps() {
		if !s.RunsDuringHold {
			s, controllers = s.After(stepHold), append(controllers, s.ID)
		}
		steps = append(steps, ifAgentsAreHeld(r, s))
	}
	steps = append(steps, step(stepHold, "Hold the agents", recovery.WhileHeld(r.HoldAgents)).After(stepCRDs, stepClusterAPI, stepAdmission))
	controllerManager := string(config.NameControllerManager)
	steps = append(steps, inSequence(controllers,
		step("settle", "Let the controllers settle", recovery.WhileHeld(r.IfAgentsAreHeld(controlplane.InKarmada(r.Settle)))).WithLogsOf(controllerManager),
		step("compare", "Compare the members", recovery.WhileHeld(compare)),
		step("promote", "Keep what the members run", recovery.WhileHeld(controlplane.InKarmada(r.Keep))),
		step("works", "Release the Works", recovery.UnlessHeld(controlplane.InKarmada(recovery.Release))).WithLogsOf(controllerManager),
	)...)

	var checks []controlplane.Step
	for _, s := range checkSteps(g.config) {
		checks = append(checks, ifAgentsAreHeld(r, s))
	}
	applied := step("applied", "Every Work is applied", recovery.UnlessHeld(controlplane.InKarmada(r.AwaitApplied))).TimedByProgress()
	return []controlplane.Phase{
		phase(event.PhaseInstall, steps...),
		verifyPhase(checks, tokensStep(), agentsStep(recovery.UnlessHeld(r.RestartAgents)), applied),
	}
}

// ifAgentsAreHeld skips a step that starts or needs a controller, while an agent would act on what that does.
func ifAgentsAreHeld(r *recovery.Resume, s controlplane.Step) controlplane.Step {
	if !s.RunsDuringHold {
		s.Do = r.IfAgentsAreHeld(s.Do)
	}
	return s
}

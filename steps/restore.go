package steps

import (
	"slices"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet/recovery"
)

const stepStop, stepLoad, stepHold, stepSettle, stepCompare, stepKeep, stepRelease = "stop", "load", "hold", "settle", "compare", "promote", "works"

// controllers are the components that act on what etcd holds.
var controllers = []string{string(config.NameKubeControllerManager), string(config.NameControllerManager), string(config.NameScheduler), string(config.NameDescheduler)}

// Restore is an install that puts a backup into etcd before any API server starts. It applies its Works only if they would change no member.
func Restore(request Request, file *backup.File, choice recovery.Choice) engine.Operation {
	return reconcile("restore", request, func(r *controlplane.Reconciler) engine.Operation {
		restore := &controlplane.Restore{Reconciler: r, File: file, Hold: recovery.Hold}
		resume := &recovery.Resume{Resume: controlplane.Resume{Reconciler: r}, Choice: choice}
		steps := append([]engine.Step{r.Step(stepStop, "Stop the control plane", restore.Stop)}, resumeSteps(resume, resume.CompareOrHold)...)
		load := r.Step(stepLoad, "Load the backup", restore.Load, stepStop, stepCertificates)
		load.TimeoutFromProgress = true
		if i := slices.IndexFunc(steps, func(step engine.Step) bool { return step.ID == stepEtcdData }); i >= 0 {
			steps[i] = r.WithLogsOf("etcd-prepare-0", r.Step(stepEtcdData, steps[i].Title, restore.PrepareStorage, stepStop))
			load.Needs = []string{stepEtcd}
		}
		return engine.Operation{
			Command: r.Command, Target: r.Target(), Plan: restore.Plan, Finish: resume.Finish,
			Phases: []engine.Phase{
				{Name: event.PhaseCheck, Do: restore.Check},
				{Name: event.PhasePull, Do: restore.Pull},
				{Name: event.PhaseInstall, Do: restore.Begin, Steps: engine.After(append(steps, load), stepLoad, stepAPIServer)},
				{Name: event.PhaseVerify, Steps: verifyResumed(resume)},
			},
		}.Then(engine.Operation{Finish: restore.Finish})
	})
}

// Resume ends the hold after a restore.
func Resume(request Request, choice recovery.Choice) engine.Operation {
	return reconcile("resume", request, func(r *controlplane.Reconciler) engine.Operation {
		resume := &recovery.Resume{Resume: controlplane.Resume{Reconciler: r}, Choice: choice}
		return engine.Operation{
			Command: r.Command, Target: r.Target(), Plan: resume.Plan, Finish: resume.Finish,
			Phases: []engine.Phase{
				{Name: event.PhaseCheck, Do: resume.Check},
				{Name: event.PhasePull, Do: resume.Pull},
				{Name: event.PhaseInstall, Do: resume.Begin, Steps: resumeSteps(resume, resume.CompareAgain)},
				{Name: event.PhaseVerify, Steps: verifyResumed(resume)},
			},
		}
	})
}

// resumeSteps are those of an install. Its controllers start after the agents are held, and apply no Work until the last step.
func resumeSteps(r *recovery.Resume, compare engine.StepFunc) []engine.Step {
	controllerManager := string(config.NameControllerManager)
	steps := append(componentSteps(r.Reconciler, r.IssueCertificates),
		r.Step(stepHold, "Hold the agents", r.WhileHeld(r.HoldAgents), stepCRDs, stepClusterAPI, stepAdmission))
	var started []string
	for i, step := range steps {
		if slices.Contains(controllers, step.ID) {
			steps[i].Do, started = r.IfAgentsAreHeld(step.Do), append(started, step.ID)
		}
	}
	return append(engine.After(steps, stepHold, started...),
		r.WithLogsOf(controllerManager, r.Step(stepSettle, "Let the controllers settle", r.WhileHeld(r.IfAgentsAreHeld(r.InKarmada(r.Settle))), started...)),
		r.Step(stepCompare, "Compare the members", r.WhileHeld(compare), stepSettle),
		r.Step(stepKeep, "Keep what the members run", r.WhileHeld(r.InKarmada(r.Keep)), stepCompare),
		r.WithLogsOf(controllerManager, r.Step(stepRelease, "Release the Works", r.UnlessHeld(r.InKarmada(r.Release)), stepKeep)),
	)
}

func verifyResumed(r *recovery.Resume) []engine.Step {
	applied := r.Step("applied", "Every Work is applied", r.UnlessHeld(r.InKarmada(r.AwaitApplied)))
	applied.TimeoutFromProgress = true
	steps := verifySteps(r.Reconciler, tokensStep(r.Reconciler), r.Step(stepAgents, "Agents of pull members", r.UnlessHeld(r.RestartAgents)), applied)
	leaders := slices.IndexFunc(steps, func(step engine.Step) bool { return step.ID == "verify-leaders" })
	steps[leaders].Do = r.IfAgentsAreHeld(steps[leaders].Do)
	return steps
}

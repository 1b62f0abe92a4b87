package steps

import (
	"slices"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/internal/fleet/migrate"
)

const stepStop, stepLoad, stepCompare = "stop", "load", "compare"

// controllers are the components that act on what etcd holds, and so wait while a restore is held.
var controllers = []string{string(config.NameKubeControllerManager), string(config.NameControllerManager), string(config.NameScheduler), string(config.NameDescheduler)}

// Restore is an install that puts a backup into etcd before any API server starts. Its controllers start only if they would change no member.
func Restore(request Request, file *backup.File, choice fleet.ResumeChoice) engine.Operation {
	return reconcile("restore", request, func(r *controlplane.Reconciler) engine.Operation {
		restore := &controlplane.Restore{Reconciler: r, File: file}
		resume := &fleet.Resume{Resume: controlplane.Resume{Reconciler: r}, ResumeChoice: choice}
		steps := append([]engine.Step{r.Step(stepStop, "Stop the control plane", restore.UnlessLoaded(restore.Stop))}, resumeSteps(resume, resume.CompareOrHold)...)
		load := r.Step(stepLoad, "Load the backup", restore.UnlessLoaded(restore.Load), stepStop, stepCertificates)
		load.TimeoutFromProgress = true
		if i := slices.IndexFunc(steps, func(step engine.Step) bool { return step.ID == stepEtcdData }); i >= 0 {
			steps[i] = r.WithLogsOf("etcd-prepare-0", r.Step(stepEtcdData, steps[i].Title, restore.UnlessLoaded(restore.PrepareStorage), stepStop))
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
func Resume(request Request, choice fleet.ResumeChoice) engine.Operation {
	return reconcile("resume", request, func(r *controlplane.Reconciler) engine.Operation {
		resume := &fleet.Resume{Resume: controlplane.Resume{Reconciler: r}, ResumeChoice: choice}
		return engine.Operation{
			Command: r.Command, Target: r.Target(), Plan: resume.Plan, Finish: resume.Finish,
			Phases: []engine.Phase{
				{Name: event.PhaseCheck, Do: resume.Check},
				{Name: event.PhasePull, Do: resume.Pull},
				{Name: event.PhaseInstall, Do: resume.Begin, Steps: resumeSteps(resume, resume.CompareAndEndHold)},
				{Name: event.PhaseVerify, Steps: verifyResumed(resume)},
			},
		}
	})
}

// resumeSteps are those of an install, with the comparison between the servers and the controllers.
func resumeSteps(r *fleet.Resume, compare engine.StepFunc) []engine.Step {
	comparison := r.Step(stepCompare, "Compare the members", compare, stepCRDs, stepClusterAPI, stepAdmission)
	comparison.TimeoutFromProgress = true
	steps := append(componentSteps(r.Reconciler, r.IssueCertificates), comparison, r.Step("works", "Release the Works", r.InKarmada(r.ReleaseWorks)))
	held := append(slices.Clone(controllers), "works")
	return engine.After(unlessHeld(r, steps, held...), stepCompare, held...)
}

func verifyResumed(r *fleet.Resume) []engine.Step {
	promotion := func(target member.Target, request migrate.Request) engine.Operation {
		return Promote(target, request, false, false)
	}
	steps := verifySteps(r.Reconciler,
		tokensStep(r.Reconciler),
		r.Step(stepAgents, "Agents of pull members", r.UpdateAgents),
		r.Step("promote", "Promote what the backup lacks", r.PromoteUnmanaged(promotion)))
	return unlessHeld(r, steps, "verify-leaders", stepAgents, "promote")
}

func unlessHeld(r *fleet.Resume, steps []engine.Step, ids ...string) []engine.Step {
	for i, step := range steps {
		if slices.Contains(ids, step.ID) {
			steps[i].Do = r.UnlessHeld(step.Do)
		}
	}
	return steps
}

// Package reconcile brings an install to its config. It makes the phases of every controlplane.Operation,
// and has the operations install and upgrade, with the bodies of their steps.
package reconcile

import (
	"context"
	"fmt"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Apply is the operation that checks, pulls, records what it intends, and then runs the steps of some phases.
func Apply(command string, request controlplane.Request, decide controlplane.Decide, phases ...controlplane.Phase) engine.Operation {
	s := &sequence{command: command, request: request, decide: decide, readFiles: request.ReadFiles}
	op := s.operation(engine.Phase{Name: event.PhaseCheck, Do: s.checkAll}, engine.Phase{Name: event.PhasePull, Do: s.pull})
	op.Plan = s.planWithSettings
	op.Phases = append(op.Phases, s.bind(s.begin, phases)...)
	return op
}

// Maintain is the operation for steps that start no component. It has no preflight checks and no pull, and stores no settings.
func Maintain(command string, request controlplane.Request, decide controlplane.Decide, phases ...controlplane.Phase) engine.Operation {
	s := &sequence{command: command, request: request, decide: decide, readFiles: noFiles}
	op := s.operation(engine.Phase{Name: event.PhaseCheck, Do: s.checkNoOtherRun})
	op.Phases = append(op.Phases, s.bind(s.beginMaintenance, phases)...)
	return op
}

func noFiles(context.Context) (controlplane.LocalFiles, error) { return controlplane.LocalFiles{}, nil }

// sequence passes what one phase has found to the next.
type sequence struct {
	command   string
	request   controlplane.Request
	decide    controlplane.Decide
	readFiles func(context.Context) (controlplane.LocalFiles, error)

	checked checked
	// run is nil until the lock is taken.
	run *controlplane.Locked
}

func (s *sequence) operation(phases ...engine.Phase) engine.Operation {
	return engine.Operation{Command: s.command, Target: s.request.Target(), Plan: s.plan, Phases: phases, Finish: s.finish}
}

// open reads the user's files and the host.
func (s *sequence) open(ctx context.Context) (*controlplane.Installation, error) {
	files, err := s.readFiles(ctx)
	if err != nil {
		return nil, err
	}
	in, err := controlplane.Open(ctx, s.command, s.request)
	if err != nil {
		return nil, err
	}
	_, err = in.Config.DataDir(in.Host.Context)
	return in.With(func(start *controlplane.Start) { start.Files = files }), err
}

func (s *sequence) openAndDecide(ctx context.Context) (controlplane.Operation, error) {
	in, err := s.open(ctx)
	if err != nil {
		return controlplane.Operation{}, err
	}
	return s.decide(ctx, in)
}

func (s *sequence) lock(ctx context.Context) (err error) {
	if s.run, err = s.checked.From.Lock(ctx, s.checked.abandoned); err == nil {
		s.run.Disconnected = s.checked.disconnected
	}
	return err
}

// bind gives the steps the run. begin comes before the first of them. A phase with no steps is left out.
func (s *sequence) bind(begin func(context.Context, event.Sink) error, phases []controlplane.Phase) (bound []engine.Phase) {
	for _, phase := range phases {
		var steps []engine.Step
		for _, step := range phase.Steps {
			steps = append(steps, s.bindStep(step))
		}
		sorted, err := engine.Sorted(steps)
		if err != nil {
			panic(fmt.Sprintf("%s, phase %s: %v", s.command, phase.Name, err)) // a unit test builds every graph
		}
		if len(sorted) > 0 {
			bound = append(bound, engine.Phase{Name: phase.Name, Steps: sorted})
		}
	}
	bound[0].Do = begin
	return bound
}

func (s *sequence) bindStep(step controlplane.Step) engine.Step {
	bound := engine.Step{
		ID: step.ID, Title: step.Title, Needs: step.Needs,
		Timeout: s.request.Config.Timeout.Duration(), TimeoutFromProgress: step.TimeoutFromProgress,
	}
	bound.Do = func(ctx context.Context, progress *engine.Progress) error {
		if step.DeletesLock {
			return step.Do(ctx, s.run, progress)
		}
		return s.run.Guard(ctx, func(ctx context.Context) error { return step.Do(ctx, s.run, progress) })
	}
	if host := s.request.Host; host != nil && step.LogsOf != "" {
		bound.Inspect = func(ctx context.Context) (event.Inspection, error) {
			ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
			defer cancel()
			workload := step.LogsOf
			if s.checked.From != nil {
				workload = s.checked.From.Manifests().NameOf(config.Name(workload))
			}
			inspection, err := rollout.Inspect(ctx, host, s.request.Config.Namespace(), workload)
			return inspection, kube.Unreachable(host, err)
		}
	}
	return bound
}

// finish releases the lock, and adds the summary or a support report.
func (s *sequence) finish(ctx context.Context, emit event.Sink, result *event.Result) {
	if s.checked.ReportsChanges {
		result.Changed = new(s.run != nil && s.run.Changed())
	}
	if s.run == nil {
		return
	}
	defer s.run.Unlock(ctx)
	if s.run.Backup != "" {
		result.Outputs["backup"] = s.run.Backup
	}
	switch {
	case result.OK:
		s.checked.Summarize(ctx, s.run, emit, result)
	case !result.Interrupted:
		if path, err := writeReport(ctx, s.run, result.Error); err != nil {
			emit.Warnf("No support report was saved: %v", err)
		} else {
			result.Outputs["report"] = path
		}
	}
}

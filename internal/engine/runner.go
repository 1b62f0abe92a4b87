package engine

import (
	"context"
	"fmt"
	"reflect"
	"runtime/debug"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// finishLimit bounds clean-up, so that Ctrl+C ends the process even when the cluster is gone.
const finishLimit = 45 * time.Second

// Runner runs one operation, and is the event.Controls of that run.
type Runner struct {
	// AskWhenOverdue keeps a step going past its timeout until WaitLonger or GiveUp is called.
	AskWhenOverdue bool

	op   Operation
	emit event.Sink

	mu     sync.Mutex
	steps  map[string]*Progress
	outage string
}

// New prepares a run.
func New(op Operation, emit event.Sink) *Runner {
	r := &Runner{op: op, emit: emit, steps: map[string]*Progress{}}
	for _, phase := range op.Phases {
		r.add(phase.Steps)
	}
	return r
}

func (r *Runner) add(steps []Step) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, step := range steps {
		r.steps[step.ID] = &Progress{Emit: r.emit, step: step, clock: clock{limit: step.Timeout}, outage: r.outage}
	}
}

// step returns nil for an unknown ID.
func (r *Runner) step(id string) *Progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.steps[id]
}

// start announces a phase, with its steps if they are not those that the run announced.
func (r *Runner) start(phase Phase) Phase {
	started := event.Phase{Name: phase.Name}
	if phase.Replan != nil {
		announced := phase.announcement()
		phase.Steps = phase.Replan()
		r.add(phase.Steps)
		if steps := phase.announcement(); !reflect.DeepEqual(steps, announced) {
			started.Steps = steps
		}
	}
	r.emit(started)
	return phase
}

// Run emits a whole stream, from Run to Result. The error is nil or a *fault.Fault.
// Cancelling ctx interrupts the run.
func (r *Runner) Run(ctx context.Context) error {
	r.emit(r.op.announcement())
	working, stop := context.WithCancel(withProblems(context.WithValue(ctx, consentKey{}, r.op.Consent), r.showOutage))
	defer stop()

	result := event.Result{Outputs: map[string]string{}}
	failure := r.runPhases(working, &result)
	if failure != nil && ctx.Err() != nil {
		failure = &fault.Fault{Kind: fault.Interrupted, Step: failure.Step, Cause: "interrupted", Hint: "Run the same command again to continue."}
	}
	result.OK = failure == nil
	if failure != nil {
		result.Error = &event.Error{Step: failure.Step, Cause: failure.Cause, Hint: failure.Hint}
		result.Interrupted = failure.Kind == fault.Interrupted
	}
	finishing, cancel := context.WithTimeout(context.WithoutCancel(ctx), finishLimit)
	defer cancel()
	r.op.finish(finishing, r.emit, &result)
	r.emit(result)
	if failure != nil {
		return failure
	}
	return nil
}

// showOutage also sends a notice, since an untimed phase has no step to show it on.
func (r *Runner) showOutage(text string) {
	if text != "" {
		r.emit(event.Notice{Level: event.LevelWarning, Text: fault.PlainWords(text), Hint: "The run continues as soon as it answers."})
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outage = text
	for _, progress := range r.steps {
		progress.setOutage(text)
	}
}

func (r *Runner) runPhases(ctx context.Context, result *event.Result) *fault.Fault {
	var pulling, installing time.Duration
	for _, phase := range r.op.Phases {
		phase = r.start(phase)
		began := time.Now()
		err := r.runPhase(ctx, phase)
		switch phase.Name {
		case event.PhaseKind, event.PhaseCheck:
		case event.PhasePull:
			pulling += time.Since(began)
		default:
			installing += time.Since(began)
		}
		result.PullSeconds, result.InstallSeconds = seconds(pulling), seconds(installing)
		if err != nil {
			return phaseFailure(phase, err)
		}
	}
	return nil
}

func phaseFailure(phase Phase, err error) *fault.Fault {
	failure := describe(err)
	if failure.Step == "" {
		failure.Step = phase.Name
	}
	if phase.Name == event.PhaseCheck && failure.Kind == fault.Failed {
		failure.Kind = fault.Refused
	}
	return failure
}

func (r *Runner) runPhase(ctx context.Context, phase Phase) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if phase.Do != nil {
		if err := recovering(func() error { return phase.Do(ctx, r.emit) }); err != nil {
			return err
		}
	}
	done := map[string]chan struct{}{}
	for _, step := range phase.Steps {
		for _, need := range step.Needs {
			if done[need] == nil {
				return fmt.Errorf("step %s needs %s, which is not listed before it", step.ID, need)
			}
		}
		done[step.ID] = make(chan struct{})
		r.emit(event.Step{ID: step.ID, State: event.StepWaiting})
	}

	group, ctx := errgroup.WithContext(ctx)
	for _, step := range phase.Steps {
		group.Go(func() error {
			for _, need := range step.Needs {
				select {
				case <-done[need]:
				case <-ctx.Done():
					return ctx.Err()
				}
			}
			if err := r.step(step.ID).run(ctx, r.AskWhenOverdue); err != nil {
				return err
			}
			close(done[step.ID])
			return nil
		})
	}
	return group.Wait()
}

// recovering turns a panic into an error, so that the terminal is restored and the lock released.
func recovering(work func() error) (err error) {
	defer func() {
		if reason := recover(); reason != nil {
			err = fault.New("internal error: %v", reason).Hintf("Please report this, with the trace:\n%s", debug.Stack())
		}
	}()
	return work()
}

// WaitLonger gives a step its timeout once more.
func (r *Runner) WaitLonger(step string) {
	if progress := r.step(step); progress != nil {
		progress.extend()
	}
}

// GiveUp fails an overdue step.
func (r *Runner) GiveUp(step string) {
	if progress := r.step(step); progress != nil {
		progress.giveUp()
	}
}

// Inspect returns the events and log tail of a step's component; a step without one has none.
func (r *Runner) Inspect(ctx context.Context, step string) (event.Inspection, error) {
	if progress := r.step(step); progress != nil && progress.step.Inspect != nil {
		return progress.step.Inspect(ctx)
	}
	return event.Inspection{}, nil
}

func describe(err error) *fault.Fault {
	failure := fault.From(err)
	failure.Cause = fault.PlainWords(failure.Cause)
	return failure
}

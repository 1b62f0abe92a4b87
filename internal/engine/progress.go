package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// Status is what a running step is waiting for.
type Status struct {
	Ready, Desired int
	// Detail says it in words that suit a healthy run.
	Detail string
	// Problem, if set, replaces Detail once the wait is abnormal. Hint is shown only then. They become the error of a step that times out.
	Problem, Hint string
	// Abnormal marks a fault that no healthy run has. Any other wait becomes abnormal when Detail has not changed for normalWait.
	Abnormal bool
	// Paused stops the clock, for time that is not the step's own work, such as an image pull.
	Paused bool
}

// Cause is the fullest description of the wait.
func (s Status) Cause() string { return cmp.Or(s.Problem, s.Detail) }

// normalWait is longer than a healthy step waits for any one thing. A pod may take 30 s to stop.
const normalWait = 45 * time.Second

// Progress is a running step's handle on its clock and its events. It is safe for concurrent use.
type Progress struct {
	// Emit sends notices.
	Emit event.Sink

	step Step

	mu       sync.Mutex
	clock    clock
	status   Status
	replicas []event.Replicas
	// waited runs while the step waits for one thing.
	waited clock
	// problem is that of the step's own requests, and outage that of the run's.
	problem, outage string
	active, overdue bool
	abort           context.CancelCauseFunc
}

type skipped string

func (s skipped) Error() string { return string(s) }

// Skip is returned by a step that found nothing to do. Steps that need it still run.
func Skip(reason string) error { return skipped(reason) }

// IsSkip reports whether an error is from Skip.
func IsSkip(err error) bool {
	_, is := errors.AsType[skipped](err)
	return is
}

// timedOut is why a step was stopped. It is taken as the clock runs out, before stopping changes the status.
type timedOut struct{ *fault.Fault }

// Report replaces the step's status. An unchanged status sends nothing.
func (p *Progress) Report(status Status) {
	p.change(func() bool {
		changed := p.status != status
		if status.Detail != p.status.Detail {
			p.waited.setRunning(false)
			p.waited = clock{limit: normalWait, onExpiry: func() { p.change(func() bool { return p.status.Problem+p.status.Hint != "" }) }}
		}
		if p.step.TimeoutFromProgress && status.Ready > p.status.Ready {
			p.overdue = false
			p.clock.restart(p.step.Timeout)
		}
		p.waited.setRunning(!status.Paused)
		p.status = status
		p.clock.setRunning(!status.Paused)
		return changed
	})
}

// ShowReplicas replaces the step's counts for each member. Unchanged counts send nothing.
func (p *Progress) ShowReplicas(replicas []event.Replicas) {
	p.change(func() bool {
		changed := !slices.Equal(p.replicas, replicas)
		p.replicas = replicas
		return changed
	})
}

func (p *Progress) setProblem(text string) {
	p.change(func() bool {
		p.problem = text
		return true
	})
}

// setOutage also reaches a step that has yet to start.
func (p *Progress) setOutage(text string) {
	p.mu.Lock()
	p.outage = text
	p.mu.Unlock()
	p.change(func() bool { return true })
}

// change applies an update to a running step, and publishes it if it says that something changed.
func (p *Progress) change(update func() bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.active || !update() {
		return
	}
	state := event.StepRunning
	if p.status.Paused {
		state = event.StepPaused
	}
	e := p.event(state, cmp.Or(p.outage, p.problem, p.status.Detail))
	if p.outage+p.problem == "" && (p.status.Abnormal || p.waited.expired() || p.overdue) {
		e.Detail, e.Hint = fault.PlainWords(p.status.Cause()), p.status.Hint
	}
	if p.overdue {
		late := p.timeoutFault()
		e.Overdue = &event.Error{Step: p.step.ID, Cause: late.Cause, Hint: late.Hint}
	}
	p.Emit(e)
}

func (p *Progress) event(state event.StepState, detail string) event.Step {
	e := event.Step{
		ID: p.step.ID, State: state, ElapsedSeconds: seconds(p.clock.elapsed()),
		Ready: p.status.Ready, Desired: p.status.Desired, Detail: fault.PlainWords(detail), Replicas: p.replicas,
	}
	if p.clock.limit != p.step.Timeout {
		e.TimeoutSeconds = seconds(p.clock.limit)
	}
	return e
}

func (p *Progress) run(parent context.Context, askWhenOverdue bool) error {
	if err := parent.Err(); err != nil {
		return err
	}
	ctx, abort := context.WithCancelCause(withProblems(parent, p.setProblem))
	defer abort(nil)

	p.mu.Lock()
	p.active, p.abort = true, abort
	p.clock.onExpiry = func() { p.expire(askWhenOverdue) }
	p.clock.setRunning(true)
	p.Emit(p.event(event.StepRunning, ""))
	p.mu.Unlock()

	return p.end(ctx, recovering(func() error { return p.step.Do(ctx, p) }))
}

func (p *Progress) end(ctx context.Context, err error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.active = false
	p.clock.setRunning(false)
	p.waited.setRunning(false)

	var failure *fault.Fault
	reason, wasSkipped := errors.AsType[skipped](err)
	late, wasLate := errors.AsType[timedOut](context.Cause(ctx))
	switch {
	case err == nil:
		if p.status.Ready < p.status.Desired { // the step has finished without reaching its count
			p.status.Ready, p.status.Desired = 0, 0
		}
		p.Emit(p.event(event.StepDone, ""))
		return nil
	case wasSkipped:
		p.Emit(p.event(event.StepSkipped, string(reason)))
		return nil
	case wasLate:
		failure = late.Fault
	case ctx.Err() != nil:
		p.Emit(p.event(event.StepSkipped, event.StoppedDetail))
		return &fault.Fault{Kind: fault.Interrupted, Step: p.step.ID, Cause: "stopped"}
	default:
		failure = describe(err)
	}
	failure.Step = p.step.ID
	p.Emit(p.event(event.StepFailed, failure.Cause))
	return failure
}

func (p *Progress) timeoutFault() *fault.Fault {
	const rerun = "Run the same command again to continue; --wait-component-ready-timeout gives each step longer."
	hint := cmp.Or(p.status.Hint, rerun)
	if p.outage+p.problem != "" {
		hint = "Check that server and the network to it. " + rerun
	}
	cause := fault.PlainWords(cmp.Or(p.outage, p.problem, p.status.Cause(), "the cluster did not answer"))
	if p.step.TimeoutFromProgress {
		return fault.New("%s (%s made no progress for %s)", cause, p.step.ID, p.step.Timeout).Hintf("%s", hint)
	}
	return fault.New("%s (%s did not finish within %s)", cause, p.step.ID, p.clock.limit.Round(time.Millisecond)).Hintf("%s", hint)
}

func (p *Progress) expire(ask bool) {
	p.change(func() bool {
		if !p.clock.expired() {
			return false
		}
		if !ask {
			p.abort(timedOut{p.timeoutFault()})
		}
		p.overdue = ask
		return ask
	})
}

func (p *Progress) extend() {
	p.change(func() bool {
		p.overdue = false
		p.clock.extend(p.step.Timeout)
		return true
	})
}

func (p *Progress) giveUp() {
	p.change(func() bool {
		if p.overdue {
			p.abort(timedOut{p.timeoutFault()})
		}
		return false
	})
}

// Package engine executes an operation: phases in order, and within a phase a graph of steps, each on its own clock.
package engine

import (
	"context"
	"time"

	"github.com/karmada-install/karmada-install/internal/engine/event"
)

// Operation is one command's work. It is run once; to retry, build it again.
type Operation struct {
	Command string
	Target  string
	// Plan reads only, and returns what the phases would change.
	Plan   func(ctx context.Context) (Plan, error)
	Phases []Phase
	// Consent limits the harmful changes. The phases apply it with Review.
	Consent Consent
	// Finish, if set, always runs last, with a context that an interrupt does not cancel.
	// It releases or reverts what the run holds, and fills in the summary, outputs and next commands.
	Finish func(ctx context.Context, emit event.Sink, result *event.Result)
}

// Phase is untimed work, or a graph of steps, or the first and then the second.
// An error in the phase named event.PhaseCheck counts as a refusal.
type Phase struct {
	Name string
	// Do's context lasts until Finish returns, so what it starts can serve later phases.
	Do    func(ctx context.Context, emit event.Sink) error
	Steps []Step
	// Replan, if set, gives the steps again when the phase starts, for those that depend on what an earlier phase found.
	Replan func() []Step
}

// StepFunc is the work of a step.
type StepFunc = func(ctx context.Context, progress *Progress) error

// Step is a unit of work that is safe to repeat.
type Step struct {
	ID    string
	Title string
	// Needs lists steps of the same phase that must be done first. They must be listed before this one.
	Needs []string
	// Timeout counts from when the needs are met, and not while paused. Zero waits forever.
	Timeout time.Duration
	// TimeoutFromProgress counts it again from each time that more is ready.
	TimeoutFromProgress bool
	Do                  StepFunc
	// Inspect, if set, serves event.Controls.
	Inspect func(ctx context.Context) (event.Inspection, error)
}

func (op Operation) announcement() event.Run {
	announced := event.Run{Format: event.Format, Command: op.Command, Target: op.Target, Steps: []event.StepInfo{}}
	for _, phase := range op.Phases {
		announced.Phases = append(announced.Phases, phase.Name)
		announced.Steps = append(announced.Steps, phase.announcement()...)
	}
	return announced
}

func (p Phase) announcement() (steps []event.StepInfo) {
	for _, step := range p.Steps {
		steps = append(steps, event.StepInfo{
			ID: step.ID, Title: step.Title, Needs: append([]string{}, step.Needs...), TimeoutSeconds: step.Timeout.Seconds(), Phase: p.Name,
		})
	}
	return steps
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

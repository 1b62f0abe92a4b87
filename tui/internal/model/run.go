// Package model builds the state that views draw from the event stream.
// It escapes control characters in all text, so that the views do not have to.
package model

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/printable"
	"github.com/karmada-install/karmada-install/tui/internal/text"
)

// Run is the state of one run. The zero value is a run that has not begun.
type Run struct {
	Command, Target string
	Phases          []*Phase
	// Phase is the current phase, or nil before the first.
	Phase   *Phase
	Steps   []*Step
	Pulls   Pulls
	Notices []Notice
	Result  *event.Result
	// Began and Latest are the times of the first event and of the last so far.
	Began, Latest time.Time

	steps map[string]*Step
}

// maxNotices is far more than a run sends. It limits the memory of a replay.
const maxNotices = 1000

// Notice includes the phase in which it was sent, if any.
type Notice struct {
	event.Notice
	Phase *Phase
}

// Phase has zero times until it begins and ends.
type Phase struct {
	Name         string
	Began, Ended time.Time
}

// Elapsed is how long the phase has taken.
func (p *Phase) Elapsed(now time.Time) time.Duration {
	if p.Began.IsZero() {
		return 0
	}
	return cmp.Or(p.Ended, now).Sub(p.Began)
}

// Apply takes the next event. A second Run event is a retry, and resets the state.
func (r *Run) Apply(e event.Event) {
	if _, opens := e.Body.(event.Run); opens {
		*r = Run{}
	}
	r.Began, r.Latest = cmp.Or(r.Began, e.Time), e.Time
	switch body := e.Body.(type) {
	case event.Run:
		r.Command, r.Target = text.Line(body.Command), text.Line(body.Target)
		for _, name := range body.Phases {
			r.phase(text.Line(name))
		}
		r.addSteps(body.Steps)
	case event.Phase:
		r.endPhase()
		r.Phase = r.phase(text.Line(body.Name))
		r.Phase.Began, r.Phase.Ended = e.Time, time.Time{}
		if body.Steps != nil {
			r.replaceSteps(body.Steps)
		}
	case event.Pull:
		r.Pulls.apply(e.Time, body)
	case event.Step:
		r.step(text.Line(body.ID)).apply(e.Time, body)
	case event.Notice:
		r.Notices = append(r.Notices[max(len(r.Notices)-maxNotices, 0):], Notice{Notice: EscapeNotice(body), Phase: r.Phase})
	case event.Result:
		r.endPhase()
		r.Pulls.stop()
		r.Result = escapeResult(body)
	}
}

// In reports whether a phase is the current one.
func (r *Run) In(phase string) bool { return r.Phase != nil && r.Phase.Name == phase }

// Preparing reports whether the run is still finding or checking its cluster.
func (r *Run) Preparing() bool { return r.Phase == nil || prepares(r.Phase.Name) }

// Timed reports whether a phase is part of the work itself.
func Timed(phase string) bool { return !prepares(phase) && phase != event.PhasePull }

func prepares(phase string) bool { return phase == event.PhaseKind || phase == event.PhaseCheck }

// findPhase returns nil for a phase that the run does not have.
func (r *Run) findPhase(name string) *Phase {
	if i := slices.IndexFunc(r.Phases, func(p *Phase) bool { return p.Name == name }); i >= 0 {
		return r.Phases[i]
	}
	return nil
}

// FindStep returns nil for a step that the run does not have.
func (r *Run) FindStep(id string) *Step { return r.steps[id] }

// StepsWhere returns the steps that keep accepts, in order.
func (r *Run) StepsWhere(keep func(*Step) bool) []*Step {
	return slices.DeleteFunc(slices.Clone(r.Steps), func(step *Step) bool { return !keep(step) })
}

// Work names the timed part of the run: the install, the upgrade, the join.
func (r *Run) Work() string {
	for _, phase := range r.Phases {
		if Timed(phase.Name) {
			return phase.Name
		}
	}
	return ""
}

// replaceSteps replaces the steps of the current phase.
func (r *Run) replaceSteps(steps []event.StepInfo) {
	replaced := func(step *Step) bool { return step.Phase == r.Phase.Name }
	r.Steps = slices.DeleteFunc(r.Steps, replaced)
	maps.DeleteFunc(r.steps, func(_ string, step *Step) bool { return replaced(step) })
	r.addSteps(steps)
	slices.SortStableFunc(r.Steps, func(a, b *Step) int {
		return slices.Index(r.Phases, r.findPhase(a.Phase)) - slices.Index(r.Phases, r.findPhase(b.Phase))
	})
}

func (r *Run) addSteps(steps []event.StepInfo) {
	for _, info := range steps {
		step := r.step(text.Line(info.ID))
		step.Title, step.Phase = cmp.Or(text.Line(info.Title), step.ID), text.Line(info.Phase)
		step.Timeout = text.Seconds(info.TimeoutSeconds)
		for _, id := range info.Needs {
			if need := r.FindStep(text.Line(id)); need != nil {
				step.Needs = append(step.Needs, need)
			}
		}
	}
}

func (r *Run) phase(name string) *Phase {
	phase := r.findPhase(name)
	if phase == nil {
		phase = &Phase{Name: name}
		r.Phases = append(r.Phases, phase)
	}
	return phase
}

func (r *Run) endPhase() {
	if r.Phase != nil {
		r.Phase.Ended = r.Latest
	}
}

func (r *Run) step(id string) *Step {
	step := r.FindStep(id)
	if step == nil {
		step = &Step{ID: id, Title: id, State: event.StepWaiting}
		if r.steps == nil {
			r.steps = map[string]*Step{}
		}
		r.steps[id], r.Steps = step, append(r.Steps, step)
	}
	return step
}

func escapeResult(result event.Result) *event.Result {
	shown := result
	shown.Summary, shown.Error = text.Line(result.Summary), escapeError(result.Error)
	shown.Outputs, shown.Next = map[string]string{}, nil
	for name, value := range result.Outputs {
		shown.Outputs[text.Line(name)] = printable.Text(value)
	}
	for _, command := range result.Next {
		shown.Next = append(shown.Next, text.Line(command))
	}
	if !shown.OK && shown.Error == nil {
		shown.Error = &event.Error{Cause: "no cause was reported"}
	}
	return &shown
}

func escapeError(e *event.Error) *event.Error {
	if e == nil {
		return nil
	}
	return &event.Error{Step: text.Line(e.Step), Cause: printable.Text(e.Cause), Hint: printable.Text(e.Hint)}
}

// EscapeNotice escapes the control characters in a notice.
func EscapeNotice(n event.Notice) event.Notice {
	return event.Notice{Level: n.Level, Text: printable.Text(n.Text), Hint: printable.Text(n.Hint)}
}

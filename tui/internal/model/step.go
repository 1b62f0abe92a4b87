package model

import (
	"cmp"
	"time"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/printable"
	"github.com/karmada-install/karmada-install/tui/internal/text"
)

// Step is the latest state of a step, with when it ran.
type Step struct {
	ID, Title, Phase string
	Needs            []*Step
	Timeout          time.Duration
	State            event.StepState
	Ready, Desired   int
	Detail, Hint     string
	Overdue          *event.Error
	Replicas         []event.Replicas
	// Began and Ended are zero until they happen.
	Began, Ended time.Time

	clock    time.Duration
	reported time.Time
}

// Elapsed is the time that counts towards the step's timeout, which leaves out pauses.
func (s *Step) Elapsed(now time.Time) time.Duration {
	if s.State == event.StepRunning {
		return s.clock + max(now.Sub(s.reported), 0)
	}
	return s.clock
}

// Active reports whether the step has begun and not ended.
func (s *Step) Active() bool { return s.State == event.StepRunning || s.State == event.StepPaused }

// IsOverdue reports whether the step has exceeded its timeout and waits for the user's decision.
func (s *Step) IsOverdue() bool { return s.Active() && s.Overdue != nil }

// Passed reports whether the steps that need this one can start.
func (s *Step) Passed() bool {
	return s.State == event.StepDone || s.State == event.StepSkipped && !s.Stopped()
}

// Stopped reports whether the step was stopped early because the run ended.
func (s *Step) Stopped() bool {
	return s.State == event.StepSkipped && s.Detail == event.StoppedDetail
}

func (s *Step) apply(at time.Time, e event.Step) {
	s.State, s.Ready, s.Desired = event.StepState(text.Line(string(e.State))), e.Ready, e.Desired
	s.Detail, s.Hint, s.Overdue = text.Line(e.Detail), printable.Text(e.Hint), escapeError(e.Overdue)
	s.Replicas = e.Replicas
	s.Timeout = cmp.Or(text.Seconds(e.TimeoutSeconds), s.Timeout)
	s.clock, s.reported = text.Seconds(e.ElapsedSeconds), at
	if s.State == event.StepWaiting {
		return
	}
	s.Began, s.Ended = cmp.Or(s.Began, at), time.Time{}
	if !s.Active() {
		s.Ended = at
	}
}

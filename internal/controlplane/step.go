package controlplane

import (
	"context"
	"slices"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Work is the body of a step.
type Work func(context.Context, *Locked, *engine.Progress) error

// InKarmada passes the Karmada API to some work. Its step must come after the certificates.
func InKarmada(do func(context.Context, *Locked, *kube.Cluster, *engine.Progress) error) Work {
	return func(ctx context.Context, run *Locked, progress *engine.Progress) error {
		karmada, err := run.karmada()
		if err != nil {
			return err
		}
		return do(ctx, run, karmada, progress)
	}
}

// Phase is a graph of steps.
type Phase struct {
	Name  string
	Steps []Step
}

// Step is an engine.Step of a run that holds the lock. It gets the configured timeout.
type Step struct {
	ID, Title string
	Needs     []string
	Do        Work
	// LogsOf names the workload whose events and log a live view shows beside the step.
	LogsOf              string
	TimeoutFromProgress bool
	// RunsDuringHold is set if the step starts nothing that could act on Karmada's data. After a restore, any other waits for the hold.
	RunsDuringHold bool
	// DeletesLock is set if losing the lock must not stop the step.
	DeletesLock bool
}

// After returns a copy that needs more steps.
func (s Step) After(ids ...string) Step {
	s.Needs = slices.Clone(s.Needs)
	for _, id := range ids {
		if !slices.Contains(s.Needs, id) {
			s.Needs = append(s.Needs, id)
		}
	}
	return s
}

// WithLogsOf returns a copy with LogsOf set.
func (s Step) WithLogsOf(workload string) Step {
	s.LogsOf = workload
	return s
}

// TimedByProgress returns a copy whose timeout starts again whenever it gets further.
func (s Step) TimedByProgress() Step {
	s.TimeoutFromProgress = true
	return s
}

// DuringHold returns a copy with RunsDuringHold set.
func (s Step) DuringHold() Step {
	s.RunsDuringHold = true
	return s
}

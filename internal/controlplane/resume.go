package controlplane

import (
	"context"

	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// Resume is the control plane's part of ending the hold after a restore.
type Resume struct{ *Reconciler }

// MayRun refuses unless a restore has loaded its data.
func (r Resume) MayRun(ctx context.Context) error { return r.mayRun(ctx, state.Resume) }

// Check refuses a start of the controllers that would fail.
func (r Resume) Check(ctx context.Context, emit event.Sink) error {
	if err := r.MayRun(ctx); err != nil {
		return err
	}
	if r.Stored.Restoring.Stage == "" {
		return fault.Refusef("the control plane is not held")
	}
	_, err := r.check(ctx, emit, state.Resume, nil)
	return err
}

// Begin takes a backup, which has any edits that were made during the hold. The hold ends only with RecordResuming.
func (r Resume) Begin(ctx context.Context, emit event.Sink) error {
	if r.Held() {
		r.backUpBeforeRepair(ctx, emit, "resume")
	}
	return r.begin(ctx, emit, func(*state.State) {})
}

// Held reports whether the controllers must stay stopped.
func (r Resume) Held() bool { return r.State().Restoring.Stage == state.Held }

// UnlessHeld skips a step that starts a controller, or that needs one.
func (r Resume) UnlessHeld(do engine.StepFunc) engine.StepFunc {
	return func(ctx context.Context, progress *engine.Progress) error {
		if r.Held() {
			return engine.Skip("held")
		}
		return do(ctx, progress)
	}
}

// RecordResuming ends the hold.
func (r Resume) RecordResuming(ctx context.Context, keepMembers bool) error {
	return r.updateState(ctx, func(record *state.State) {
		record.Restoring.Stage, record.Restoring.KeepMembers = state.Resuming, keepMembers
	})
}

package controlplane

import (
	"context"
	"fmt"

	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// RotationEnd is the second phase of a rotation. It ends trust in the old CAs and the old service-account key.
type RotationEnd struct{ *Reconciler }

// Plan reads only.
func (r RotationEnd) Plan(ctx context.Context) (engine.Plan, error) {
	if r.exists() && r.Stored.Rotation == "" && r.Stored.Facts.InstallID != "" && r.Stored.Operation != state.Rotate {
		return engine.Plan{NothingToDo: true, Summary: "The last rotation is complete."}, nil
	}
	if err := r.refusal(ctx); err != nil {
		return engine.Plan{}, err
	}
	return r.plan(ctx, engine.Plan{Summary: fmt.Sprintf(
		"%s stops trusting its old CAs and its old service-account key. Every kubeconfig, certificate and token from before the rotation stops working.\n"+
			"All components, etcd and the agents restart once. Workloads on members are not touched.", r.Target())}), nil
}

func (r RotationEnd) refusal(ctx context.Context) error {
	if err := r.mayRun(ctx, state.Rotate); err != nil {
		return err
	}
	first := r.Commands().Installer("certs", "rotate-ca")
	switch {
	case r.Stored.Rotation == state.RotationStarted:
		return fault.Refusef("the first phase of the rotation has not finished").WithCommand("Finish it", first)
	case r.Stored.Rotation == "" && r.Stored.Operation != state.Rotate:
		return fault.Refusef("no rotation is under way").WithCommand("To start one", first)
	}
	return nil
}

// Check refuses an end that would fail.
func (r RotationEnd) Check(ctx context.Context, emit event.Sink) error {
	if err := r.refusal(ctx); err != nil {
		return err
	}
	_, err := r.check(ctx, emit, state.Rotate, r.checkSameVersions())
	return err
}

// Begin takes a backup, and records that there is no way back.
func (r RotationEnd) Begin(ctx context.Context, emit event.Sink) error {
	if r.Stored.Rotation == state.RotationPrepared {
		if err := r.backUpBeforeChange(ctx, emit, "rotation-end"); err != nil {
			return err
		}
	}
	return r.begin(ctx, emit, func(record *state.State) {
		record.Status, record.Operation, record.Rotation = state.Unfinished, state.Rotate, state.RotationCompleting
	})
}

// DropOldCAs also moves the API's own certificate to the new CA.
func (r RotationEnd) DropOldCAs(ctx context.Context, _ *engine.Progress) error {
	return r.replaceKeys(ctx, r.Manifests().Keys.WithoutPrevious())
}

// Finish adds to the summary of an install.
func (r RotationEnd) Finish(ctx context.Context, emit event.Sink, result *event.Result) {
	if r.Reconciler.Finish(ctx, emit, result); result.OK {
		result.Summary = "The rotation is complete, and only the new credentials work. Earlier backups hold the old keys, so take a new one."
		result.Next = []string{r.Commands().Installer("backup", "FILE")}
	}
}

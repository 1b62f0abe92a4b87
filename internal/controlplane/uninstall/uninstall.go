// Package uninstall removes what karmada-install created on a host.
package uninstall

import (
	"context"
	"fmt"
	"strings"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/discover"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// KeepingData leaves etcd's data, with the keys and the settings that a later install needs to use it.
func KeepingData(_ context.Context, in *controlplane.Installation) (controlplane.Operation, error) {
	op := operation(in, false)
	op.Checks = append(op.Checks, controlplane.Check{Run: func(context.Context) error {
		if in.Stored != nil && in.Stored.Replacing.Pod != "" { // a later install could not start etcd without that member
			return in.Stored.UnfinishedReplacement(in.Commands())
		}
		return nil
	}})
	op.Summarize = func(ctx context.Context, run *controlplane.Locked, emit event.Sink, result *event.Result) {
		if err := run.UpdateState(ctx, func(record *state.State) { record.Operation = "" }); err != nil {
			emit.Warnf("The end of the uninstall could not be recorded: %v", err)
		}
		kept := "Its data, keys and settings are kept: install restores it"
		if run.Manifests().EtcdOnEmptyDir() {
			kept = "Its data was on emptyDir, and is deleted. Its keys and settings are kept: install starts it empty"
		}
		result.Summary = fmt.Sprintf("Karmada is removed from %s. %s, and uninstall --purge-data deletes them.", run.Target(), kept)
	}
	return op, nil
}

// Purging also deletes etcd's data, the keys and the stored settings.
func Purging(_ context.Context, in *controlplane.Installation) (controlplane.Operation, error) {
	op := operation(in.With(func(start *controlplane.Start) {
		// An unfinished resize may have left more members than the config has.
		start.Config.Etcd.Local.Replicas = max(start.Config.Etcd.Local.Replicas, int32(start.Record.EtcdPods))
	}), true)
	op.Summarize = func(_ context.Context, run *controlplane.Locked, _ event.Sink, result *event.Result) {
		result.Summary = fmt.Sprintf("Karmada is removed from %s, with its data and keys.", run.Target())
		if left := strings.Join(run.DataLeft, "; "); left != "" {
			result.Outputs["dataLeft"] = left
			result.Summary = fmt.Sprintf("Karmada is removed from %s, with its keys. Its data is not deleted from %s.", run.Target(), left)
		}
	}
	return op, nil
}

func operation(in *controlplane.Installation, purge bool) controlplane.Operation {
	onEmptyDir := in.Manifests().EtcdOnEmptyDir()
	return controlplane.Operation{
		From: in,
		MorePlan: func(ctx context.Context) (engine.Plan, error) {
			ctx, cancel := context.WithTimeout(ctx, 2*kube.RequestTimeout)
			defer cancel()
			planned, err := plan(ctx, in.Host, in.Config.Namespace(), in.Stored, purge)
			if planned.NothingToDo && discover.HasForeign(ctx, in.Host, in.Config.Namespace()) {
				return engine.Plan{}, discover.NotInstalled(ctx, in.Host, in.Config.Namespace(), nil)
			}
			return planned, kube.Unreachable(in.Host, err)
		},
		Checks: []controlplane.Check{{Run: func(ctx context.Context) error { return refusal(ctx, in) }}},
		Record: func(record *state.State) {
			record.Status, record.Operation = state.Uninstalled, state.Uninstall
			record.Facts.LoadBalancer = "" // the next Service gets its own
			if onEmptyDir {
				record.HoldsData = false
				record.ForgetData()
			}
		},
	}
}

func refusal(ctx context.Context, in *controlplane.Installation) error {
	switch {
	case in.Survey.Namespace == nil:
		return discover.NotInstalled(ctx, in.Host, in.Config.Namespace(), nil)
	case in.KeysHidden:
		return preflight.KeysHidden.Err()
	case in.Stored.IsBeingAdopted():
		return in.Stored.Blocks(state.Uninstall, in.Commands())
	}
	return nil
}

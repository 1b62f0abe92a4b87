package controlplane

import (
	"bytes"
	"context"
	"regexp"
	"strconv"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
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

// Begin takes a backup, which has any edits that were made during the hold. The hold ends only with EndHold.
func (r Resume) Begin(ctx context.Context, emit event.Sink) error {
	if r.Held() {
		r.backUpBeforeRepair(ctx, emit, "resume")
	}
	return r.begin(ctx, emit, func(record *state.State) {
		if record.Restoring.KeepMembers {
			record.Restoring.Stage, record.Restoring.KeepMembers = state.Held, false
		}
	})
}

// Held reports whether no Work may be applied.
func (r Resume) Held() bool {
	restoring := r.State().Restoring
	return restoring.Stage == state.Held || restoring.KeepMembers
}

// UnlessHeld skips a step that needs the hold to have ended.
func (r Resume) UnlessHeld(do engine.StepFunc) engine.StepFunc {
	return func(ctx context.Context, progress *engine.Progress) error {
		if r.Held() {
			return engine.Skip("held")
		}
		return do(ctx, progress)
	}
}

// WhileHeld skips a step once the hold has ended.
func (r Resume) WhileHeld(do engine.StepFunc) engine.StepFunc {
	return func(ctx context.Context, progress *engine.Progress) error {
		if !r.Held() {
			return engine.Skip("not held")
		}
		return do(ctx, progress)
	}
}

// EndHold records that Works may be applied. From here a rerun continues without comparing.
func (r Resume) EndHold(ctx context.Context) error {
	return r.updateState(ctx, func(record *state.State) { record.Restoring.Stage = state.Resuming })
}

// AwaitControllers waits until only the current pods of the controllers are at work.
func (r Resume) AwaitControllers(ctx context.Context, karmada *kube.Cluster, progress *engine.Progress) error {
	for _, name := range manifests.ChangedByHold {
		if err := r.observer.HandOverLease(ctx, string(name), karmada.CoordinationV1().Leases(r.Config.Namespace()), string(name), progress); err != nil {
			return err
		}
	}
	return r.observer.AwaitLeaders(ctx, karmada, r.Manifests().Leaders(), progress)
}

// QueuedObjects asks the controller manager's pods how many objects wait for a controller.
func (r Resume) QueuedObjects(ctx context.Context) (queued int, err error) {
	workload, _ := r.observer.Workload(string(config.NameControllerManager))
	for _, pod := range workload.Current {
		metrics, err := r.Host.GetFromPod(ctx, pod, manifests.MetricsPort.ContainerPort, "/metrics")
		if err != nil {
			return 0, err
		}
		for _, match := range queueDepth.FindAllSubmatch(metrics, -1) {
			// Members that are down keep this queue busy, and it changes no Work.
			if depth, _ := strconv.ParseFloat(string(match[2]), 64); !bytes.Contains(match[1], []byte("cluster-status")) {
				queued += max(0, int(depth))
			}
		}
	}
	return queued, nil
}

var queueDepth = regexp.MustCompile(`(?m)^workqueue_depth\{(.*)\} (\S+)$`)

package recovery

import (
	"bytes"
	"context"
	"regexp"
	"strconv"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// isHeld reports whether no Work may be applied.
func isHeld(in *controlplane.Installation) bool {
	restoring := in.State().Restoring
	return restoring.Stage == state.Held || restoring.KeepMembers
}

// UnlessHeld skips a step that needs the hold to have ended.
func UnlessHeld(do controlplane.Work) controlplane.Work {
	return func(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
		if isHeld(run.Installation) {
			return engine.Skip("held")
		}
		return do(ctx, run, progress)
	}
}

// WhileHeld skips a step once the hold has ended.
func WhileHeld(do controlplane.Work) controlplane.Work {
	return func(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
		if !isHeld(run.Installation) {
			return engine.Skip("not held")
		}
		return do(ctx, run, progress)
	}
}

// endHold records that Works may be applied. From here a rerun continues without comparing.
func endHold(ctx context.Context, run *controlplane.Locked) error {
	return run.UpdateState(ctx, func(record *state.State) { record.Restoring.Stage = state.Resuming })
}

// awaitControllers waits until only the current pods of the controllers are at work.
func awaitControllers(ctx context.Context, run *controlplane.Locked, karmada *kube.Cluster, progress *engine.Progress) error {
	for _, name := range manifests.ChangedByHold {
		if err := run.Observer.HandOverLease(ctx, string(name), karmada.CoordinationV1().Leases(run.Config.Namespace()), string(name), progress); err != nil {
			return err
		}
	}
	return run.Observer.AwaitLeaders(ctx, karmada, run.Manifests().Leaders(), progress)
}

// queuedObjects asks the controller manager's pods how many objects wait for a controller.
func queuedObjects(ctx context.Context, run *controlplane.Locked) (queued int, err error) {
	workload, _ := run.Observer.Workload(string(config.NameControllerManager))
	for _, pod := range workload.Current {
		metrics, err := run.Host.GetFromPod(ctx, pod, manifests.MetricsPort.ContainerPort, "/metrics")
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

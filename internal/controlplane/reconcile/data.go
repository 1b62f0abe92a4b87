package reconcile

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// CheckData compares etcd's data with the install's identity, or records that identity the first time.
func CheckData(ctx context.Context, run *controlplane.Locked, karmada *kube.Cluster, progress *engine.Progress) error {
	record := run.State()
	lost, err := record.DataLost(ctx, karmada)
	switch {
	case err != nil:
		return err
	case lost && !run.Config.Etcd.StartEmpty:
		return record.DataLoss(run.Commands())
	case lost:
		if err := startEmpty(ctx, run, progress); err != nil {
			return err
		}
	case record.Facts.DataID != "":
		return nil
	}
	// A new API server answers before it has made its namespaces. A later step writes to kube-public.
	watching, stop := context.WithCancel(ctx)
	defer stop()
	system := kube.Watch[*corev1.Namespace](watching, karmada.CoreV1().Namespaces(), kube.Named(metav1.NamespaceSystem))
	public := kube.Watch[*corev1.Namespace](watching, karmada.CoreV1().Namespaces(), kube.Named(metav1.NamespacePublic))
	if err := kube.Until(ctx, func() (bool, error) { return len(system.Items()) > 0 && len(public.Items()) > 0, nil }, system, public); err != nil {
		return err
	}
	return run.UpdateState(ctx, func(record *state.State) { record.Facts.DataID = system.Items()[0].UID })
}

// startEmpty replaces the API server, whose caches may still hold the lost data. The other components follow in their own steps.
func startEmpty(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
	progress.Emit.Warnf("etcd has lost this install's data, and Karmada starts empty. Members keep their workloads; join each of them again.")
	err := run.UpdateState(ctx, func(record *state.State) {
		record.Status = state.Unfinished
		record.Facts.EmptyStarts++
	})
	if err != nil {
		return err
	}
	if err := run.Observer.Rollout(ctx, run.Manifests().Workload(config.NameAPIServer), progress); err != nil {
		return err
	}
	return run.Observer.AwaitOldPods(ctx, string(config.NameAPIServer), progress)
}

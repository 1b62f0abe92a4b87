package controlplane

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// findDataLoss refuses a run before it changes anything, if the Karmada API answers. Otherwise CheckData finds the loss.
func (in *Installation) findDataLoss(ctx context.Context) error {
	karmada, err := in.karmadaAsFound()
	if err != nil || !in.exists() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	if lost, _ := in.Stored.DataLost(ctx, karmada); lost && !in.Config.Etcd.StartEmpty {
		return in.Stored.DataLoss(in.Commands())
	}
	return nil
}

// answers reports whether the Karmada API serves the data that the install had.
func (in *Installation) answers(ctx context.Context) bool {
	karmada, err := karmadaapi.Connect(in.Host, in.Manifests())
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	lost, err := in.Stored.DataLost(ctx, karmada)
	return !lost && err == nil
}

// CheckData compares etcd's data with the install's identity, or records that identity the first time.
func (in *Installation) CheckData(ctx context.Context, karmada *kube.Cluster, progress *engine.Progress) error {
	record := in.State()
	lost, err := record.DataLost(ctx, karmada)
	switch {
	case err != nil:
		return err
	case lost && !in.Config.Etcd.StartEmpty:
		return record.DataLoss(in.Commands())
	case lost:
		if err := in.startEmpty(ctx, progress); err != nil {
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
	return in.updateState(ctx, func(record *state.State) { record.Facts.DataID = system.Items()[0].UID })
}

// startEmpty replaces the API server, whose caches may still hold the lost data. The other components follow in their own steps.
func (in *Installation) startEmpty(ctx context.Context, progress *engine.Progress) error {
	progress.Emit.Warnf("etcd has lost this install's data, and Karmada starts empty. Members keep their workloads; join each of them again.")
	err := in.updateState(ctx, func(record *state.State) {
		record.Status = state.Unfinished
		record.Facts.EmptyStarts++
	})
	if err != nil {
		return err
	}
	if err := in.observer.Rollout(ctx, in.Manifests().Workload(config.NameAPIServer), progress); err != nil {
		return err
	}
	return in.observer.AwaitOldPods(ctx, string(config.NameAPIServer), progress)
}

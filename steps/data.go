package steps

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// findDataLoss refuses a run before it changes anything, if the Karmada API answers. If not, checkData finds the loss.
func (s *session) findDataLoss(ctx context.Context, karmada *kube.Cluster) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	if lost, _ := s.request.Stored.DataLost(ctx, karmada); lost && !s.config.Etcd.StartEmpty {
		return s.request.Stored.DataLoss(s.commands())
	}
	return nil
}

// checkData compares etcd's data with the install's identity, or records that identity the first time.
func (s *session) checkData(ctx context.Context, progress *engine.Progress) error {
	s.mu.Lock()
	record := s.record
	s.mu.Unlock()
	lost, err := record.DataLost(ctx, s.karmada)
	switch {
	case err != nil:
		return err
	case lost && !s.config.Etcd.StartEmpty:
		return record.DataLoss(s.commands())
	case lost:
		if err := s.startEmpty(ctx, progress); err != nil {
			return err
		}
	case record.Facts.DataID != "":
		return nil
	}
	// A new API server may be ready a moment before it has made the namespace.
	watching, stop := context.WithCancel(ctx)
	defer stop()
	system := kube.Watch[*corev1.Namespace](watching, s.karmada.CoreV1().Namespaces(), kube.Named(metav1.NamespaceSystem))
	if err := kube.Until(ctx, func() (bool, error) { return len(system.Items()) > 0, nil }, system); err != nil {
		return err
	}
	return s.remember(ctx, func(record *state.State) { record.Facts.DataID = system.Items()[0].UID })
}

// startEmpty replaces the API server, whose caches may still hold the lost data. The other components follow in their own steps.
func (s *session) startEmpty(ctx context.Context, progress *engine.Progress) error {
	progress.Emit.Warnf("etcd has lost this install's data, and Karmada starts empty. Members keep their workloads; join each of them again.")
	err := s.remember(ctx, func(record *state.State) {
		record.Status = state.Unfinished
		record.Facts.EmptyStarts++
	})
	if err != nil {
		return err
	}
	if err := s.observer.Rollout(ctx, s.plan().Workload(config.NameAPIServer), progress); err != nil {
		return err
	}
	return s.observer.Drained(ctx, stepAPIServer, progress)
}

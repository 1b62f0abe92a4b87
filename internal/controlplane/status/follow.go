package status

import (
	"context"
	"time"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/karmada-install/karmada-install/internal/controlplane/discover"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/report"
)

const (
	// unwatchedInterval is how often Follow looks for what no watch shows, such as a webhook that has stopped answering.
	unwatchedInterval = 5 * time.Second
	// shortestInterval keeps the changes of a large fleet from asking for one report after another.
	shortestInterval = 250 * time.Millisecond
)

// Follow calls update now, and after each change to the install's workloads or to its members.
func (m *Monitor) Follow(ctx context.Context, update func(report.Status, error)) error {
	changed := make(chan struct{}, 1)
	note := func() (bool, error) {
		select {
		case changed <- struct{}{}:
		default:
		}
		return false, nil
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return kube.Until(ctx, note, m.observer.Signals(kube.Every(unwatchedInterval))...) })
	group.Go(func() error {
		wait.UntilWithContext(ctx, func(ctx context.Context) { _ = m.watchMembers(ctx, note) }, unwatchedInterval)
		return nil
	})
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		select {
		case <-changed:
			if found, err := m.Report(ctx); ctx.Err() == nil {
				update(found, err)
			}
		case <-ctx.Done():
		}
	}, shortestInterval)
	return group.Wait()
}

// watchMembers ends after a while, since the keys may have changed. If it fails, the reports say why.
func (m *Monitor) watchMembers(ctx context.Context, note func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	install, err := discover.Find(ctx, m.host, m.namespace)
	if err != nil {
		return err
	}
	karmada, err := karmadaapi.Connect(m.host, install.Manifests)
	if err != nil {
		return err
	}
	defer karmada.HTTP.CloseIdleConnections()
	return kube.Until(ctx, note, kube.Watch[kube.Object](ctx,
		karmada.Dynamic.Resource(schema.GroupVersion(clusterv1alpha1.GroupVersion).WithResource("clusters")), kube.Selector{}))
}

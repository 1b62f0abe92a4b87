package reconcile

import (
	"context"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// RollOutBackend has kube-proxy route to the first pods of an APIService's backend while they start. Otherwise the
// APIService's first check comes just before the route exists, and the dropped packet delays it by up to five seconds.
func RollOutBackend(name config.Name) controlplane.Work {
	return func(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
		m := run.Manifests()
		if _, exists := run.Observer.Workload(string(name)); exists || len(m.APIServices(name)) == 0 {
			return run.Observer.Rollout(ctx, m.Workload(name), progress)
		}
		if err := routeBeforeReady(ctx, run, name, true); err != nil {
			return err
		}
		if err := run.Observer.Rollout(ctx, m.Workload(name), progress); err != nil {
			return err
		}
		return routeBeforeReady(ctx, run, name, false)
	}
}

// RegisterAPIs comes after the backend is ready: an APIService that fails its first check is retried ever more slowly.
func RegisterAPIs(backend config.Name) controlplane.Work {
	return controlplane.InKarmada(func(ctx context.Context, run *controlplane.Locked, karmada *kube.Cluster, progress *engine.Progress) error {
		m := run.Manifests()
		services := m.APIServices(backend)
		if len(services) == 0 {
			return nil
		}
		if _, err := karmada.Apply(ctx, m.BackendService(backend)); err != nil {
			return err
		}
		if err := karmada.ApplyAll(ctx, services...); err != nil {
			return err
		}
		var names []string
		for _, service := range services {
			names = append(names, service.GetName())
		}
		if err := run.Observer.AwaitAPIServices(ctx, karmada, string(backend), names, progress); err != nil || backend != config.NameAggregatedAPIServer {
			return err
		}
		return rollout.AwaitDiscovery(ctx, karmada, schema.GroupVersion(clusterv1alpha1.GroupVersion), progress)
	})
}

// RollOutAddon also registers the addon's APIServices, if it has any.
func RollOutAddon(name config.Name) controlplane.Work {
	return func(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
		if err := RollOutBackend(name)(ctx, run, progress); err != nil {
			return err
		}
		return RegisterAPIs(name)(ctx, run, progress)
	}
}

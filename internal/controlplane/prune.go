package controlplane

import (
	"context"
	"slices"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Prune removes what an earlier config wanted and this one does not: addons, PodDisruptionBudgets and the Services of etcd members.
func (in *Installation) Prune(ctx context.Context, karmada *kube.Cluster, _ *engine.Progress) error {
	m := in.Manifests()
	wanted := map[string]bool{}
	for _, object := range m.HostObjects() {
		manifest, err := kube.Manifest(object)
		if err != nil {
			return err
		}
		wanted[manifest.GetKind()+"/"+manifest.GetName()] = true
	}
	present, err := in.client.Inventory(ctx, in.Config.Namespace(), kube.Selector{Labels: manifests.ManagedSelector}, kube.Deployments, kube.Services, kube.Budgets, kube.Secrets)
	if err != nil {
		return err
	}
	pruned := false
	for _, object := range present {
		owner := config.Name(object.Labels[manifests.ComponentLabel])
		if wanted[object.Kind+"/"+object.Name] || !slices.Contains(config.ComponentNames, owner) {
			continue
		}
		if object.Kind == kube.Deployments.Name { // an APIService without its backend breaks discovery for all of Karmada
			if err := deleteAll(ctx, karmada, append(m.APIServices(owner), m.BackendService(owner))); err != nil {
				return err
			}
		}
		if err := in.client.Delete(ctx, object); err != nil {
			return err
		}
		pruned = true
	}
	if !pruned {
		return engine.Skip("none")
	}
	return nil
}

func deleteAll[T kube.Object](ctx context.Context, cluster *kube.Cluster, objects []T) error {
	for _, object := range objects {
		if err := cluster.Delete(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

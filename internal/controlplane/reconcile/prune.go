package reconcile

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Prune removes what an earlier config wanted and this one does not: addons, PodDisruptionBudgets and the Services of etcd members.
func Prune(ctx context.Context, run *controlplane.Locked, karmada *kube.Cluster, _ *engine.Progress) error {
	m := run.Manifests()
	unused, err := unusedObjects(ctx, run.Client, m)
	if err != nil {
		return err
	}
	if len(unused) == 0 {
		return engine.Skip("none")
	}
	for _, object := range unused {
		if object.Kind == kube.Deployments.Name { // an APIService without its backend breaks discovery for all of Karmada
			owner := manifests.ComponentOf(object)
			if err := kube.DeleteAll(ctx, karmada, append(m.APIServices(owner), m.BackendService(owner))); err != nil {
				return err
			}
		}
		if err := run.Client.Delete(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

func unusedObjects(ctx context.Context, host *kube.Cluster, m manifests.Builder) ([]*metav1.PartialObjectMetadata, error) {
	wanted := map[string]bool{}
	for _, object := range m.HostObjects() {
		kind, err := kube.KindOf(object)
		if err != nil {
			return nil, err
		}
		wanted[kind.Kind+"/"+object.GetName()] = true
	}
	present, err := host.Inventory(ctx, m.Config.Namespace(), kube.Selector{Labels: manifests.ManagedSelector},
		kube.Deployments, kube.Services, kube.Budgets, kube.Secrets)
	return slices.DeleteFunc(present, func(object *metav1.PartialObjectMetadata) bool {
		return wanted[object.Kind+"/"+object.Name] || !slices.Contains(config.ComponentNames, manifests.ComponentOf(object))
	}), err
}

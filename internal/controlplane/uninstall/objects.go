package uninstall

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Group is a set of objects that go together.
type Group int

// The groups, in the order of their removal. The last two are removed only with --purge-data.
const (
	Workloads Group = iota
	Supporting
	Data
	Keys
)

var kinds = map[Group][]kube.Kind{
	Workloads:  {kube.Deployments, kube.StatefulSets, kube.Jobs, kube.Budgets, kube.Pods},
	Supporting: {kube.Services, kube.Secrets, kube.ConfigMaps},
	Data:       {kube.Claims},
	Keys:       {kube.Secrets, kube.ConfigMaps},
}

// keyObjects are the objects that a later install needs to use the data again. The record is last, and so goes last.
var keyObjects = []string{state.LeavesSecret, state.RootsSecret, state.CRDsConfigMap, state.Name}

// list returns a group's objects as they are now.
func list(ctx context.Context, host *kube.Cluster, namespace string, group Group) ([]*metav1.PartialObjectMetadata, error) {
	objects, err := host.Inventory(ctx, namespace, kube.Selector{Labels: manifests.ManagedSelector}, kinds[group]...)
	if err != nil {
		return nil, err
	}
	objects = slices.DeleteFunc(objects, func(object *metav1.PartialObjectMetadata) bool {
		isKey := slices.Contains(keyObjects, object.Name) && (object.Kind == kube.Secrets.Name || object.Kind == kube.ConfigMaps.Name)
		return len(object.OwnerReferences) > 0 || isKey != (group == Keys)
	})
	if group == Keys {
		slices.SortFunc(objects, func(a, b *metav1.PartialObjectMetadata) int {
			return slices.Index(keyObjects, a.Name) - slices.Index(keyObjects, b.Name)
		})
	}
	return objects, nil
}

// whyKeep says why a namespace must stay after the uninstall, or returns "" if it need not.
func whyKeep(ctx context.Context, host *kube.Cluster, namespace *corev1.Namespace) string {
	if !manifests.IsManaged(namespace) {
		return "karmada-install did not create it"
	}
	// An aggregated API that is down may never answer.
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	all, err := host.NamespacedKinds(ctx)
	var objects []*metav1.PartialObjectMetadata
	if err == nil {
		objects, err = host.Inventory(ctx, namespace.Name, kube.Selector{}, all...)
	}
	if err != nil {
		return fmt.Sprintf("its other objects cannot be listed (%s)", fault.PlainWords(err.Error()))
	}
	var others []string
	for _, object := range objects {
		if !manifests.IsManaged(object) && !isInEveryNamespace(object) {
			others = append(others, object.Kind+" "+object.Name)
		}
	}
	if len(others) == 0 {
		return ""
	}
	return "it holds objects of others: " + fault.FirstFew(others)
}

// isInEveryNamespace finds what Kubernetes itself puts in every namespace.
func isInEveryNamespace(object *metav1.PartialObjectMetadata) bool {
	id := object.Kind + "/" + object.Name
	return object.Kind == "Event" || id == "ServiceAccount/default" || id == "ConfigMap/kube-root-ca.crt"
}

// leftByKarmadactl lists the addons that karmadactl enabled. They are not deleted, but stop working without Karmada.
func leftByKarmadactl(ctx context.Context, host *kube.Cluster, namespace string) ([]string, error) {
	deployments, err := host.Inventory(ctx, namespace, kube.Selector{}, kube.Deployments)
	var names []string
	for _, d := range deployments {
		if _, addon := config.Name(d.Name).Addon(); !manifests.IsManaged(d) && (addon || strings.HasPrefix(d.Name, "karmada-scheduler-estimator-")) {
			names = append(names, d.Name)
		}
	}
	return names, err
}

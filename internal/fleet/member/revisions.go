package member

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/kube"
)

// revisionResources copy the annotations of their workload, and a rollback copies them back.
var revisionResources = []schema.GroupVersionResource{
	appsv1.SchemeGroupVersion.WithResource("replicasets"), appsv1.SchemeGroupVersion.WithResource("controllerrevisions"),
}

// CleanRevisions removes some annotations from the ReplicaSets and ControllerRevisions of workloads that no longer have them.
func CleanRevisions(ctx context.Context, cluster *kube.Cluster, workloads []metav1.Object, remove func(key string) bool) error {
	owners, namespaces := sets.New[types.UID](), sets.New[string]()
	for _, workload := range workloads {
		owners.Insert(workload.GetUID())
		namespaces.Insert(workload.GetNamespace())
	}
	return kube.Parallel(ctx, sets.List(namespaces.Delete(metav1.NamespaceNone)), func(ctx context.Context, namespace string) error {
		for _, resource := range revisionResources {
			revisions, err := cluster.Inventory(ctx, namespace, kube.Selector{}, kube.Kind{GroupVersionResource: resource})
			if err != nil {
				return fmt.Errorf("cannot list the %s of namespace %s: %w", resource.Resource, namespace, err)
			}
			err = kube.Parallel(ctx, revisions, func(ctx context.Context, revision *metav1.PartialObjectMetadata) error {
				patch := kube.Metadata{Annotations: Removals(revision.Annotations, remove)}
				if owner := metav1.GetControllerOf(revision); owner == nil || !owners.Has(owner.UID) || len(patch.Annotations) == 0 {
					return nil
				}
				_, err := cluster.Dynamic.Resource(resource).Namespace(namespace).Patch(ctx, revision.Name, types.MergePatchType, patch.Patch(), metav1.PatchOptions{})
				if err != nil && !apierrors.IsNotFound(err) {
					return fmt.Errorf("cannot remove Karmada's annotations from %s %s/%s: %w", resource.Resource, namespace, revision.Name, err)
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Removals is the part of a merge patch that removes some labels or annotations.
func Removals(entries map[string]string, remove func(key string) bool) map[string]*string {
	removals := map[string]*string{}
	for key := range entries {
		if remove(key) {
			removals[key] = nil
		}
	}
	return removals
}

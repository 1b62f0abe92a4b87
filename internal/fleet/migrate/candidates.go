package migrate

import (
	"context"
	"fmt"

	"github.com/karmada-io/karmada/pkg/util"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/karmada-install/karmada-install/internal/kube"
)

var workloadResources = []schema.GroupVersionResource{
	appsv1.SchemeGroupVersion.WithResource("deployments"),
	appsv1.SchemeGroupVersion.WithResource("statefulsets"),
	appsv1.SchemeGroupVersion.WithResource("daemonsets"),
	batchv1.SchemeGroupVersion.WithResource("cronjobs"),
	batchv1.SchemeGroupVersion.WithResource("jobs"),
}

// Candidates lists a member's built-in workloads that could be promoted. An empty namespace means all.
func Candidates(ctx context.Context, member *kube.Cluster, namespace string) ([]Ref, error) {
	var refs []Ref
	unmanaged := metav1.ListOptions{LabelSelector: "!" + util.ManagedByKarmadaLabel}
	for _, resource := range workloadResources {
		err := kube.Each(ctx, member.Dynamic.Resource(resource).Namespace(namespace), unmanaged, func(object *unstructured.Unstructured) error {
			if whyNotPromotable(object) == "" {
				refs = append(refs, refOf(object))
			}
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("cannot list the member's %s: %w", resource.Resource, err)
		}
	}
	return refs, nil
}

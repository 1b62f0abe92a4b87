package objects

import (
	"context"
	"fmt"
	"strings"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/util"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
)

// ScopedResource is a namespaced kind of Karmada's and its cluster-scoped counterpart, which has the same fields.
type ScopedResource struct {
	version  schema.GroupVersion
	resource string
}

var (
	PropagationPolicies = ScopedResource{schema.GroupVersion(policyv1alpha1.GroupVersion), "propagationpolicies"}
	OverridePolicies    = ScopedResource{schema.GroupVersion(policyv1alpha1.GroupVersion), "overridepolicies"}
	ResourceBindings    = ScopedResource{schema.GroupVersion(workv1alpha2.GroupVersion), "resourcebindings"}
)

// In returns the client for a namespace, or for the cluster-scoped kind if that is empty.
func (t ScopedResource) In(client dynamic.Interface, namespace string) dynamic.ResourceInterface {
	if namespace == "" {
		return client.Resource(t.version.WithResource("cluster" + t.resource))
	}
	return client.Resource(t.version.WithResource(t.resource)).Namespace(namespace)
}

func VisitBothScopes[T any](ctx context.Context, client dynamic.Interface, t ScopedResource, see func(*T)) error {
	for _, resource := range t.Both() {
		if err := Visit(ctx, client.Resource(resource), see); err != nil {
			return fmt.Errorf("cannot list the %s: %w", t.resource, err)
		}
	}
	return nil
}

func BoundRef(binding *workv1alpha2.ResourceBinding) Ref {
	bound := binding.Spec.Resource
	return Ref{schema.FromAPIVersionAndKind(bound.APIVersion, bound.Kind).GroupKind(), bound.Namespace, bound.Name}
}

// TargetsOf lists the members that a binding, which may be nil, sends its object to.
func TargetsOf(binding *workv1alpha2.ResourceBinding) sets.Set[string] {
	members := sets.New[string]()
	if binding != nil {
		members = util.ConvertToClusterNames(binding.Spec.Clusters)
		for _, by := range binding.Spec.RequiredBy {
			members = members.Union(util.ConvertToClusterNames(by.Clusters))
		}
	}
	return members
}

// Both returns the namespaced resource and the cluster-scoped one.
func (t ScopedResource) Both() []schema.GroupVersionResource {
	return []schema.GroupVersionResource{t.version.WithResource(t.resource), t.version.WithResource("cluster" + t.resource)}
}

// IsRetried reports whether a message tells only of what every healthy run has: two writers that met, or a controller that has just started.
func IsRetried(message string) bool {
	return strings.Contains(message, "the object has been modified") || strings.Contains(message, "has not been initialized") ||
		strings.HasSuffix(strings.TrimRight(message, "]."), "already exists")
}

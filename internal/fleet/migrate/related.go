package migrate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	configv1alpha1 "github.com/karmada-io/karmada/pkg/apis/config/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/util"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
)

// scopedResource is a namespaced kind of Karmada's and its cluster-scoped counterpart, which has the same fields.
type scopedResource struct {
	version  schema.GroupVersion
	resource string
}

var (
	propagationPolicies = scopedResource{schema.GroupVersion(policyv1alpha1.GroupVersion), "propagationpolicies"}
	overridePolicies    = scopedResource{schema.GroupVersion(policyv1alpha1.GroupVersion), "overridepolicies"}
	resourceBindings    = scopedResource{schema.GroupVersion(workv1alpha2.GroupVersion), "resourcebindings"}
)

// in returns the client for a namespace, or for the cluster-scoped kind if that is empty.
func (t scopedResource) in(client dynamic.Interface, namespace string) dynamic.ResourceInterface {
	if namespace == "" {
		return client.Resource(t.version.WithResource("cluster" + t.resource))
	}
	return client.Resource(t.version.WithResource(t.resource)).Namespace(namespace)
}

func visitBothScopes[T any](ctx context.Context, client dynamic.Interface, t scopedResource, see func(*T)) error {
	for _, scope := range []dynamic.ResourceInterface{client.Resource(t.version.WithResource(t.resource)), t.in(client, "")} {
		if err := visit(ctx, scope, see); err != nil {
			return fmt.Errorf("cannot list the %s: %w", t.resource, err)
		}
	}
	return nil
}

// relatedObjects are the objects in the control plane that could act on a plan's items.
type relatedObjects struct {
	policies  []*policyv1alpha1.PropagationPolicy
	overrides []*policyv1alpha1.OverridePolicy
	bindings  map[cache.ObjectName]*workv1alpha2.ResourceBinding
	// attached has, for a binding, those of the dependencies that Karmada sends along with it.
	attached map[cache.ObjectName][]*workv1alpha2.ResourceBinding
}

func listRelated(ctx context.Context, client dynamic.Interface) (*relatedObjects, error) {
	related := &relatedObjects{bindings: map[cache.ObjectName]*workv1alpha2.ResourceBinding{}, attached: map[cache.ObjectName][]*workv1alpha2.ResourceBinding{}}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return visitBothScopes(ctx, client, propagationPolicies, func(policy *policyv1alpha1.PropagationPolicy) {
			related.policies = append(related.policies, policy)
		})
	})
	group.Go(func() error {
		return visitBothScopes(ctx, client, overridePolicies, func(policy *policyv1alpha1.OverridePolicy) {
			related.overrides = append(related.overrides, policy)
		})
	})
	group.Go(func() error {
		return visitBothScopes(ctx, client, resourceBindings, func(binding *workv1alpha2.ResourceBinding) {
			related.bindings[cache.MetaObjectToName(binding)] = binding
			for _, by := range binding.Spec.RequiredBy {
				parent := cache.NewObjectName(by.Namespace, by.Name)
				related.attached[parent] = append(related.attached[parent], binding)
			}
		})
	})
	return related, group.Wait()
}

// bindingOf returns the binding that has the name of an item's, or nil. It may be that of another object.
func (r *relatedObjects) bindingOf(i *item) *workv1alpha2.ResourceBinding {
	return r.bindings[i.bindingName()]
}

// attachedTo names the objects that Karmada sends along with an item.
func (r *relatedObjects) attachedTo(i *item) (references []configv1alpha1.DependentObjectReference) {
	for _, binding := range r.attached[i.bindingName()] {
		bound := binding.Spec.Resource
		references = append(references, configv1alpha1.DependentObjectReference{APIVersion: bound.APIVersion, Kind: bound.Kind, Namespace: bound.Namespace, Name: bound.Name})
	}
	return references
}

// policy returns nil if there is none of that name.
func (r *relatedObjects) policy(id policyID) *policyv1alpha1.PropagationPolicy {
	if n := slices.IndexFunc(r.policies, func(policy *policyv1alpha1.PropagationPolicy) bool { return idOf(policy) == id }); n >= 0 {
		return r.policies[n]
	}
	return nil
}

func boundRef(binding *workv1alpha2.ResourceBinding) Ref {
	bound := binding.Spec.Resource
	return Ref{schema.FromAPIVersionAndKind(bound.APIVersion, bound.Kind).GroupKind(), bound.Namespace, bound.Name}
}

// recordedDependencies returns what Karmada sends along with a binding, as soon as it exists.
func recordedDependencies(binding *workv1alpha2.ResourceBinding) (references []configv1alpha1.DependentObjectReference) {
	if binding.Spec.PropagateDeps {
		_ = json.Unmarshal([]byte(binding.Annotations[util.DependenciesAnnotationKey]), &references) // it is absent until Karmada has looked
	}
	return references
}

// referenced returns the items that an object in a namespace refers to.
func (g *graph) referenced(namespace string, references []configv1alpha1.DependentObjectReference) (found []*item) {
	for _, reference := range references {
		ref := Ref{schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).GroupKind(), cmp.Or(reference.Namespace, namespace), reference.Name}
		if i := cmp.Or(g.known[ref], g.known[Ref{GroupKind: ref.GroupKind, Name: ref.Name}]); i != nil {
			found = append(found, i)
		} else if selector, err := metav1.LabelSelectorAsSelector(reference.LabelSelector); err == nil && ref.Name == "" {
			found = append(found, g.where(func(i *item) bool {
				object := cmp.Or(i.live, i.existing)
				return object != nil && i.GroupKind == ref.GroupKind && cmp.Or(i.Namespace, ref.Namespace) == ref.Namespace && selector.Matches(labels.Set(object.GetLabels()))
			})...)
		}
	}
	return found
}

// targetsOf lists the members that a binding, which may be nil, sends its object to.
func targetsOf(binding *workv1alpha2.ResourceBinding) sets.Set[string] {
	members := sets.New[string]()
	if binding != nil {
		members = util.ConvertToClusterNames(binding.Spec.Clusters)
		for _, by := range binding.Spec.RequiredBy {
			members = members.Union(util.ConvertToClusterNames(by.Clusters))
		}
	}
	return members
}

// appliedOn reports whether a binding, which may be nil, has its object applied on all of some members.
func appliedOn(binding *workv1alpha2.ResourceBinding, members ...string) bool {
	return binding != nil && !slices.ContainsFunc(members, func(member string) bool {
		return !slices.ContainsFunc(binding.Status.AggregatedStatus, func(status workv1alpha2.AggregatedStatusItem) bool {
			return status.ClusterName == member && status.Applied
		})
	})
}

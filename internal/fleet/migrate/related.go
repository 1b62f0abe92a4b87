package migrate

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	configv1alpha1 "github.com/karmada-io/karmada/pkg/apis/config/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/util"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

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
		return objects.VisitBothScopes(ctx, client, objects.PropagationPolicies, func(policy *policyv1alpha1.PropagationPolicy) {
			related.policies = append(related.policies, policy)
		})
	})
	group.Go(func() error {
		return objects.VisitBothScopes(ctx, client, objects.OverridePolicies, func(policy *policyv1alpha1.OverridePolicy) {
			related.overrides = append(related.overrides, policy)
		})
	})
	group.Go(func() error {
		return objects.VisitBothScopes(ctx, client, objects.ResourceBindings, func(binding *workv1alpha2.ResourceBinding) {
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
	return r.bindings[i.BindingName()]
}

// attachedTo names the objects that Karmada sends along with an item.
func (r *relatedObjects) attachedTo(i *item) (references []configv1alpha1.DependentObjectReference) {
	for _, binding := range r.attached[i.BindingName()] {
		bound := binding.Spec.Resource
		references = append(references, configv1alpha1.DependentObjectReference{APIVersion: bound.APIVersion, Kind: bound.Kind, Namespace: bound.Namespace, Name: bound.Name})
	}
	return references
}

// policy returns nil if there is none of that name.
func (r *relatedObjects) policy(id objects.PolicyID) *policyv1alpha1.PropagationPolicy {
	if n := slices.IndexFunc(r.policies, func(policy *policyv1alpha1.PropagationPolicy) bool { return objects.IDOf(policy) == id }); n >= 0 {
		return r.policies[n]
	}
	return nil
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
		ref := objects.Ref{GroupKind: schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).GroupKind(), Namespace: cmp.Or(reference.Namespace, namespace), Name: reference.Name}
		if i := cmp.Or(g.known[ref], g.known[objects.Ref{GroupKind: ref.GroupKind, Name: ref.Name}]); i != nil {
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

// appliedOn reports whether a binding, which may be nil, has its object applied on all of some members.
func appliedOn(binding *workv1alpha2.ResourceBinding, members ...string) bool {
	return binding != nil && !slices.ContainsFunc(members, func(member string) bool {
		return !slices.ContainsFunc(binding.Status.AggregatedStatus, func(status workv1alpha2.AggregatedStatusItem) bool {
			return status.ClusterName == member && status.Applied
		})
	})
}

package objects

import (
	"context"
	"encoding/json"
	"slices"

	configv1alpha1 "github.com/karmada-io/karmada/pkg/apis/config/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/util"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
)

// Related are the objects in the control plane that decide where its templates go.
type Related struct {
	Policies  []*policyv1alpha1.PropagationPolicy
	Overrides []*policyv1alpha1.OverridePolicy
	Bindings  map[cache.ObjectName]*workv1alpha2.ResourceBinding
	// attached has, for a binding, those of the dependencies that Karmada sends along with it.
	attached map[cache.ObjectName][]*workv1alpha2.ResourceBinding
}

// ListRelated reads them all.
func ListRelated(ctx context.Context, client dynamic.Interface) (*Related, error) {
	related := &Related{Bindings: map[cache.ObjectName]*workv1alpha2.ResourceBinding{}, attached: map[cache.ObjectName][]*workv1alpha2.ResourceBinding{}}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return VisitBothScopes(ctx, client, PropagationPolicies, func(policy *policyv1alpha1.PropagationPolicy) {
			related.Policies = append(related.Policies, policy)
		})
	})
	group.Go(func() error {
		return VisitBothScopes(ctx, client, OverridePolicies, func(policy *policyv1alpha1.OverridePolicy) {
			related.Overrides = append(related.Overrides, policy)
		})
	})
	group.Go(func() error {
		return VisitBothScopes(ctx, client, ResourceBindings, func(binding *workv1alpha2.ResourceBinding) {
			related.Bindings[cache.MetaObjectToName(binding)] = binding
			for _, by := range Parents(binding) {
				parent := cache.NewObjectName(by.Namespace, by.Name)
				related.attached[parent] = append(related.attached[parent], binding)
			}
		})
	})
	return related, group.Wait()
}

// BindingOf returns the binding that has the name of an object's, or nil. It may be that of another object.
func (r *Related) BindingOf(ref Ref) *workv1alpha2.ResourceBinding {
	return r.Bindings[ref.BindingName()]
}

// OwnBinding returns nil if the object has none of its own.
func (r *Related) OwnBinding(ref Ref) *workv1alpha2.ResourceBinding {
	if binding := r.BindingOf(ref); binding != nil && BoundRef(binding) == ref {
		return binding
	}
	return nil
}

// AttachedTo names the objects that Karmada sends along with an object.
func (r *Related) AttachedTo(ref Ref) (references []configv1alpha1.DependentObjectReference) {
	for _, binding := range r.attached[ref.BindingName()] {
		bound := binding.Spec.Resource
		references = append(references,
			configv1alpha1.DependentObjectReference{APIVersion: bound.APIVersion, Kind: bound.Kind, Namespace: bound.Namespace, Name: bound.Name})
	}
	return references
}

// Policy returns nil if there is none of that name.
func (r *Related) Policy(id PolicyID) *policyv1alpha1.PropagationPolicy {
	if n := slices.IndexFunc(r.Policies, func(policy *policyv1alpha1.PropagationPolicy) bool { return IDOf(policy) == id }); n >= 0 {
		return r.Policies[n]
	}
	return nil
}

// RecordedDependencies returns what Karmada sends along with a binding, as soon as it exists.
func RecordedDependencies(binding *workv1alpha2.ResourceBinding) (references []configv1alpha1.DependentObjectReference) {
	if binding.Spec.PropagateDeps {
		_ = json.Unmarshal([]byte(binding.Annotations[util.DependenciesAnnotationKey]), &references) // it is absent until Karmada has looked
	}
	return references
}

// AppliedOn reports whether a binding, which may be nil, has its object applied on all of some members.
func AppliedOn(binding *workv1alpha2.ResourceBinding, members ...string) bool {
	return binding != nil && !slices.ContainsFunc(members, func(member string) bool {
		return !slices.ContainsFunc(binding.Status.AggregatedStatus, func(status workv1alpha2.AggregatedStatusItem) bool {
			return status.ClusterName == member && status.Applied
		})
	})
}

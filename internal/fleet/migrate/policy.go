package migrate

import (
	"math"
	"slices"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

// policy places some items, by name, on the members that have them.
type policy struct {
	objects.PolicyID
	items         []*item
	members       []string
	priority      int32
	preserve      bool
	propagateDeps bool
	existing      *policyv1alpha1.PropagationPolicy
}

// maxPolicies is how many an application may have before the differences between its members make it hard to follow.
const maxPolicies = 4

func (p *Plan) assignPolicies() {
	for _, i := range p.where(func(i *item) bool { return i.action != skip }) {
		id, preserve := p.policyID(i), !i.selected || p.request.Preserve
		n := slices.IndexFunc(p.policies, func(known *policy) bool { return known.PolicyID == id })
		if n < 0 {
			n = len(p.policies)
			p.policies = append(p.policies, &policy{PolicyID: id, members: i.members(), preserve: preserve})
		} else if !p.isOnePolicy() && p.policies[n].items[0].selected != i.selected {
			p.report(fault.Fatal, "Choose another --policy-name.", "%s is the name of the dependencies' policy", id)
		}
		i.policy = p.policies[n]
		i.policy.items = append(i.policy.items, i)
	}
	for _, planned := range p.policies {
		for _, other := range p.related.policies {
			if objects.IDOf(other) == planned.PolicyID {
				p.reuse(planned, other)
			} else if slices.ContainsFunc(planned.items, func(i *item) bool { return selects(other, i) }) {
				planned.priority = max(planned.priority, min(other.ExplicitPriority(), math.MaxInt32-1)+1)
			}
		}
		if len(validation.IsDNS1123Subdomain(planned.Name)) > 0 {
			p.report(fault.Fatal, "Give a shorter --policy-name, or fewer members.", "the name of %s is too long", planned)
		}
		if len(planned.members) < len(p.members) && len(p.policies) > maxPolicies {
			p.report(fault.Fatal, "Promote from fewer members at a time, or select with -l what they all have.",
				"the members have so different objects that the application would need %d policies, and the limit is %d", len(p.policies), maxPolicies)
		}
	}
	for _, i := range p.where(func(i *item) bool { return i.selected && i.action == skip && i.existing != nil }) {
		if claiming := p.related.policy(objects.ClaimOf(i.existing)); claiming != nil && objects.IsPromotion(claiming) && ptr.Deref(claiming.Spec.PreserveResourcesOnDeletion, false) != p.request.Preserve {
			p.report(fault.Warning, "To change that, demote the objects and promote them again.", "%s keeps preserveResourcesOnDeletion: %t for the objects that it has", objects.IDOf(claiming), !p.request.Preserve)
		}
	}
}

func (p *Plan) reuse(planned *policy, existing *policyv1alpha1.PropagationPolicy) {
	planned.existing = existing
	switch {
	case existing.Annotations[objects.PromotionAnnotation] != p.key:
		p.report(fault.Fatal, "Choose another --policy-name.", "%s already exists, for something else", planned)
	case existing.DeletionTimestamp != nil:
		p.report(fault.Fatal, "Try again when it is gone.", "%s is being deleted", planned)
	case ptr.Deref(existing.Spec.PreserveResourcesOnDeletion, false) != planned.preserve && !p.request.isSingle():
		p.report(fault.Fatal, "Give the same --preserve-resources-on-deletion as before, or demote the objects first.", "%s was made with preserveResourcesOnDeletion: %t", planned, !planned.preserve)
	case !placesOnlyOn(existing, planned.members) && slices.ContainsFunc(planned.items, (*item).taken):
		p.report(fault.Fatal, "Promote the new objects by name, or delete the policy if no object uses it.", "%s is left from an earlier promotion, and its placement has been changed", planned)
	}
}

func selects(policy *policyv1alpha1.PropagationPolicy, i *item) bool {
	return (policy.Namespace == "" || policy.Namespace == i.Namespace) && util.ResourceMatchSelectors(i.live, policy.Spec.ResourceSelectors...)
}

func placesOnlyOn(policy *policyv1alpha1.PropagationPolicy, members []string) bool {
	affinity := policy.Spec.Placement.ClusterAffinity
	return affinity != nil && sets.New(affinity.ClusterNames...).Equal(sets.New(members...))
}

// manifest is a policy that selects the given items.
func (p *Plan) manifest(planned *policy, items []*item) *policyv1alpha1.PropagationPolicy {
	manifest := objects.NewPolicy(planned.PolicyID, planned.members)
	manifest.Annotations = map[string]string{objects.PromotionAnnotation: p.key}
	spec := &manifest.Spec
	spec.ResourceSelectors, spec.Priority = withSelectors(nil, items), &planned.priority
	spec.PreserveResourcesOnDeletion, spec.PropagateDeps = &planned.preserve, planned.propagateDeps
	return manifest
}

func (i *item) selector() policyv1alpha1.ResourceSelector {
	return policyv1alpha1.ResourceSelector{APIVersion: i.resource.GroupVersion().String(), Kind: i.Kind, Namespace: i.Namespace, Name: i.Name}
}

func withSelectors(selectors []policyv1alpha1.ResourceSelector, items []*item) []policyv1alpha1.ResourceSelector {
	selectors = slices.Clone(selectors)
	known := sets.New(selectors...)
	for _, i := range items {
		if !known.Has(i.selector()) {
			selectors = append(selectors, i.selector())
		}
	}
	return selectors
}

// policyPatch has the fields of a policy that may be changed. Karmada's own type omits false.
type policyPatch struct {
	ResourceSelectors []policyv1alpha1.ResourceSelector `json:"resourceSelectors,omitempty"`
	Priority          *int32                            `json:"priority,omitempty"`
	Preserve          *bool                             `json:"preserveResourcesOnDeletion,omitempty"`
	PropagateDeps     *bool                             `json:"propagateDeps,omitempty"`
	Placement         *policyv1alpha1.Placement         `json:"placement,omitempty"`
}

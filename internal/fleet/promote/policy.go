package promote

import (
	"math"
	"slices"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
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
	for _, i := range p.Where(func(i *item) bool { return i.action != skip }) {
		id, preserve := p.policyID(i), !i.Selected || p.request.Preserve
		n := slices.IndexFunc(p.policies, func(known *policy) bool { return known.PolicyID == id })
		if n < 0 {
			n = len(p.policies)
			p.policies = append(p.policies, &policy{PolicyID: id, members: i.MemberNames(), preserve: preserve})
		} else if !p.isOnePolicy() && p.policies[n].items[0].Selected != i.Selected {
			p.Report(fault.Fatal, "Choose another --policy-name.", "%s is the name of the dependencies' policy", id)
		}
		i.policy = p.policies[n]
		i.policy.items = append(i.policy.items, i)
	}
	for _, planned := range p.policies {
		for _, other := range p.Related.Policies {
			if objects.IDOf(other) == planned.PolicyID {
				p.reuse(planned, other)
			} else if slices.ContainsFunc(planned.items, func(i *item) bool { return selects(other, i) }) {
				planned.priority = max(planned.priority, min(other.ExplicitPriority(), math.MaxInt32-1)+1)
			}
		}
		if len(validation.IsDNS1123Subdomain(planned.Name)) > 0 {
			p.Report(fault.Fatal, "Give a shorter --policy-name, or fewer members.", "the name of %s is too long", planned)
		}
		if len(planned.members) < len(p.Members) && len(p.policies) > maxPolicies {
			p.Report(fault.Fatal, "Promote from fewer members at a time, or select with -l what they all have.",
				"the members have so different objects that the application would need %d policies, and the limit is %d", len(p.policies), maxPolicies)
		}
	}
	for _, i := range p.Where(func(i *item) bool { return i.Selected && i.action == skip && i.Existing != nil }) {
		if claiming := p.Related.Policy(objects.ClaimOf(i.Existing)); claiming != nil && objects.IsPromotion(claiming) &&
			ptr.Deref(claiming.Spec.PreserveResourcesOnDeletion, false) != p.request.Preserve {
			p.Report(fault.Warning, "To change that, demote the objects and promote them again.",
				"%s keeps preserveResourcesOnDeletion: %t for the objects that it has", objects.IDOf(claiming), !p.request.Preserve)
		}
	}
}

func (p *Plan) reuse(planned *policy, existing *policyv1alpha1.PropagationPolicy) {
	planned.existing = existing
	switch {
	case existing.Annotations[objects.PromotionAnnotation] != p.key:
		p.Report(fault.Fatal, "Choose another --policy-name.", "%s already exists, for something else", planned)
	case existing.DeletionTimestamp != nil:
		p.Report(fault.Fatal, "Try again when it is gone.", "%s is being deleted", planned)
	case ptr.Deref(existing.Spec.PreserveResourcesOnDeletion, false) != planned.preserve && !p.request.IsSingle():
		p.Report(fault.Fatal, "Give the same --preserve-resources-on-deletion as before, or demote the objects first.",
			"%s was made with preserveResourcesOnDeletion: %t", planned, !planned.preserve)
	case !placesOnlyOn(existing, planned.members) && slices.ContainsFunc(planned.items, (*item).taken):
		p.Report(fault.Fatal, "Promote the new objects by name, or delete the policy if no object uses it.",
			"%s is left from an earlier promotion, and its placement has been changed", planned)
	}
}

func selects(policy *policyv1alpha1.PropagationPolicy, i *item) bool {
	return (policy.Namespace == "" || policy.Namespace == i.Namespace) && util.ResourceMatchSelectors(i.Live, policy.Spec.ResourceSelectors...)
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
	spec.ResourceSelectors, spec.Priority = graph.WithSelectors(nil, items), &planned.priority
	spec.PreserveResourcesOnDeletion, spec.PropagateDeps = &planned.preserve, planned.propagateDeps
	return manifest
}

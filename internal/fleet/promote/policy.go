package promote

import (
	"math"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

// policy places some items, by name, on the members that have them.
type policy struct {
	objects.PolicyID
	part
	items []*item
	// later selects the objects that are created in a promoted namespace afterwards.
	later []policyv1alpha1.ResourceSelector

	priority      int32
	preserve      bool
	propagateDeps bool
	existing      *policyv1alpha1.PropagationPolicy
}

// maxMemberSets is how many sets of members an application's objects may be on before it is hard to follow.
const maxMemberSets = 4

// policyFor returns the policy of a part, which it adds to the plan if need be.
func (p *Plan) policyFor(of part) *policy {
	id := p.policyID(of)
	n := slices.IndexFunc(p.policies, func(known *policy) bool { return known.PolicyID == id })
	if n < 0 {
		n, p.policies = len(p.policies), append(p.policies, &policy{PolicyID: id, part: of, preserve: !of.selected || p.request.Preserve})
	} else if !p.isClusterWide() && p.policies[n].selected != of.selected {
		p.Report(fault.Fatal, "Choose another --policy-name.", "%s is the name of the dependencies' policy", id)
	}
	return p.policies[n]
}

// selectLaterObjects covers each whole namespace. It leaves out a policy of an earlier release, which would overwrite the members' own objects.
func (p *Plan) selectLaterObjects() {
	for _, namespace := range p.request.Namespaces {
		for _, class := range objects.Classes {
			whole := part{namespace, true, class, slices.Sorted(slices.Values(p.request.Members))}
			existing, later := p.Related.Policy(p.policyID(whole)), p.Related.LaterSelectors(class, namespace)
			if p.request.IsWhole(namespace) && len(later) > 0 && (existing == nil || existing.Spec.ConflictResolution != policyv1alpha1.ConflictOverwrite) {
				planned := p.policyFor(whole)
				planned.later = append(planned.later, later...)
			}
		}
	}
}

func (p *Plan) assignPolicies() {
	memberSets := sets.New[string]()
	for _, i := range p.Where(func(i *item) bool { return i.action != skip }) {
		i.policy = p.policyFor(i.part())
		i.policy.items = append(i.policy.items, i)
		memberSets.Insert(strings.Join(i.MemberNames(), ","))
	}
	if len(memberSets) > maxMemberSets {
		p.Report(fault.Fatal, "Promote from fewer members at a time, or select with -l what they all have.",
			"the members have so different objects that the application would need policies for %d sets of members, and the limit is %d", len(memberSets), maxMemberSets)
	}
	if len(p.policies) > 0 {
		p.selectLaterObjects()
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

// manifest is a policy with the given selectors.
func (p *Plan) manifest(planned *policy, selectors []policyv1alpha1.ResourceSelector) *policyv1alpha1.PropagationPolicy {
	manifest := objects.NewPolicy(planned.PolicyID, planned.members)
	manifest.Annotations = map[string]string{objects.PromotionAnnotation: p.key, karmadaapi.ClassAnnotation: string(planned.class)}
	var running []*clusterv1alpha1.Cluster
	for _, name := range planned.members {
		running = append(running, p.Member(name).Record)
	}
	spec := &manifest.Spec
	spec.Placement.ClusterTolerations = planned.class.Tolerations(running...)
	spec.ResourceSelectors, spec.Priority = selectors, &planned.priority
	spec.PreserveResourcesOnDeletion, spec.PropagateDeps = &planned.preserve, planned.propagateDeps
	return manifest
}

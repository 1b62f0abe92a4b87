package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/controlplane/failover"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

// A group is one policy as the run leaves it: the entries of one application and class that have the same spec.
type group struct {
	objects.PolicyID
	entries []*entry
	// existing is the policy that has its name now, or nil.
	existing *policyv1alpha1.PropagationPolicy
}

func signature(policy *policyv1alpha1.PropagationPolicy, class objects.Class, spec *policyv1alpha1.PropagationSpec) string {
	return fmt.Sprintf("%q %q %s %s", policy.Namespace, applicationOf(policy), class, objects.AsJSON(spec))
}

func (e *entry) signature() string { return signature(e.from, e.class, e.spec) }

func (g *group) isLate() bool {
	return slices.ContainsFunc(g.entries, func(e *entry) bool { return e.isLate })
}

// changesSpec is false for a new policy.
func (g *group) changesSpec() bool {
	return g.existing != nil && g.entries[0].signature() != signatureAsItIs(g.existing)
}

func signatureAsItIs(policy *policyv1alpha1.PropagationPolicy) string {
	return signature(policy, objects.Class(policy.Annotations[karmadaapi.ClassAnnotation]), comparableSpec(policy))
}

// incoming are the objects that another policy has claimed.
func (g *group) incoming() (items []*item) {
	for _, e := range g.entries {
		if e.item != nil && e.item.policy != nil && e.item.policy != g.existing {
			items = append(items, e.item)
		}
	}
	return items
}

// outgoing are the objects that leave a group's policy for another group.
func (p *Plan) outgoing(g *group, from *policyv1alpha1.PropagationPolicy) []*item {
	return p.Where(func(i *item) bool { return i.entry != nil && i.policy == from && i.entry.group != g })
}

// selectors are those of the group's policy. An object that the policy already selects by kind gets no selector by name.
func (g *group) selectors() (selectors []policyv1alpha1.ResourceSelector) {
	for _, e := range g.entries {
		if e.item == nil {
			selectors = append(selectors, e.selector)
		}
	}
	general, named := slices.Clone(selectors), sets.New[objects.Ref]()
	for _, selector := range ptr.Deref(g.existing, policyv1alpha1.PropagationPolicy{}).Spec.ResourceSelectors {
		named.Insert(objects.SelectedRef(g.existing, selector))
	}
	for _, e := range g.entries {
		if i := e.item; i != nil && (i.policy != g.existing || i.policy == nil || named.Has(i.Ref) || !util.ResourceMatchSelectors(i.Existing, general...)) {
			selectors = append(selectors, e.selector)
		}
	}
	return selectors
}

// withSelectors keeps the order of those that are there.
func withSelectors(selectors, more []policyv1alpha1.ResourceSelector) []policyv1alpha1.ResourceSelector {
	var all []policyv1alpha1.ResourceSelector
	seen := sets.New[string]()
	for _, selector := range slices.Concat(selectors, more) {
		if key := string(objects.AsJSON(selector)); !seen.Has(key) {
			seen.Insert(key)
			all = append(all, selector)
		}
	}
	return all
}

func (g *group) changesSelectors() bool {
	now, wanted := withSelectors(g.existing.Spec.ResourceSelectors, nil), withSelectors(g.selectors(), nil)
	return len(now) != len(wanted) || len(withSelectors(now, wanted)) != len(now)
}

// manifest has the highest priority of the policies that its entries come from, so that no other policy wins that did not before.
func (g *group) manifest() *policyv1alpha1.PropagationPolicy {
	first, policy := g.entries[0], objects.NewPolicy(g.PolicyID, nil)
	policy.Annotations = map[string]string{objects.PromotionAnnotation: first.from.Annotations[objects.PromotionAnnotation], karmadaapi.ClassAnnotation: string(first.class)}
	policy.Spec = *first.spec.DeepCopy()
	policy.Spec.ResourceSelectors, policy.Spec.Priority = withSelectors(g.selectors(), nil), new(int32)
	for _, e := range g.entries {
		*policy.Spec.Priority = max(*policy.Spec.Priority, e.from.ExplicitPriority())
	}
	return policy
}

// regroup sorts the entries into policies. Each keeps an existing name where it can.
func (p *Plan) regroup() {
	bySignature := map[string]*group{}
	for _, e := range p.entries {
		if namesNoMember(e.spec.Placement) {
			continue
		}
		if bySignature[e.signature()] == nil {
			bySignature[e.signature()] = &group{}
			p.groups = append(p.groups, bySignature[e.signature()])
		}
		e.group = bySignature[e.signature()]
		e.group.entries = append(e.group.entries, e)
	}
	slices.SortStableFunc(p.groups, func(a, b *group) int {
		return cmp.Or(slices.Index(objects.Classes, a.entries[0].class)-slices.Index(objects.Classes, b.entries[0].class), len(b.entries)-len(a.entries))
	})
	taken := sets.New[objects.PolicyID]()
	for _, mayKeep := range []func(*group, *policyv1alpha1.PropagationPolicy) bool{
		func(g *group, policy *policyv1alpha1.PropagationPolicy) bool {
			return g.entries[0].signature() == signatureAsItIs(policy)
		},
		p.mayEdit,
	} {
		for _, g := range p.groups {
			for _, policy := range p.touched {
				if id := objects.IDOf(policy); g.existing == nil && !taken.Has(id) && mayKeep(g, policy) {
					g.PolicyID, g.existing = id, policy
					taken.Insert(id)
				}
			}
		}
	}
	for _, g := range p.groups {
		if g.existing == nil {
			g.PolicyID = p.freeName(g, taken)
			taken.Insert(g.PolicyID)
		}
	}
}

// mayEdit reports whether a policy can be edited into a group's. No object may be under it, even for a moment, with a spec that is not its own.
// So it is edited either before any object comes or after all have left, and no object may have to stay in it until a later step.
func (p *Plan) mayEdit(g *group, policy *policyv1alpha1.PropagationPolicy) bool {
	if !slices.ContainsFunc(g.entries, func(e *entry) bool { return e.from == policy }) {
		return false
	}
	if class := policy.Annotations[karmadaapi.ClassAnnotation]; class != "" && class != string(g.entries[0].class) {
		return false
	}
	if failover.IsOn(g.entries[0].spec.Placement) != failover.IsOn(policy.Spec.Placement) { // its name says which it is
		return false
	}
	outgoing, incoming := p.outgoing(g, policy), (&group{entries: g.entries, existing: policy}).incoming()
	return len(outgoing) == 0 || len(incoming) == 0 && (g.isLate() || !slices.ContainsFunc(outgoing, func(i *item) bool { return i.entry.group.isLate() }))
}

func (p *Plan) freeName(g *group, taken sets.Set[objects.PolicyID]) objects.PolicyID {
	const longest = 200
	first := g.entries[0]
	base := fmt.Sprintf("%.*s", longest, strings.TrimSuffix(objects.WithoutClass(first.from.Name), "-failover")) + first.class.NameSuffix()
	candidates := []string{base}
	if failover.IsOn(first.spec.Placement) {
		candidates = []string{base + "-failover"}
	} else if name := base + "-" + first.selector.Name; len(g.entries) == 1 && len(validation.IsDNS1123Subdomain(name)) == 0 {
		candidates = append(candidates, name)
	}
	for n := 0; ; n++ {
		id := objects.PolicyID{Namespace: first.from.Namespace, Name: fmt.Sprintf("%s-%d", candidates[0], n-len(candidates)+2)}
		if n < len(candidates) {
			id.Name = candidates[n]
		}
		if !taken.Has(id) && p.Related.Policy(id) == nil {
			return id
		}
	}
}

// unused are the touched policies that end with no entry.
func (p *Plan) unused() []*policyv1alpha1.PropagationPolicy {
	return slices.DeleteFunc(slices.Clone(p.touched), func(policy *policyv1alpha1.PropagationPolicy) bool {
		return slices.ContainsFunc(p.groups, func(g *group) bool { return g.existing == policy })
	})
}

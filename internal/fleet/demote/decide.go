package demote

import (
	"context"
	"errors"
	"slices"
	"strings"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

// decide chooses the members that each item leaves, and what becomes of its template and its policy.
func (p *Plan) decide(ctx context.Context) error {
	p.chooseLeaving()
	if err := p.Reach(ctx, p.selection, p.receivers()); err != nil {
		return err
	}
	if err := graph.FetchCopies(ctx, p.Graph, p.Where((*item).moves)); err != nil {
		return err
	}
	for _, i := range p.Items {
		i.onlyCopy = i.removed && len(i.recorded) == 0 && !slices.ContainsFunc(i.MemberNames(), i.leaving.Has)
	}
	p.chooseLeaving()
	// Whether a Namespace is empty depends on the policies in it, and they never select a Namespace or a CRD.
	if err := p.reducePolicies(ctx); err != nil {
		return err
	}
	containers := p.Where(func(i *item) bool { return i.Role == graph.Prerequisite })
	for _, i := range containers {
		p.decideContainer(i)
	}
	if err := p.Reach(ctx, p.selection, p.receivers()); err != nil {
		return err
	}
	if err := errors.Join(graph.FetchCopies(ctx, p.Graph, containers), p.reducePolicies(ctx)); err != nil {
		return err
	}
	p.planNarrowings()
	return nil
}

// chosenOf leaves the members that the user named, or all if none was named.
func (p *Plan) chosenOf(members sets.Set[string]) sets.Set[string] {
	if len(p.selection.Members) == 0 {
		return members.Clone()
	}
	return members.Intersection(sets.New(p.selection.Members...))
}

// chooseLeaving starts with every item leaving, and keeps more and more of what is still needed, until nothing changes.
func (p *Plan) chooseLeaving() {
	items := p.Where(func(i *item) bool { return i.Role != graph.Prerequisite })
	for _, i := range items {
		i.leaving = p.chosenOf(i.holders).Union(i.recorded)
	}
	for changed := true; changed; {
		changed = false
		for _, i := range items {
			leaving := p.leavingFor(i).Intersection(i.leaving)
			changed = changed || len(leaving) < len(i.leaving)
			i.leaving = leaving
		}
	}
	for _, i := range items {
		i.removed = i.moves() && i.leaving.IsSuperset(i.holders) && !i.onlyCopy && (i.Named || len(p.neededOn(i)) == 0)
		i.reason = p.whyStays(i)
	}
}

func (p *Plan) leavingFor(i *item) sets.Set[string] {
	leaving := p.chosenOf(i.holders)
	switch {
	case i.onlyCopy, !i.Selected && !p.selection.Dependencies:
		leaving.Clear()
	case !i.Selected:
		leaving = leaving.Intersection(leftByParents(i))
	}
	if !i.Named {
		leaving = leaving.Difference(p.neededOn(i))
	}
	binding := p.binding(i)
	if binding == nil && i.Existing != nil && i.Existing.GetLabels()[karmadaapi.HiddenLabel] == karmadaapi.HiddenByPromotion && !leaving.IsSuperset(i.holders) {
		leaving.Clear() // a promotion can be cancelled only for all its members
	}
	// Karmada takes a dependency off a member when the last workload that brought it has left.
	for name := range objects.TargetsOf(binding) {
		if !binding.Spec.TargetContains(name) && !objects.Retained(binding).Has(name) && len(p.senders(i, name)) == 0 {
			leaving.Insert(name)
		}
	}
	return leaving.Union(i.recorded)
}

func leftByParents(i *item) sets.Set[string] {
	members := sets.New[string]()
	for _, parent := range i.parents {
		members = members.Union(parent.leaving)
	}
	return members
}

// neededOn returns the members on which something that stays in the control plane needs an item.
func (p *Plan) neededOn(i *item) sets.Set[string] {
	members := i.usedOn.Clone()
	for _, parent := range i.parents {
		members = members.Union(p.orEveryMember(parent.holders).Difference(parent.leaving))
	}
	for name := range i.holders {
		if len(p.senders(i, name)) > 0 {
			members.Insert(name)
		}
	}
	return members
}

// senders lists the workloads that stay on a member, and have Karmada send an item there.
func (p *Plan) senders(i *item, member string) (refs []objects.Ref) {
	binding := p.binding(i)
	if binding == nil {
		return nil
	}
	for _, by := range objects.Parents(binding) {
		sender := p.Related.Bindings[cache.NewObjectName(by.Namespace, by.Name)]
		if sender == nil || !util.ConvertToClusterNames(by.Clusters).Has(member) {
			continue
		}
		if parent := p.Known[objects.BoundRef(sender)]; parent == nil || !parent.leaving.Has(member) {
			refs = append(refs, objects.BoundRef(sender))
		}
	}
	return refs
}

func (p *Plan) whyStays(i *item) string {
	switch {
	case i.Existing == nil:
		return "not in the control plane"
	case len(p.chosenOf(i.holders)) == 0:
		return "on no member that could take it back"
	case i.onlyCopy:
		return "no member has it, so its template is the only copy"
	case !i.Selected && !p.selection.Dependencies:
		return "-d was not given"
	}
	return "something that stays in the control plane needs it"
}

// decideContainer hands back a Namespace or a CRD only where nothing in it stays. Deleting its template deletes all that it holds.
func (p *Plan) decideContainer(i *item) {
	i.reason = p.whyStays(i)
	overrides := sets.New(p.deletedOverrides()...)
	staying := slices.DeleteFunc(slices.Clone(i.contents), func(ref objects.Ref) bool { return overrides.Has(ref) || p.isDeletedPolicy(ref) })
	used := i.usedOn.Clone()
	for _, inner := range i.parents {
		if !inner.removed {
			staying, used = append(staying, inner.Ref), used.Union(inner.holders.Difference(inner.leaving))
		}
	}
	leaving := i.recorded.Clone()
	if i.Selected || p.selection.Dependencies {
		leaving = leaving.Union(p.chosenOf(i.holders))
	}
	if len(leaving) == 0 {
		return
	}
	if len(staying) == 0 && leaving.IsSuperset(i.holders) {
		i.leaving, i.removed = leaving, true
		return
	}
	if len(staying) > 0 {
		var refs []string
		for _, ref := range staying {
			refs = append(refs, ref.String())
		}
		i.reason = "it still holds " + fault.FirstFew(refs)
	}
	if !i.Selected {
		leaving = leaving.Intersection(leftByParents(i).Union(i.recorded))
	}
	leaving = leaving.Difference(used)
	everywhere := i.GroupKind == objects.NamespaceKind && !strings.EqualFold(i.Existing.GetLabels()[objects.SkipAutoPropagation], "true")
	if everywhere && len(staying) == 0 {
		i.reason = "Karmada sends it to every member, so it can only be demoted without -C"
	}
	if !everywhere && p.binding(i) != nil && !leaving.IsSuperset(i.holders) {
		i.leaving = leaving
	}
}

func (p *Plan) isDeletedPolicy(ref objects.Ref) bool {
	kept, reduced := p.reduced[objects.PolicyID{Namespace: ref.Namespace, Name: ref.Name}]
	return reduced && ref.Kind == policyv1alpha1.ResourceKindPropagationPolicy && len(kept) == 0
}

// itemOf returns the item that a selector names, or nil.
func (p *Plan) itemOf(policy metav1.Object, selector policyv1alpha1.ResourceSelector) *item {
	return p.Known[objects.SelectedRef(policy, selector)]
}

// reducePolicies takes the deleted templates out of karmada-install's policies. One that then selects nothing that exists is deleted.
func (p *Plan) reducePolicies(ctx context.Context) error {
	for _, policy := range p.Related.Policies {
		kept := slices.DeleteFunc(slices.Clone(policy.Spec.ResourceSelectors), func(selector policyv1alpha1.ResourceSelector) bool {
			if selector.Name == "" {
				return p.givesUp(policy, objects.SelectedRef(policy, selector).Namespace)
			}
			i := p.itemOf(policy, selector)
			return i != nil && (i.removed || i.Named && i.Existing == nil)
		})
		inSelectedNamespace := slices.Contains(p.selection.Namespaces, policy.Namespace)
		if !objects.IsPromotion(policy) || len(kept) == len(policy.Spec.ResourceSelectors) && !inSelectedNamespace {
			continue
		}
		switch unused, err := p.selectsNothing(ctx, policy, kept); {
		case err != nil:
			return err
		case unused:
			p.reduced[objects.IDOf(policy)] = nil
		case len(kept) < len(policy.Spec.ResourceSelectors):
			p.reduced[objects.IDOf(policy)] = kept
		}
	}
	return nil
}

// givesUp reports whether a policy no longer places the objects that are created later in a namespace.
func (p *Plan) givesUp(policy *policyv1alpha1.PropagationPolicy, namespace string) bool {
	if i := p.Known[objects.Ref{GroupKind: objects.NamespaceKind, Name: namespace}]; i != nil && i.removed {
		return true
	}
	members := sets.New[string]()
	for _, affinity := range objects.AffinitiesOf(policy.Spec.Placement.DeepCopy()) {
		members.Insert(affinity.ClusterNames...)
	}
	keepsOthers := slices.ContainsFunc(p.claimedBy(policy), func(i *item) bool { return !i.removed })
	return p.selection.IsWhole(namespace) && p.chosenOf(members).Equal(members) && !keepsOthers
}

func (p *Plan) claimedBy(policy *policyv1alpha1.PropagationPolicy) []*item {
	return p.Where(func(i *item) bool { return i.Existing != nil && objects.ClaimOf(i.Existing) == objects.IDOf(policy) })
}

func (p *Plan) selectsNothing(ctx context.Context, policy metav1.Object, selectors []policyv1alpha1.ResourceSelector) (bool, error) {
	var unknown []*graph.Item
	for _, selector := range selectors {
		ref := objects.SelectedRef(policy, selector)
		if i := p.Known[ref]; selector.Name == "" || i != nil && i.Existing != nil {
			return false, nil
		}
		if mapping, err := p.Karmada.Mapper.RESTMapping(ref.GroupKind); err == nil {
			unknown = append(unknown, &graph.Item{Ref: ref, Resource: mapping.Resource})
		}
	}
	found, err := graph.Fetch(ctx, p.Karmada, unknown)
	return len(found) == 0, err
}

package demote

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// narrowing takes members out of the placement of objects that stay in the control plane for the others.
type narrowing struct {
	objects.PolicyID
	source  *policyv1alpha1.PropagationPolicy
	members []string
	items   []*item
}

// inPlace reports whether the objects' own policy is edited. Otherwise they go under a copy of it.
func (n *narrowing) inPlace() bool { return n.PolicyID == objects.IDOf(n.source) }

func (n *narrowing) describe() event.Change {
	members := fault.Listed(n.members)
	if n.inPlace() {
		return graph.InKarmada(event.EffectUpdate, n, "take %s out of its placement", members)
	}
	return graph.InKarmada(event.EffectCreate, n, "create for %s, as a copy of %s without %s", fault.Counted(len(n.items), "object"), n.source.Name, members)
}

// planNarrowings edits a policy only if karmada-install made it, and all its objects leave the same members.
func (p *Plan) planNarrowings() {
	for _, i := range p.Where(func(i *item) bool { return i.moves() && !i.removed }) {
		source, members := p.Related.Policy(objects.ClaimOf(i.Existing)), sets.List(i.leaving)
		if source == nil || !p.allowsAny(source.Spec.Placement, i.leaving) {
			continue
		}
		n := slices.IndexFunc(p.narrowings, func(n *narrowing) bool { return n.source == source && slices.Equal(n.members, members) })
		if n < 0 {
			n, p.narrowings = len(p.narrowings), append(p.narrowings, &narrowing{source: source, members: members})
		}
		i.narrowed = p.narrowings[n]
		i.narrowed.items = append(i.narrowed.items, i)
	}
	p.narrowForLaterObjects()
	for _, n := range p.narrowings {
		if n.PolicyID = objects.IDOf(n.source); !p.coversPolicy(n) {
			n.Name += "-without-" + strings.Join(n.members, "-")
		}
		existing := p.Related.Policy(n.PolicyID)
		if !n.inPlace() && existing != nil && (!objects.IsPromotion(existing) || p.allowsAny(existing.Spec.Placement, sets.New(n.members...))) ||
			len(validation.IsDNS1123Subdomain(n.Name)) > 0 {
			p.Report(fault.Fatal, "Rename that policy, or demote without -C.", "%s is needed for the other members, but its name is taken or too long", n.PolicyID)
		}
		if placement := n.source.Spec.Placement; placement.ReplicaSchedulingType() == policyv1alpha1.ReplicaSchedulingTypeDivided ||
			len(placement.SpreadConstraints)+len(placement.ClusterAffinities) > 0 {
			p.Report(fault.Warning, "", "%s lets Karmada choose, so it may start on other members what it no longer runs on %s",
				objects.IDOf(n.source), fault.Listed(n.members))
		}
	}
}

// coversPolicy reports whether a narrowing is right for all that its policy selects, so that the policy itself can be edited.
func (p *Plan) coversPolicy(n *narrowing) bool {
	staysAsItIs := func(i *item) bool { return i == nil || i.narrowed != n && !i.removed }
	return objects.IsPromotion(n.source) && !slices.ContainsFunc(p.claimedBy(n.source), staysAsItIs) &&
		!slices.ContainsFunc(n.source.Spec.ResourceSelectors, func(selector policyv1alpha1.ResourceSelector) bool {
			if selector.Name == "" {
				return !p.selection.IsWhole(objects.SelectedRef(n.source, selector).Namespace)
			}
			return staysAsItIs(p.itemOf(n.source, selector))
		})
}

// narrowForLaterObjects covers the policies of a whole namespace that have no object to narrow yet.
func (p *Plan) narrowForLaterObjects() {
	for _, policy := range p.Related.Policies {
		kept, isReduced := p.reduced[objects.IDOf(policy)]
		n := &narrowing{source: policy, members: slices.Sorted(slices.Values(p.selection.Members))}
		selectsLater := slices.ContainsFunc(policy.Spec.ResourceSelectors, func(selector policyv1alpha1.ResourceSelector) bool { return selector.Name == "" })
		if selectsLater && (!isReduced || len(kept) > 0) && p.coversPolicy(n) && p.allowsAny(policy.Spec.Placement, sets.New(n.members...)) {
			p.narrowings = append(p.narrowings, n)
		}
	}
}

func (p *Plan) allowsAny(placement policyv1alpha1.Placement, members sets.Set[string]) bool {
	return slices.ContainsFunc(sets.List(members), func(name string) bool { return objects.Allows(placement, p.Member(name).Record) })
}

// without returns a placement that allows the same members as the given one, apart from some.
func without(placement policyv1alpha1.Placement, members []string) *policyv1alpha1.Placement {
	narrowed := placement.DeepCopy()
	for _, affinity := range objects.AffinitiesOf(narrowed) {
		// An empty list of names would mean all members.
		if kept := slices.DeleteFunc(slices.Clone(affinity.ClusterNames), sets.New(members...).Has); len(kept) > 0 {
			affinity.ClusterNames = kept
		} else {
			affinity.ExcludeClusters = sets.List(sets.New(affinity.ExcludeClusters...).Insert(members...))
		}
	}
	return narrowed
}

// NarrowPolicies comes while the objects are hidden, so that no policy acts on them before their Works are gone.
func (d *Demotion) NarrowPolicies(ctx context.Context, progress *engine.Progress) error {
	if len(d.narrowings) == 0 {
		return engine.Skip("no object stays for other members")
	}
	return kube.ParallelWithCount(ctx, progress, d.narrowings, func(ctx context.Context, n *narrowing) (err error) {
		client, placement := objects.PropagationPolicies.In(d.Karmada.Dynamic, n.Namespace), without(n.source.Spec.Placement, n.members)
		var written *unstructured.Unstructured
		switch existing := d.Related.Policy(n.PolicyID); {
		case n.inPlace():
			written, err = client.Patch(ctx, n.Name, types.MergePatchType, kube.Patch(kube.Metadata{}, objects.PolicyPatch{Placement: placement}), objects.PatchOptions)
		case existing != nil:
			patch := objects.PolicyPatch{ResourceSelectors: graph.WithSelectors(existing.Spec.ResourceSelectors, n.items)}
			written, err = client.Patch(ctx, n.Name, types.MergePatchType, kube.Patch(kube.Metadata{}, patch), objects.PatchOptions)
		default:
			if written, err = kube.Manifest(n.copyOfSource(placement)); err == nil {
				written, err = client.Create(ctx, written, metav1.CreateOptions{FieldManager: kube.FieldManager})
			}
		}
		if err != nil {
			return fmt.Errorf("cannot write %s: %w", n.PolicyID, err)
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		d.narrowed[n] = written
		return nil
	})
}

func (n *narrowing) copyOfSource(placement *policyv1alpha1.Placement) *policyv1alpha1.PropagationPolicy {
	spec := n.source.Spec.DeepCopy()
	spec.ResourceSelectors, spec.Placement = graph.WithSelectors(nil, n.items), *placement
	spec.Priority = new(min(n.source.ExplicitPriority(), math.MaxInt32-1) + 1)
	spec.ActivationPreference = "" // a lazy policy would leave the bindings preserving
	return &policyv1alpha1.PropagationPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: policyv1alpha1.GroupVersion.String(), Kind: n.Kind()},
		ObjectMeta: metav1.ObjectMeta{Namespace: n.Namespace, Name: n.Name, Annotations: map[string]string{objects.PromotionAnnotation: "copy of " + n.source.Name}},
		Spec:       *spec,
	}
}

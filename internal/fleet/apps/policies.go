package apps

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/report"
)

// selectorsOf returns the policies that select an object, with the one that Karmada would choose first.
func (f *fleet) selectorsOf(s *subject) []*policyv1alpha1.PropagationPolicy {
	object := s.selectable()
	var matching []*policyv1alpha1.PropagationPolicy
	for _, policy := range inReach(f.policies, s.Namespace) {
		if policy.DeletionTimestamp == nil && util.ResourceMatchSelectors(object, policy.Spec.ResourceSelectors...) {
			matching = append(matching, policy)
		}
	}
	slices.SortFunc(matching, func(a, b *policyv1alpha1.PropagationPolicy) int {
		order, _ := comparePolicies(a, b, object)
		return order
	})
	return matching
}

// comparePolicies is negative if a wins, and says in what the loser is behind.
func comparePolicies(a, b *policyv1alpha1.PropagationPolicy, object *unstructured.Unstructured) (int, string) {
	exactness := func(policy *policyv1alpha1.PropagationPolicy) util.ImplicitPriority {
		return util.ResourceMatchSelectorsPriority(object, policy.Spec.ResourceSelectors...)
	}
	switch {
	case a.Namespace != b.Namespace:
		return strings.Compare(b.Namespace, a.Namespace), "a PropagationPolicy comes before a ClusterPropagationPolicy"
	case a.ExplicitPriority() != b.ExplicitPriority():
		return cmp.Compare(b.ExplicitPriority(), a.ExplicitPriority()), "its priority is lower"
	case exactness(a) != exactness(b):
		return cmp.Compare(exactness(b), exactness(a)), "its selector is less exact"
	}
	return strings.Compare(a.Name, b.Name), "its name comes later in the alphabet"
}

// claimant is nil if no policy has claimed the object, or the user may not read that one.
func (f *fleet) claimant(s *subject) *policyv1alpha1.PropagationPolicy {
	if s.binding != nil {
		id := objects.ClaimOf(s.binding)
		for _, policy := range f.policies[id.Namespace] {
			if policy.Name == id.Name {
				return policy
			}
		}
	}
	return nil
}

// isLazy reports whether Karmada holds back its own changes to the template, which also count in its generation.
func (f *fleet) isLazy(s *subject) bool {
	policy := f.claimant(s)
	return policy != nil && policy.Spec.ActivationPreference == policyv1alpha1.LazyActivation
}

// unclaimed explains a template that no policy acts on.
func (f *fleet) unclaimed(s *subject) report.Verdict {
	switch by := s.template.GetLabels()[karmadaapi.HiddenLabel]; {
	case s.template.GetDeletionTimestamp() != nil:
		return report.Progressing.Because("", "it is being deleted")
	case by == karmadaapi.HiddenByPromotion:
		return report.Problem.Because(report.NoPolicy, "its promotion has not finished").WithFix("If none is under way, run that promote again, or cancel it with demote.")
	case by == karmadaapi.HiddenByDemotion:
		return report.Problem.Because(report.NoPolicy, "its demotion has not finished").WithFix("If none is under way, run that demote again.")
	case by != "":
		return report.OK.Because("", "it is left to %s, and no policy acts on it", by)
	}
	matching := f.selectorsOf(s)
	if len(matching) == 0 {
		return f.unselected(s)
	}
	policy, id := matching[0], objects.IDOf(matching[0])
	if policy.Spec.ActivationPreference == policyv1alpha1.LazyActivation {
		return report.Problem.Because(report.Suspended, "%s is lazy, and waits for the template's next change", id).
			WithFix(f.editHint("Change the template, or remove activationPreference from the policy", id.Kind(), id.Namespace, id.Name))
	}
	for _, name := range policy.Spec.DependentOverrides {
		isNamed := func(override *policyv1alpha1.OverridePolicy) bool { return override.Name == name }
		if f.seesOverrides && s.idle >= settleTime && !slices.ContainsFunc(inReach(f.overrides, s.Namespace), isNamed) {
			return report.Problem.Because(report.Suspended, "%s waits for the override policy %s", id, name).
				WithFix(f.editHint("Create that, or take it out of the policy's dependentOverrides", id.Kind(), id.Namespace, id.Name))
		}
	}
	return f.waiting(s, id.String()+" to claim it", "karmada-controller-manager")
}

// unselected looks for a policy that was meant for the object.
func (f *fleet) unselected(s *subject) report.Verdict {
	verdict := report.Problem.Because(report.NoPolicy, "no policy selects it, so it is on no member")
	if len(s.Copies) > 0 {
		verdict.Cause = "no policy selects it any more, so its copies get no changes"
	}
	for _, policy := range inReach(f.policies, s.Namespace) {
		for _, selector := range policy.Spec.ResourceSelectors {
			if mistake := f.nearMiss(selector, s); mistake != "" {
				id := objects.IDOf(policy)
				return verdict.WithFix(f.editHint(fmt.Sprintf("%s %s. If that is meant for it, correct the selector", id, mistake), id.Kind(), id.Namespace, id.Name))
			}
		}
	}
	kind := objects.PolicyID{Namespace: s.Namespace}.Kind()
	return verdict.WithFix(fmt.Sprintf("Create a %s whose resourceSelectors have {apiVersion: %s, kind: %s, name: %s}.", kind, s.APIVersion, s.Kind, s.Name))
}

// nearMiss describes a selector that differs from an object in one way. It is empty for any other.
func (f *fleet) nearMiss(selector policyv1alpha1.ResourceSelector, s *subject) string {
	switch {
	case !strings.EqualFold(selector.Kind, s.Kind) || selector.Namespace != "" && selector.Namespace != s.Namespace:
	case selector.Name == s.Name || selector.Name == "" && selector.LabelSelector == nil:
		return fmt.Sprintf("selects %s %s, not %s %s", selector.APIVersion, selector.Kind, s.APIVersion, s.Kind)
	case selector.Name == "":
		return "selects by the labels " + metav1.FormatLabelSelector(selector.LabelSelector) + ", which the template's own metadata lacks"
	case f.byRef[objects.Ref{GroupKind: s.ref.GroupKind, Namespace: s.Namespace, Name: selector.Name}] == nil && nearest(selector.Name, []string{s.Name}) != "":
		return fmt.Sprintf("selects the name %q", selector.Name)
	}
	return ""
}

// placedOn lists the names of members in a placement.
func placedOn(placement policyv1alpha1.Placement) (names []string) {
	affinities := objects.AffinitiesOf(&placement)
	if strategy := placement.ReplicaScheduling; strategy != nil && strategy.WeightPreference != nil {
		for _, weight := range strategy.WeightPreference.StaticWeightList {
			affinities = append(affinities, &weight.TargetCluster)
		}
	}
	return namesIn(affinities)
}

func namesIn(affinities []*policyv1alpha1.ClusterAffinity) (names []string) {
	for _, affinity := range affinities {
		if affinity != nil {
			names = slices.Concat(names, affinity.ClusterNames, affinity.ExcludeClusters)
		}
	}
	return names
}

// unknownMembers is the end of a sentence about a policy with these names. It is empty if all exist.
func (f *fleet) unknownMembers(names []string) string {
	var unknown []string
	for _, name := range names {
		if _, exists := f.members[name]; !exists && !slices.Contains(unknown, name) {
			unknown = append(unknown, name)
		}
	}
	switch len(unknown) {
	case 0:
		return ""
	case 1:
		others := slices.DeleteFunc(slices.Clone(f.memberNames), func(name string) bool { return slices.Contains(names, name) })
		return fmt.Sprintf("names the member %q, which does not exist%s", unknown[0], nearest(unknown[0], others))
	}
	return fmt.Sprintf("names the members %s, which do not exist%s", fault.FirstFew(unknown), nearest(unknown[0], f.memberNames))
}

package apps

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/report"
)

// anyPolicy is what the checks need of a propagation or an override policy.
type anyPolicy struct {
	metav1.Object
	kind      string
	selectors []policyv1alpha1.ResourceSelector
	members   []string
	// inUse is set if it has claimed an object.
	inUse bool
}

func (f *fleet) allPolicies() (all []anyPolicy) {
	claiming := sets.New[objects.PolicyID]()
	for _, s := range f.byRef {
		if s.binding != nil {
			claiming.Insert(objects.ClaimOf(s.binding))
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(f.policies)) {
		for _, policy := range f.policies[namespace] {
			id := objects.IDOf(policy)
			all = append(all, anyPolicy{policy, id.Kind(), policy.Spec.ResourceSelectors, placedOn(policy.Spec.Placement), claiming.Has(id)})
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(f.overrides)) {
		for _, policy := range f.overrides[namespace] {
			all = append(all, anyPolicy{policy, overrideKind(namespace), policy.Spec.ResourceSelectors, overriddenOn(policy), false})
		}
	}
	return all
}

// checkPolicies finds those that select nothing, and those that name a member that does not exist. Karmada reports neither.
func (r *reader) checkPolicies(ctx context.Context, f *fleet) (findings []report.AppFinding) {
	if len(r.scope.Members) > 0 {
		return nil
	}
	policies := slices.DeleteFunc(f.allPolicies(), func(p anyPolicy) bool {
		isSeen := func(selector policyv1alpha1.ResourceSelector) bool { return r.sees(selector.Namespace) }
		concernsUser := p.inUse || r.sees(p.GetNamespace()) || slices.ContainsFunc(p.selectors, isSeen)
		return p.GetDeletionTimestamp() != nil || !concernsUser
	})
	var idle sync.Map
	r.selecting.nextRound()
	_ = kube.Parallel(ctx, slices.DeleteFunc(slices.Clone(policies), f.isKnownToSelect), func(ctx context.Context, p anyPolicy) error {
		idle.Store(p.GetUID(), !r.selecting.get(p.GetUID(), p.GetResourceVersion(), func() (bool, time.Duration) {
			if r.selectsAnything(ctx, p) {
				return true, rescanAfter
			}
			return false, recheckAfter
		}))
		return nil
	})
	for _, p := range policies {
		add := func(verdict report.Verdict, advice string) {
			object := report.Object{APIVersion: policyv1alpha1.GroupVersion.String(), Kind: p.kind, Namespace: p.GetNamespace(), Name: p.GetName()}
			findings = append(findings, report.AppFinding{Object: object, Verdict: verdict.WithFix(f.editHint(advice, p.kind, object.Namespace, object.Name))})
		}
		if unknown := f.unknownMembers(p.members); unknown != "" {
			add(report.Problem.Because(report.UnknownMember, "it %s", unknown), "Correct the name, or remove it")
		}
		if isIdle, _ := idle.Load(p.GetUID()); isIdle == true {
			add(report.Problem.Because(report.SelectsNothing, "it selects nothing: %s", r.whyNothing(f, p)), "Correct its resourceSelectors, or delete it")
		}
	}
	return findings
}

// isKnownToSelect spares the request for nearly every policy.
func (f *fleet) isKnownToSelect(p anyPolicy) bool {
	waitsForLaterObjects := objects.IsPromotion(p) && slices.ContainsFunc(p.selectors, func(selector policyv1alpha1.ResourceSelector) bool { return selector.Name == "" })
	return p.inUse || waitsForLaterObjects || len(p.selectors) == 0 || slices.ContainsFunc(p.selectors, func(selector policyv1alpha1.ResourceSelector) bool {
		named := f.byRef[objects.SelectedRef(p, selector)]
		return named != nil && named.APIVersion == selector.APIVersion
	})
}

// selectsAnything asks the API server. What cannot be read counts as selected.
func (r *reader) selectsAnything(ctx context.Context, p anyPolicy) bool {
	return slices.ContainsFunc(p.selectors, func(selector policyv1alpha1.ResourceSelector) bool {
		ref, options := objects.SelectedRef(p, selector), metav1.ListOptions{Limit: 1}
		mapping, err := r.karmada.Mapping(ref.GroupKind, selector.APIVersion)
		if mapping == nil {
			return err != nil
		}
		if ref.Name != "" {
			options.FieldSelector = fields.OneTermEqualSelector("metadata.name", ref.Name).String()
		} else if selector.LabelSelector != nil {
			options.LabelSelector = strings.TrimPrefix(metav1.FormatLabelSelector(selector.LabelSelector), "<none>")
		}
		found, err := r.metadata.Resource(mapping.Resource).Namespace(ref.Namespace).List(ctx, options)
		return err != nil && !apierrors.IsNotFound(err) || err == nil && (len(found.Items) > 0 || found.Continue != "")
	})
}

// whyNothing describes the first selector.
func (r *reader) whyNothing(f *fleet, p anyPolicy) string {
	selector := p.selectors[0]
	ref := objects.SelectedRef(p, selector)
	if mapping, _ := r.karmada.Mapping(ref.GroupKind, selector.APIVersion); mapping == nil {
		return fmt.Sprintf("Karmada has no kind %s in %s", selector.Kind, selector.APIVersion)
	}
	switch {
	case ref.Name != "":
		var names []string
		for other := range f.byRef {
			if other.GroupKind == ref.GroupKind && (ref.Namespace == "" || other.Namespace == ref.Namespace) {
				names = append(names, other.Name)
			}
		}
		slices.Sort(names)
		return fmt.Sprintf("no %s is named %q%s", ref.Kind, ref.Name, nearest(ref.Name, names))
	case selector.LabelSelector != nil:
		return fmt.Sprintf("no %s has the labels %s", ref.Kind, metav1.FormatLabelSelector(selector.LabelSelector))
	}
	return strings.TrimSuffix(fmt.Sprintf("there is no %s in %s", ref.Kind, ref.Namespace), " in ")
}

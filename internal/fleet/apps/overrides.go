package apps

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	"github.com/karmada-io/karmada/pkg/events"
	"github.com/karmada-io/karmada/pkg/util"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/cache"

	"github.com/karmada-install/karmada-install/internal/controlplane/diagnose"
	"github.com/karmada-install/karmada-install/internal/report"
)

func overrideKind(namespace string) string {
	if namespace == "" {
		return policyv1alpha1.ResourceKindClusterOverridePolicy
	}
	return policyv1alpha1.ResourceKindOverridePolicy
}

func overrideName(id cache.ObjectName) string { return overrideKind(id.Namespace) + " " + id.String() }

// rulesOf also covers the older form of a policy, which has one rule in its spec.
func rulesOf(policy *policyv1alpha1.OverridePolicy) []policyv1alpha1.RuleWithCluster {
	if len(policy.Spec.OverrideRules) > 0 {
		return policy.Spec.OverrideRules
	}
	return []policyv1alpha1.RuleWithCluster{{TargetCluster: policy.Spec.TargetCluster, Overriders: policy.Spec.Overriders}} //nolint:staticcheck // Karmada still applies it
}

func overriddenOn(policy *policyv1alpha1.OverridePolicy) []string {
	var targets []*policyv1alpha1.ClusterAffinity
	for _, rule := range rulesOf(policy) {
		targets = append(targets, rule.TargetCluster)
	}
	return namesIn(targets)
}

// overridesOf returns the policies that select an object, with the cluster-scoped ones first, as Karmada applies them.
func (f *fleet) overridesOf(s *subject) (matching []*policyv1alpha1.OverridePolicy) {
	object := s.selectable()
	for _, policy := range inReach(f.overrides, s.Namespace) {
		if selectors := policy.Spec.ResourceSelectors; len(selectors) == 0 || util.ResourceMatchSelectors(object, selectors...) {
			matching = append(matching, policy)
		}
	}
	slices.SortStableFunc(matching, func(a, b *policyv1alpha1.OverridePolicy) int { return strings.Compare(a.Namespace, b.Namespace) })
	return matching
}

// overriddenReplicas finds the count that an override sets in place of the scheduler's.
func (f *fleet) overriddenReplicas(s *subject, name string) (count int32, found bool) {
	m, exists := f.members[name]
	for _, policy := range f.overridesOf(s) {
		for _, rule := range rulesOf(policy) {
			for _, change := range rule.Overriders.Plaintext {
				if exists && change.Path == "/spec/replicas" && (rule.TargetCluster == nil || util.ClusterMatches(m.record, *rule.TargetCluster)) {
					found = json.Unmarshal(change.Value.Raw, &count) == nil
				}
			}
		}
	}
	return count, found
}

// applyOverrides tries them on a copy of the template. It returns those that were applied, and the verdict on one that failed.
func (f *fleet) applyOverrides(template *unstructured.Unstructured, m member) (applied []cache.ObjectName, failed cache.ObjectName, verdict report.Verdict) {
	tried, err := f.overrider.Apply(template.DeepCopy(), m.record)
	if err == nil || len(tried) == 0 {
		return tried, failed, fine
	}
	failed = tried[len(tried)-1]
	return tried[:len(tried)-1], failed, report.Problem.Because(report.OverrideFailed, "%s fails: %s", overrideName(failed), diagnose.Shorten(err.Error())).
		WithFix(f.editHint("Until it is corrected, the member gets no change to this object", overrideKind(failed.Namespace), failed.Namespace, failed.Name))
}

// checkOverrides finds out whether Karmada fails to make a member's Work. The binding does not show that: the Work is absent, or old and still healthy.
func (r *reader) checkOverrides(ctx context.Context, f *fleet, s *subject, c report.Copy) report.Verdict {
	template, err := r.karmada.Find(ctx, s.ref, s.APIVersion)
	if template != nil {
		if _, _, verdict := f.applyOverrides(template, f.members[c.Member]); verdict.State != report.OK {
			return verdict
		}
	}
	triedAll := err == nil && f.seesOverrides
	if f.syncFailures[s.ref] == nil || triedAll && c.Reason != report.WaitingForKarmada {
		return fine
	}
	return r.lastSync(ctx, s, c.Member)
}

// lastSync goes by the template's events.
func (r *reader) lastSync(ctx context.Context, s *subject, member string) report.Verdict {
	last, policy := fine, ""
	for _, event := range eventsOf(ctx, r.plane.API, s.Namespace, s.binding.Spec.Resource.UID) {
		switch event.Reason {
		case events.EventReasonApplyOverridePolicyFailed:
			policy = event.Message
		case events.EventReasonSyncWorkSucceed:
			last = fine
		case events.EventReasonSyncWorkFailed:
			last = report.Problem.Because(report.OverrideFailed, "Karmada cannot make its Work: %s", diagnose.Shorten(event.Message))
		}
	}
	if last.State == report.OK || policy != "" && !strings.Contains(policy, "cluster("+member+")") {
		return fine
	}
	return last.WithFix(strings.TrimSpace("Check the override policies that select it, the cluster-scoped ones too. " + policy))
}

package apps

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/scheduler/framework"
	"github.com/karmada-io/karmada/pkg/scheduler/framework/plugins/apienablement"
	"github.com/karmada-io/karmada/pkg/scheduler/framework/plugins/clusteraffinity"
	"github.com/karmada-io/karmada/pkg/scheduler/framework/plugins/clustereviction"
	"github.com/karmada-io/karmada/pkg/scheduler/framework/plugins/spreadconstraint"
	"github.com/karmada-io/karmada/pkg/scheduler/framework/plugins/tainttoleration"
	"github.com/karmada-io/karmada/pkg/util"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane/diagnose"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/report"
)

// scheduling says whether an object has the members that its policy asks for.
func (f *fleet) scheduling(s *subject) report.Verdict {
	b := s.binding
	scheduled := meta.FindStatusCondition(b.Status.Conditions, workv1alpha2.Scheduled)
	switch {
	case b.Spec.Placement == nil: // it was a dependency, and is about to be deleted
		return fine
	case b.Spec.SchedulingSuspended():
		return report.Problem.Because(report.Suspended, "its scheduling is suspended").
			WithFix("Whatever has set spec.suspension.scheduling in its binding, such as a queue, must release it.")
	case scheduled != nil && scheduled.Status == metav1.ConditionFalse:
		return f.notScheduled(s, scheduled)
	case scheduled == nil || b.Status.SchedulerObservedGeneration < b.Generation:
		return f.waiting(s, "the scheduler", cmp.Or(strings.TrimSuffix(b.Spec.SchedulerName, corev1.DefaultSchedulerName), "karmada-scheduler"))
	case len(b.Spec.Clusters) == 0 && b.Spec.Replicas == 0:
		return report.OK.Because("", "it is scaled to zero")
	}
	for _, name := range promisedMembers(b) {
		if m, exists := f.members[name]; exists && m.Ready && !m.Drained && !b.Spec.TargetContains(name) {
			if rejected := f.filter(s, m); rejected.Reason == report.Tainted || rejected.Reason == report.MissingAPI {
				return report.Problem.Because(rejected.Reason, "%s is named, but %s", name, rejected.Cause).WithFix(rejected.Fix)
			}
		}
	}
	return fine
}

// promisedMembers are those on which a policy asks for a whole copy by name. The scheduler is content if one of them fits.
func promisedMembers(b *workv1alpha2.ResourceBinding) []string {
	placement := b.Spec.Placement
	isDivided := b.Spec.IsWorkload() && placement.ReplicaSchedulingType() == policyv1alpha1.ReplicaSchedulingTypeDivided
	if placement.ClusterAffinity == nil || len(placement.SpreadConstraints) > 0 || isDivided {
		return nil
	}
	return placement.ClusterAffinity.ClusterNames
}

func (f *fleet) notScheduled(s *subject, scheduled *metav1.Condition) report.Verdict {
	message := diagnose.Shorten(afterLast(scheduled.Message, ": "))
	switch {
	case scheduled.Reason == workv1alpha2.BindingReasonNoClusterFit:
		return f.noMemberFits(s, diagnose.Shorten(scheduled.Message))
	case scheduled.Reason == workv1alpha2.BindingReasonUnschedulable || strings.Contains(message, "no enough resource"):
		return report.Problem.Because(report.TooFewResources, "the members have no room for its %s", fault.Counted(int(s.binding.Spec.Replicas), "replica")).
			WithFix("Lower its replicas or their requests, add nodes, or let its policy use more members.")
	case strings.Contains(strings.ToLower(message), "spreadconstraint"):
		return report.Problem.Because(report.SpreadConstraint, "too few members fit its spread constraints, which ask for %s", minGroups(s.binding.Spec.Placement)).
			WithFix(f.policyHint("Add members, or lower minGroups in the policy", s))
	}
	return report.Problem.Because(report.NotScheduled, "it cannot be scheduled: %s", diagnose.Shorten(scheduled.Message)).
		WithFix(f.policyHint("Check the policy's placement, and any FederatedResourceQuota", s))
}

func minGroups(placement *policyv1alpha1.Placement) string {
	var groups []string
	for _, constraint := range placement.SpreadConstraints {
		groups = append(groups, fault.Counted(constraint.MinGroups, cmp.Or(string(constraint.SpreadByField), constraint.SpreadByLabel)))
	}
	return "at least " + fault.Listed(groups)
}

// noMemberFits names the members, which Karmada's message only counts. Those that the policy allows say most about the mistake.
func (f *fleet) noMemberFits(s *subject, karmadaSays string) report.Verdict {
	if len(f.members) == 0 {
		return report.Problem.Because(report.NoMemberFits, "no cluster has joined").
			WithFix(fault.CommandHint("Add one", f.commands.Installer("join", "NAME", "--cluster-kubeconfig", "FILE")))
	}
	var first report.Verdict
	var alike []string
	allowed := 0
	for _, name := range f.memberNames {
		rejected := f.filter(s, f.members[name])
		if rejected.Reason != report.NotAllowed {
			allowed++
		}
		if rejected.Reason != report.NotAllowed && rejected.Reason != "" && (alike == nil || rejected.Cause == first.Cause) {
			first, alike = rejected, append(alike, name)
		}
	}
	switch unknown := f.unknownMembers(placedOn(*s.binding.Spec.Placement)); {
	case len(alike) > 0:
		return report.Problem.Because(first.Reason, "no member fits; %s: %s", fault.FirstFew(alike), first.Cause).WithFix(first.Fix)
	case allowed > 0:
		return report.Problem.Because(report.NoMemberFits, "no member fits: %s", karmadaSays).WithFix(f.policyHint("Check the policy's placement", s))
	case unknown != "":
		return report.Problem.Because(report.UnknownMember, "its policy %s", unknown).WithFix(f.policyHint("Correct the name", s))
	}
	return report.Problem.Because(report.NoMemberFits, "the cluster affinity of its policy matches no member").
		WithFix(f.policyHint("Label a member to match, or change the policy's placement", s))
}

// filters are the scheduler's own, in the order in which their reasons help most.
var filters = []struct {
	framework.FilterPlugin
	reason report.Reason
}{
	{&clusteraffinity.ClusterAffinity{}, report.NotAllowed},
	{&clustereviction.ClusterEviction{}, report.Evicted},
	{&tainttoleration.TaintToleration{}, report.Tainted},
	{&apienablement.APIEnablement{}, report.MissingAPI},
	{&spreadconstraint.SpreadConstraint{}, report.SpreadConstraint},
}

// filter asks the scheduler's filters about a member, because Karmada does not store their answers. It has no reason if they all pass.
func (f *fleet) filter(s *subject, m member) report.Verdict {
	spec := s.binding.Spec
	spec.Clusters = nil // some filters pass any member that is chosen already
	for _, filter := range filters {
		result := filter.Filter(context.Background(), &spec, &s.binding.Status, m.record)
		if result.IsSuccess() {
			continue
		}
		said := strings.TrimPrefix(strings.Join(result.Reasons(), "; "), "cluster(s) ")
		switch reason := filter.reason; reason {
		case report.NotAllowed:
			return report.Unused.Because(reason, "%s", whyNotAllowed(s.binding, m.record))
		case report.Tainted:
			if !m.Ready {
				return report.Unused.Because(report.Tainted, "it is not ready").WithFix(f.down(m).Fix)
			}
			if m.Drained {
				return report.Unused.Because(reason, "it is drained").WithFix(fault.CommandHint("To open it again", f.commands.Installer("uncordon", m.Name)))
			}
			return report.Unused.Because(reason, "it has the taint %s, which the policy does not tolerate", strings.Trim(afterLast(said, " "), "{}")).
				WithFix(f.policyHint("Remove the taint from the member, or add it to the policy's clusterTolerations", s))
		case report.MissingAPI:
			return report.Unused.Because(reason, "it does not serve %s %s", s.APIVersion, s.Kind).
				WithFix("Install that API on the member. For a custom resource, have a ClusterPropagationPolicy send its CRD there.")
		case report.SpreadConstraint:
			field := strings.TrimSuffix(strings.TrimPrefix(said, "did not have "), " property")
			return report.Unused.Because(reason, "it has no %s, by which the policy spreads", field).
				WithFix(f.editHint("Set spec."+field+" in each member's Cluster", "cluster", "", m.Name))
		default:
			return report.Unused.Because(reason, "the object is being moved away from it")
		}
	}
	return report.Verdict{State: report.Unused}
}

// whyNotAllowed names the part of the affinity that a member fails.
func whyNotAllowed(b *workv1alpha2.ResourceBinding, record *clusterv1alpha1.Cluster) string {
	affinity := b.Spec.Placement.ClusterAffinity
	switch {
	case affinity == nil:
		return fmt.Sprintf("it is not in the group %q of the policy's clusterAffinities", b.Status.SchedulerObservedAffinityName)
	case slices.Contains(affinity.ExcludeClusters, record.Name):
		return "the policy excludes it"
	case !util.ClusterMatches(record, policyv1alpha1.ClusterAffinity{ClusterNames: affinity.ClusterNames}):
		return "it is not in the policy's clusterNames"
	case !util.ClusterMatches(record, policyv1alpha1.ClusterAffinity{LabelSelector: affinity.LabelSelector}):
		return "its labels do not match " + metav1.FormatLabelSelector(affinity.LabelSelector)
	}
	return "its provider, region or zone does not match the policy's fieldSelector"
}

// notChosen says why a member has no copy. Capacity and the number of groups are decided after the filters.
func (f *fleet) notChosen(s *subject, m member) report.Verdict {
	verdict, spec := f.filter(s, m), &s.binding.Spec
	switch {
	case verdict.Reason != "":
		verdict.Fix = ""
	case len(spec.Clusters) == 0:
		verdict.Cause = "it passes every filter"
	case len(spec.Placement.SpreadConstraints) > 0:
		verdict.Cause = "it fits, but the spread constraints are met without it"
	case spec.IsWorkload() && spec.Placement.ReplicaSchedulingType() == policyv1alpha1.ReplicaSchedulingTypeDivided:
		verdict.Cause = "it fits, but got none of the divided replicas"
	default:
		verdict.Cause = "it fits now, and the scheduler has not placed the object again"
	}
	return verdict
}

package apps

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util/names"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/controlplane/failover"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/report"
)

const (
	// rescanAfter is how often a member is searched although nothing has left it.
	rescanAfter = 10 * time.Minute
	// membersAtOnce is high, since a member with no route takes its whole timeout.
	membersAtOnce = 64
)

// scan is what the last search of one member has found.
type scan struct {
	due time.Time
	// expected are the workloads that belonged on the member at the last look. If one leaves, its copy may stay behind.
	expected sets.Set[objects.Ref]
	found    []report.AppFinding
}

// findLeftovers searches the members for workloads that Karmada has put there, and no longer looks after. It reports whether it has searched any.
func (r *reader) findLeftovers(ctx context.Context, f *fleet) (searched bool) {
	expected := map[string]sets.Set[objects.Ref]{}
	for _, name := range f.memberNames {
		expected[name] = sets.New[objects.Ref]()
	}
	for _, s := range f.subjects {
		for _, c := range s.Copies {
			if onMember := expected[c.Member]; s.isWorkload && onMember != nil {
				onMember.Insert(s.ref)
			}
		}
	}
	var group errgroup.Group
	group.SetLimit(membersAtOnce)
	for _, name := range f.memberNames {
		last := cmp.Or(r.scans[name], &scan{})
		isDue := time.Now().After(last.due) || !expected[name].IsSuperset(last.expected)
		r.scans[name], last.expected = last, expected[name]
		if m := f.members[name]; isDue && m.Ready && r.scope.covers(name) {
			searched = true
			group.Go(func() error {
				r.search(ctx, f, m, last)
				return nil
			})
		}
	}
	_ = group.Wait()
	return searched
}

func (r *reader) search(ctx context.Context, f *fleet, m member, into *scan) {
	into.found, into.due = nil, time.Now().Add(rescanAfter)
	for kind := range r.templates {
		resource, isNamespaced := r.namespacedResource(kind)
		for _, namespace := range r.namespaces {
			if !isNamespaced {
				continue
			}
			var unexpected []*metav1.PartialObjectMetadata
			err := r.onMember(ctx, m, func(ctx context.Context, cluster *kube.Cluster) error {
				return objects.IgnoreNotFound(cluster.EachMetadataIn(ctx, resource, namespace, "", func(live *metav1.PartialObjectMetadata) {
					if hasKarmadasMarks(live) && !into.expected.Has(objects.Ref{GroupKind: kind.GroupKind(), Namespace: live.Namespace, Name: live.Name}) {
						unexpected = append(unexpected, live)
					}
				}))
			})
			if err != nil {
				if !apierrors.IsForbidden(err) {
					into.due = time.Now().Add(stallTime)
				}
				return
			}
			for _, live := range unexpected {
				into.due = time.Now().Add(recheckAfter)
				object := report.Object{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Namespace: live.Namespace, Name: live.Name}
				if verdict := r.leftBehind(ctx, f, object, live, m.Name); verdict.State == report.Problem {
					verdict.Cause = m.Name + ": " + verdict.Cause
					into.found = append(into.found, report.AppFinding{Object: object, Member: m.Name, Verdict: verdict})
				}
			}
		}
	}
}

// hasKarmadasMarks leaves out an object with an owner, such as a ReplicaSet, which only copies them.
func hasKarmadasMarks(live metav1.Object) bool {
	return len(live.GetOwnerReferences()) == 0 && (objects.IsManaged(live) || objects.WasPreserved(live))
}

// leftBehind judges an object on a member to which no binding sends it.
func (r *reader) leftBehind(ctx context.Context, f *fleet, object report.Object, live metav1.Object, member string) report.Verdict {
	if !hasKarmadasMarks(live) {
		return report.Unused.Because("", "it has one of its own, which Karmada does not manage")
	}
	ref := objects.Ref{GroupKind: schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).GroupKind(), Namespace: object.Namespace, Name: object.Name}
	_, err := r.plane.Karmada.WorkV1alpha1().Works(names.GenerateExecutionSpaceName(member)).Get(ctx, ref.WorkName(), metav1.GetOptions{})
	if err == nil || live.GetDeletionTimestamp() != nil {
		return report.Progressing.Because("", "Karmada is still changing its copy there")
	}
	fix := fault.CommandHint("If it is not wanted, delete it on "+member+". To have Karmada manage it again", f.promoteCommand(object, member))
	if s := f.byRef[ref]; s != nil {
		fix = cmp.Or(f.placeHint(s, member), fix)
	}
	if objects.IsManaged(live) {
		return report.Problem.Because(report.Orphaned, "a copy is left there with no Work, so Karmada neither updates nor deletes it").WithFix(fix)
	}
	return report.Problem.Because(report.PreservedUnmanaged, "a copy was preserved there, and Karmada no longer manages it").WithFix(fix)
}

// leftovers are those of the last searches, without any that a binding has taken over since.
func (r *reader) leftovers(f *fleet) (all []report.AppFinding) {
	for _, name := range f.memberNames {
		if last := r.scans[name]; last != nil && f.members[name].Ready {
			for _, finding := range last.found {
				kind := schema.FromAPIVersionAndKind(finding.APIVersion, finding.Kind).GroupKind()
				if !last.expected.Has(objects.Ref{GroupKind: kind, Namespace: finding.Namespace, Name: finding.Name}) {
					all = append(all, finding)
				}
			}
		}
	}
	slices.SortStableFunc(all, func(a, b report.AppFinding) int { return strings.Compare(a.Object.String(), b.Object.String()) })
	return all
}

// placeHint is for the copy that a failover has left. It is empty unless karmada-install has made the workload's policy.
func (f *fleet) placeHint(s *subject, member string) string {
	policy := f.claimant(s)
	if policy == nil || !objects.IsPromotion(policy) || s.Namespace == "" || len(s.binding.Spec.Clusters) == 0 {
		return ""
	}
	placement := policy.Spec.Placement.DeepCopy()
	affinities, words := objects.AffinitiesOf(placement), []string{s.Argument(), "-n", s.Namespace}
	current := strings.Join(objects.CountsOf(s.binding.Spec.Clusters).Members(), ",")
	main, isMain := strings.Join(affinities[0].ClusterNames, ","), slices.Contains(affinities[0].ClusterNames, member)
	if !failover.IsOn(*placement) || !isMain && current != main {
		return fault.CommandHint("To stop it there", f.commands.Installer("place", slices.Concat(words, []string{"-C", current}, weightsFlag(placement, current))...))
	}
	words = append(words, "-C", main, "--failover")
	if len(affinities) > 1 {
		words = append(words, "--standby", strings.Join(affinities[1].ClusterNames, ","))
	}
	words = append(words, weightsFlag(placement, main)...)
	if !isMain {
		return fault.CommandHint("To stop it there", f.commands.Installer("place", words...))
	}
	return fault.CommandHint("To stop it, place the workload on "+current+" alone. To take it back", f.commands.Installer("place", words...))
}

// weightsFlag divides the replicas among some members as a placement does. It is empty for whole copies.
func weightsFlag(placement *policyv1alpha1.Placement, members string) []string {
	strategy := placement.ReplicaScheduling
	if strategy == nil || strategy.WeightPreference == nil {
		return nil
	}
	var weights []string
	for name := range strings.SplitSeq(members, ",") {
		weight := int64(1)
		for _, rule := range strategy.WeightPreference.StaticWeightList {
			if slices.Contains(rule.TargetCluster.ClusterNames, name) {
				weight = rule.Weight
			}
		}
		weights = append(weights, fmt.Sprintf("%s=%d", name, weight))
	}
	return []string{"--weights", strings.Join(weights, ",")}
}

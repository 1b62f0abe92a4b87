package apps

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/util"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/controlplane/diagnose"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/report"
)

const (
	// settleTime covers what a healthy start passes through, such as a pod that arrives just before its ConfigMap.
	settleTime = 10 * time.Second
	// stallTime is how long nothing may change before a wait needs attention.
	stallTime = time.Minute
)

var fine = report.Verdict{State: report.OK}

// judge gives an object its own verdict, and one for each copy.
func (f *fleet) judge(s *subject) {
	b := s.binding
	if b == nil {
		s.Verdict = f.unclaimed(s)
		return
	}
	if id := objects.ClaimOf(b); id.Name != "" {
		s.Policy = id.String()
	}
	targets := objects.TargetsOf(b)
	for _, task := range b.Spec.GracefulEvictionTasks {
		targets.Insert(task.FromCluster)
	}
	for _, name := range sets.List(targets) {
		s.Copies = append(s.Copies, f.copyOn(s, name))
	}
	switch {
	case b.DeletionTimestamp != nil:
		s.Verdict = report.Progressing.Because("", "it is being deleted")
	case s.Policy == "" && len(b.Spec.RequiredBy) > 0: // it follows another object, and is not scheduled
		s.Verdict = fine
	case s.Policy == "" && s.template != nil:
		s.Verdict = f.unclaimed(s)
	default:
		s.Verdict = f.scheduling(s)
	}
}

// conclude makes the worst verdict the object's. A member that is down gives way to any other trouble, since it has a finding of its own.
func (s *subject) conclude() {
	for _, c := range s.Copies {
		if order := c.State.Compare(s.State); order > 0 || order == 0 && s.Reason == report.MemberDown {
			s.Verdict, s.blamed = c.Verdict, c.Member
			s.Cause = strings.TrimSpace(c.Member+" "+c.Figure()) + ": " + c.Cause
		}
	}
}

// waiting is for a step that Karmada takes within seconds.
func (f *fleet) waiting(s *subject, what, component string) report.Verdict {
	if s.idle < stallTime {
		return report.Progressing.Because(report.WaitingForKarmada, "waiting for %s", what)
	}
	return report.Problem.Because(report.WaitingForKarmada, "still waiting for %s; nothing has changed since %s", what, f.clockTime(s.idle)).
		WithFix("Check that " + component + " runs, and read its log.")
}

// clockTime is the time that long ago. Unlike an age it stays the same, so that --watch has nothing new to print.
func (f *fleet) clockTime(ago time.Duration) string {
	if ago < 12*time.Hour {
		return f.now.Add(-ago).Local().Format("15:04")
	}
	return f.now.Add(-ago).Local().Format("2006-01-02 15:04")
}

func (f *fleet) down(m member) report.Verdict {
	since := ""
	if !m.Since.IsZero() {
		since = " since " + f.clockTime(f.now.Sub(m.Since))
	}
	fix := "Check that its API server runs, and that the control plane can reach it."
	if m.Mode == string(clusterv1alpha1.Pull) {
		fix = "Check that its API server and its karmada-agent run, and that the agent can reach Karmada."
	}
	return report.Unknown.Because(report.MemberDown, "not ready%s: %s", since, m.Cause).WithFix(fix)
}

// reportedStatus has the fields that Karmada copies from a member's workload, of whichever kind.
type reportedStatus struct {
	Replicas               int32  `json:"replicas"`
	ReadyReplicas          *int32 `json:"readyReplicas"`
	UpdatedReplicas        int32  `json:"updatedReplicas"`
	NumberReady            int32  `json:"numberReady"`
	DesiredNumberScheduled int32  `json:"desiredNumberScheduled"`
	TemplateGeneration     int64  `json:"resourceTemplateGeneration"`
	Conditions             []struct{ Type, Status, Message string }
}

func statusOn(b *workv1alpha2.ResourceBinding, member string) (item workv1alpha2.AggregatedStatusItem, reported reportedStatus) {
	if i := slices.IndexFunc(b.Status.AggregatedStatus, func(item workv1alpha2.AggregatedStatusItem) bool { return item.ClusterName == member }); i >= 0 {
		item = b.Status.AggregatedStatus[i]
	}
	if item.Status != nil {
		_ = json.Unmarshal(item.Status.Raw, &reported) // a kind may use these names for other things
	}
	return item, reported
}

// copyOn judges a copy by its binding alone. The template's status would not do: it adds up all members, the dead ones too.
func (f *fleet) copyOn(s *subject, name string) report.Copy {
	item, reported := statusOn(s.binding, name)
	c := report.Copy{Member: name}
	c.Ready, c.Assigned = f.replicasOn(s, item, reported, name)
	m, exists := f.members[name]
	switch {
	case !exists:
		c.Ready, c.Verdict = nil, f.waiting(s, "Karmada to notice that this member has left", "karmada-scheduler")
	case !m.Ready:
		c.Ready, c.Verdict = nil, f.down(m)
	default:
		if c.Verdict = f.delivery(s, name, item, reported); c.State == report.OK {
			c.Verdict = readiness(s, c, item, reported)
		}
	}
	return c
}

// delivery says whether the member has the current template.
func (f *fleet) delivery(s *subject, member string, item workv1alpha2.AggregatedStatusItem, reported reportedStatus) report.Verdict {
	spec := s.binding.Spec
	for _, task := range spec.GracefulEvictionTasks {
		if task.FromCluster == member {
			return report.Progressing.Because(report.Evicted, "it is being moved away (%s)", task.Reason)
		}
	}
	if isLeaving(s.binding, member) {
		return report.Progressing.Because(report.Evicted, "it stops once the new copies are ready")
	}
	if suspension := spec.Suspension; suspension != nil {
		if on := suspension.DispatchingOnClusters; ptr.Deref(suspension.Dispatching, false) || on != nil && slices.Contains(on.ClusterNames, member) {
			return report.Problem.Because(report.Suspended, "dispatching is suspended, so the member gets no changes").
				WithFix(f.policyHint("Remove spec.suspension from the policy", s))
		}
	}
	message := diagnose.Shorten(item.AppliedMessage)
	switch {
	case strings.Contains(message, "Karmada will not manage this resource"):
		return report.Problem.Because(report.Conflict, "the member already has a %s of that name, which Karmada does not manage", s.Kind).
			WithFix(fault.CommandHint("Delete or rename one of the two. Or compare them, and take the member's over", f.promoteCommand(s.Object, member)))
	case message != "" && s.idle >= settleTime && !objects.IsRetried(message):
		return report.Problem.Because(report.NotApplied, "the member refuses it: %s", failedManifests.ReplaceAllString(message, "")).
			WithFix("Correct the template or its overrides, or give the member what is missing.")
	case !item.Applied:
		return f.waiting(s, "Karmada to apply it", "karmada-controller-manager, or the member's agent,")
	case reported.TemplateGeneration > 0 && s.template != nil && reported.TemplateGeneration < s.template.GetGeneration() && !f.isLazy(s):
		return f.waiting(s, "Karmada to send the template's last change", "karmada-controller-manager, or the member's agent,")
	}
	return fine
}

// isLeaving reports whether a member has a copy only because a move retains it.
func isLeaving(b *workv1alpha2.ResourceBinding, member string) bool {
	return objects.UnfinishedMove(b) != nil && objects.Retained(b).Has(member) && !b.Spec.TargetContains(member)
}

var failedManifests = regexp.MustCompile(`^Failed to apply all manifests \(\d+/\d+\): `)

func afterLast(text, separator string) string {
	parts := strings.Split(text, separator)
	return parts[len(parts)-1]
}

// readiness needs the counts as well as Karmada's health, which is from before the last change for a moment.
func readiness(s *subject, c report.Copy, item workv1alpha2.AggregatedStatusItem, reported reportedStatus) report.Verdict {
	// Karmada calls a Deployment healthy once all its new pods exist, even if only the old ones are available.
	hasOldPods := s.ref.GroupKind == objects.DeploymentKind && reported.Replicas > reported.UpdatedReplicas
	isUnfinished := item.Health == workv1alpha2.ResourceUnhealthy || hasOldPods
	switch {
	case s.ref.GroupKind == objects.JobKind:
		for _, condition := range reported.Conditions {
			if condition.Status == string(metav1.ConditionTrue) && condition.Type == string(batchv1.JobFailed) {
				return report.Problem.Because(report.JobFailed, "the Job has failed: %s", diagnose.Shorten(condition.Message)).
					WithFix("Read its pods' logs on " + c.Member + ". Then delete the Job in Karmada, and create it again.")
			} else if condition.Status == string(metav1.ConditionTrue) && condition.Type == string(batchv1.JobComplete) {
				return report.OK.Because("", "complete")
			}
		}
		return report.Progressing.Because("", "the Job has not finished")
	case isUnfinished && c.Ready != nil && *c.Ready >= *c.Assigned:
		return report.Progressing.Because(report.NotReady, "a rollout is under way")
	case isUnfinished:
		return report.Progressing.Because(report.NotReady, "it is not ready yet")
	case c.Assigned != nil && (c.Ready == nil || *c.Ready != *c.Assigned):
		return report.Progressing.Because("", "it is being scaled")
	}
	return fine
}

// replicasOn returns nothing for a kind that has no replicas, or that does not say how many are ready.
func (f *fleet) replicasOn(s *subject, item workv1alpha2.AggregatedStatusItem, reported reportedStatus, member string) (ready, assigned *int32) {
	spec := &s.binding.Spec
	if s.ref.GroupKind == objects.DaemonSetKind && item.Status != nil {
		return &reported.NumberReady, &reported.DesiredNumberScheduled
	}
	// Kubernetes' own kinds leave out a count of zero.
	if !spec.IsWorkload() || s.ref.Group != appsv1.GroupName && reported.ReadyReplicas == nil {
		return nil, nil
	}
	count := spec.AssignedReplicasForCluster(member)
	if !spec.TargetContains(member) {
		count = objects.Retained(s.binding)[member]
	}
	for _, task := range spec.GracefulEvictionTasks {
		if task.FromCluster == member {
			count = ptr.Deref(task.Replicas, reported.Replicas)
		}
	}
	ready = cmp.Or(reported.ReadyReplicas, new(int32))
	if *ready != count {
		if s.template != nil && s.template.GetLabels()[util.RetainReplicasLabel] == util.RetainReplicasValue && item.Status != nil {
			count = reported.Replicas // the member scales it
		} else if overridden, found := f.overriddenReplicas(s, member); found {
			count = overridden
		} else if !f.seesOverrides && item.Health == workv1alpha2.ResourceHealthy && s.idle >= stallTime {
			count = reported.Replicas // only an override keeps it at another count for so long
		}
	}
	if !item.Applied && item.AppliedMessage != "" { // Karmada drops the status, though an older copy may run
		ready = nil
	}
	return ready, &count
}

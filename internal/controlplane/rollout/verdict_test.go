package rollout

import (
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func wantVerdict(t *testing.T, name string, v Verdict, want string) {
	t.Helper()
	got := v.Reason
	if v.Done {
		got = "done" + got
	}
	if v.Failed {
		got = "failed: " + got
	}
	if !strings.HasPrefix(got, want) || v.Ready > v.Desired || v.Done && v.Ready != v.Desired {
		t.Errorf("%s: got %+v, want %q", name, v, want)
	}
}

func TestJudgeDeployment(t *testing.T) {
	type status = appsv1.DeploymentStatus
	overdue := []appsv1.DeploymentCondition{{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionFalse, Reason: "ProgressDeadlineExceeded"}}
	for name, c := range map[string]struct {
		status status
		want   string
	}{
		"whole":                   {status{ObservedGeneration: 2, Replicas: 2, UpdatedReplicas: 2, AvailableReplicas: 2}, "done"},
		"older generation":        {status{ObservedGeneration: 1, Replicas: 2, UpdatedReplicas: 2, AvailableReplicas: 2}, unobserved},
		"only old pods":           {status{ObservedGeneration: 2, Replicas: 2, AvailableReplicas: 2}, "0 of 2 pods are up to date"},
		"an old pod remains":      {status{ObservedGeneration: 2, Replicas: 3, UpdatedReplicas: 2, AvailableReplicas: 3}, "old pods remain"},
		"one unavailable":         {status{ObservedGeneration: 2, Replicas: 2, UpdatedReplicas: 2, AvailableReplicas: 1}, "1 of 2 pods are available"},
		"deadline":                {status{ObservedGeneration: 2, Replicas: 2, UpdatedReplicas: 2, Conditions: overdue}, "failed: ProgressDeadlineExceeded"},
		"an older one's deadline": {status{ObservedGeneration: 1, Replicas: 2, UpdatedReplicas: 2, Conditions: overdue}, unobserved},
	} {
		d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Generation: 2}, Spec: appsv1.DeploymentSpec{Replicas: new(int32(2))}, Status: c.status}
		wantVerdict(t, name, judgeDeployment(d), c.want)
	}
}

func TestJudgeStatefulSet(t *testing.T) {
	type status = appsv1.StatefulSetStatus
	for want, change := range map[string]func(*status){
		"done":                       func(*status) {},
		unobserved:                   func(s *status) { s.ObservedGeneration = 1 },
		"3 of 3 pods are up to date": func(s *status) { s.CurrentRevision = "a" },
		"2 of 3 pods are up to date": func(s *status) { s.UpdatedReplicas = 2 },
		"2 of 3 pods are ready":      func(s *status) { s.ReadyReplicas = 2 },
		"old pods remain":            func(s *status) { s.Replicas = 4 },
	} {
		s := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Generation: 2}, Spec: appsv1.StatefulSetSpec{Replicas: new(int32(3))}}
		s.Status = status{ObservedGeneration: 2, Replicas: 3, ReadyReplicas: 3, UpdatedReplicas: 3, CurrentRevision: "b", UpdateRevision: "b"}
		change(&s.Status)
		wantVerdict(t, want, judgeStatefulSet(s), want)
	}
}

func jobCondition(kind batchv1.JobConditionType, reason string) []batchv1.JobCondition {
	return []batchv1.JobCondition{{Type: kind, Status: corev1.ConditionTrue, Reason: reason}}
}

func TestJudgeJob(t *testing.T) {
	for want, status := range map[string]batchv1.JobStatus{
		"waiting":                      {Failed: 1, Active: 1, Conditions: []batchv1.JobCondition{{Type: batchv1.JobFailed, Status: corev1.ConditionFalse}}},
		"done":                         {Failed: 1, Succeeded: 1, Conditions: jobCondition(batchv1.JobComplete, "")},
		"failed: BackoffLimitExceeded": {Failed: 3, Conditions: jobCondition(batchv1.JobFailed, "BackoffLimitExceeded")},
	} {
		wantVerdict(t, want, judgeJob(&batchv1.Job{Status: status}), want)
	}
}

func TestLeaseMustBeFreshAndHeldByACurrentPod(t *testing.T) {
	now := time.Now()
	lease := &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{
		HolderIdentity: new("scheduler-a_1234"), LeaseDurationSeconds: new(int32(15)), RenewTime: &metav1.MicroTime{Time: now},
	}}
	pods := func(name string) []*corev1.Pod {
		return []*corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: ready}}
	}
	if !heldBy(lease, pods("scheduler-a")) || heldBy(lease, pods("scheduler-b")) || heldBy(&coordinationv1.Lease{}, pods("scheduler-a")) {
		t.Error("the holder is misjudged")
	}
	if !fresh(lease, now.Add(14*time.Second)) || fresh(lease, now.Add(16*time.Second)) || fresh(&coordinationv1.Lease{}, now) {
		t.Error("freshness is misjudged")
	}
}

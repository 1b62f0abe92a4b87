package kind

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestStatusFromBeforeARestartIsNotTrusted(t *testing.T) {
	started := time.Date(2026, 1, 1, 12, 0, 0, 900_000_000, time.UTC)
	before, same := metav1.NewTime(started.Add(-time.Minute)), metav1.NewTime(started.Truncate(time.Second))
	for _, c := range []struct {
		heartbeat, podStarted metav1.Time
		want                  string
	}{
		{before, before, "has not reported"},
		{same, before, "is restarting its pods"},
		{same, same, ""},
	} {
		node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: c.heartbeat}}}}
		pod := &corev1.Pod{Status: corev1.PodStatus{
			Conditions:        []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
			ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: c.podStarted}}}},
		}}
		if _, got := whyNotReady(node, []*corev1.Pod{pod}, started); !strings.HasPrefix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

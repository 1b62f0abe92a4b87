package diagnose

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func wantFinding(t *testing.T, name string, got Finding, severity Severity, text string) {
	t.Helper()
	if got.Severity != severity || !strings.Contains(got.Cause+"\n"+got.Hint, text) || severity >= MayHeal && got.Hint == "" {
		t.Errorf("%s: got %+v, want severity %d with %q", name, got, severity, text)
	}
}

// events takes each as "Reason: message".
func events(lines ...string) (list []*corev1.Event) {
	for _, line := range lines {
		reason, message, _ := strings.Cut(line, ": ")
		list = append(list, &corev1.Event{Reason: reason, Message: message})
	}
	return list
}

func TestPod(t *testing.T) {
	type status = corev1.ContainerStatus
	waiting := func(reason string) status {
		return status{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}
	}
	crashed := func(restarts, code int32, reason string) status {
		s := waiting("CrashLoopBackOff")
		s.RestartCount, s.LastTerminationState.Terminated = restarts, &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason}
		return s
	}
	unready := corev1.PodCondition{Type: corev1.ContainersReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Unix(100, 0)}
	restarted := func(at int64) status {
		s := crashed(5, 137, "OOMKilled")
		s.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Unix(at, 0)}}
		return s
	}
	const failedPull = `Failed: Failed to pull image "i:v": rpc error: code = NotFound desc = failed to pull and unpack image "i:v": failed to resolve reference "i:v": `

	for name, c := range map[string]struct {
		status   status
		events   []*corev1.Event
		log      string
		severity Severity
		text     string
	}{
		"starting":         {waiting("ContainerCreating"), nil, "", Starting, "starting pod"},
		"pulling":          {waiting("ContainerCreating"), events("Pulling: "), "", Pulling, "is pulling i:v"},
		"pulling again":    {waiting("ImagePullBackOff"), events("Pulling: ", failedPull+"EOF", "Pulling: "), "", Pulling, "is pulling i:v"},
		"no such image":    {waiting("ImagePullBackOff"), events("Pulling: ", failedPull+"i:v: not found"), "", Fatal, "cannot pull i:v: not found\n"},
		"registry down":    {waiting("ErrImagePull"), events("Pulling: ", failedPull+"connection refused"), "", MayHeal, "cannot pull i:v: connection refused"},
		"sandbox":          {waiting("ContainerCreating"), events("FailedCreatePodSandBox: no IP left"), "", MayHeal, "no IP left"},
		"sandbox mended":   {waiting("ContainerCreating"), events("FailedCreatePodSandBox: no IP left", "Pulled: present"), "", Starting, "starting pod"},
		"volume":           {waiting("ContainerCreating"), events("FailedMount: no such Secret"), "", MayHeal, "no such Secret"},
		"bad flag":         {crashed(0, 1, "Error"), nil, "Error: unknown flag: --x", Fatal, "--karmada-kube-controller-manager-extra-args"},
		"first crash":      {crashed(0, 1, "Error"), nil, "panic: oops", MayHeal, "code 1: panic: oops"},
		"second crash":     {crashed(1, 1, "Error"), nil, "panic: oops", Fatal, "code 1: panic: oops"},
		"killed":           {crashed(3, 137, "Error"), nil, "", MayHeal, "it logged nothing"},
		"peer away":        {crashed(3, 1, "Error"), nil, "lookup etcd: i/o timeout\nError: context deadline exceeded", MayHeal, "before that: lookup etcd"},
		"out of memory":    {crashed(0, 137, "OOMKilled"), nil, "", Fatal, "OOMKilled"},
		"crashed long ago": {restarted(50), nil, "", Starting, "not ready yet"},
		"crashed just now": {restarted(100), nil, "", Fatal, "OOMKilled"},
	} {
		c.status.Name, c.status.Image = "kube-controller-manager", "i:v"
		pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: "node1"}, Status: corev1.PodStatus{Conditions: []corev1.PodCondition{unready}, ContainerStatuses: []status{c.status}}}
		wantFinding(t, name, Pod(Evidence{Pod: pod, Events: c.events, Log: c.log}), c.severity, c.text)
	}
}

func TestClaim(t *testing.T) {
	claim, warned := &corev1.PersistentVolumeClaim{}, events("ProvisioningFailed: old news", "ProvisioningFailed: disk full", "ExternalProvisioning: waiting")
	warned[0].Type, warned[1].Type = corev1.EventTypeWarning, corev1.EventTypeWarning
	wantFinding(t, "new", Claim(claim, nil), Starting, "not bound")
	wantFinding(t, "late", Claim(claim, events("WaitForFirstConsumer: ")), Starting, "not bound")
	wantFinding(t, "no volume", Claim(claim, events("FailedBinding: none")), MayHeal, "FailedBinding: none")
	wantFinding(t, "warned", Claim(claim, warned), MayHeal, "disk full")
}

func TestRefusal(t *testing.T) {
	const refused = `Error creating: pods "etcd-0" is forbidden: `
	wantFinding(t, "quota", Refusal(refused+"exceeded quota: q"), MayHeal, "refused: exceeded quota: q\nRaise")
	wantFinding(t, "Pod Security", Refusal(refused+`violates PodSecurity "baseline:latest"`), Fatal, "PVC")
	wantFinding(t, "priority", Refusal(refused+"insufficient quota to match these scopes: [{PriorityClass In [system-node-critical]}]"), MayHeal, "priority-class")
	wantFinding(t, "policy", Refusal(`admission webhook "quota.example.com" denied the request: no`), Fatal, "administrator")
	wantFinding(t, "webhook down", Refusal("failed calling webhook: connection refused"), MayHeal, "administrator")
}

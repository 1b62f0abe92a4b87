package diagnose

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

func wantFinding(t *testing.T, name string, got fault.Finding, severity fault.Severity, text string) {
	t.Helper()
	if got.Severity != severity || !strings.Contains(got.Cause+"\n"+got.Hint, text) || severity >= fault.Warning && got.Hint == "" {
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
		severity fault.Severity
		text     string
	}{
		"starting":         {waiting("ContainerCreating"), nil, "", fault.Info, "starting pod"},
		"pulling":          {waiting("ContainerCreating"), events("Pulling: "), "", fault.Pulling, "is pulling i:v"},
		"pulling again":    {waiting("ImagePullBackOff"), events("Pulling: ", failedPull+"EOF", "Pulling: "), "", fault.Pulling, "is pulling i:v"},
		"no such image":    {waiting("ImagePullBackOff"), events("Pulling: ", failedPull+"i:v: not found"), "", fault.Fatal, "cannot pull i:v: not found\n"},
		"registry down":    {waiting("ErrImagePull"), events("Pulling: ", failedPull+"connection refused"), "", fault.Warning, "cannot pull i:v: connection refused"},
		"sandbox":          {waiting("ContainerCreating"), events("FailedCreatePodSandBox: no IP left"), "", fault.Warning, "no IP left"},
		"sandbox fixed":    {waiting("ContainerCreating"), events("FailedCreatePodSandBox: no IP left", "Pulled: present"), "", fault.Info, "starting pod"},
		"volume":           {waiting("ContainerCreating"), events("FailedMount: no such Secret"), "", fault.Warning, "no such Secret"},
		"bad flag":         {crashed(0, 1, "Error"), nil, "Error: unknown flag: --x", fault.Fatal, "--karmada-kube-controller-manager-extra-args"},
		"first crash":      {crashed(0, 1, "Error"), nil, "panic: oops", fault.Warning, "code 1: panic: oops"},
		"second crash":     {crashed(1, 1, "Error"), nil, "panic: oops", fault.Fatal, "code 1: panic: oops"},
		"killed":           {crashed(3, 137, "Error"), nil, "", fault.Warning, "it logged nothing"},
		"peer away":        {crashed(3, 1, "Error"), nil, "lookup etcd: i/o timeout\nError: context deadline exceeded", fault.Warning, "before that: lookup etcd"},
		"out of memory":    {crashed(0, 137, "OOMKilled"), nil, "", fault.Fatal, "OOMKilled"},
		"crashed long ago": {restarted(50), nil, "", fault.Info, "not ready yet"},
		"crashed just now": {restarted(100), nil, "", fault.Fatal, "OOMKilled"},
	} {
		c.status.Name, c.status.Image = "kube-controller-manager", "i:v"
		pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: "node1"}, Status: corev1.PodStatus{Conditions: []corev1.PodCondition{unready}, ContainerStatuses: []status{c.status}}}
		wantFinding(t, name, Pod(Evidence{Pod: pod, Events: c.events, Log: c.log}), c.severity, c.text)
	}
}

func TestClaim(t *testing.T) {
	claim, warned := &corev1.PersistentVolumeClaim{}, events("ProvisioningFailed: old news", "ProvisioningFailed: disk full", "ExternalProvisioning: waiting")
	warned[0].Type, warned[1].Type = corev1.EventTypeWarning, corev1.EventTypeWarning
	wantFinding(t, "new", Claim(claim, nil), fault.Info, "not bound")
	wantFinding(t, "late", Claim(claim, events("WaitForFirstConsumer: ")), fault.Info, "not bound")
	wantFinding(t, "no volume", Claim(claim, events("FailedBinding: none")), fault.Warning, "FailedBinding: none")
	wantFinding(t, "warned", Claim(claim, warned), fault.Warning, "disk full")
}

func TestRefusal(t *testing.T) {
	const refused = `Error creating: pods "etcd-0" is forbidden: `
	wantFinding(t, "quota", Refusal(refused+"exceeded quota: q"), fault.Warning, "refused: exceeded quota: q\nRaise")
	wantFinding(t, "Pod Security", Refusal(refused+`violates PodSecurity "baseline:latest"`), fault.Fatal, "PVC")
	wantFinding(t, "priority", Refusal(refused+"insufficient quota to match these scopes: [{PriorityClass In [system-node-critical]}]"), fault.Warning, "priority-class")
	wantFinding(t, "policy", Refusal(`admission webhook "quota.example.com" denied the request: no`), fault.Fatal, "administrator")
	wantFinding(t, "webhook down", Refusal("failed calling webhook: connection refused"), fault.Warning, "administrator")
}

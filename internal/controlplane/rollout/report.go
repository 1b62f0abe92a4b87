package rollout

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// WriteReport describes the install's workloads for a support request: states, events and log tails.
// It reads no Secret and prints no pod's arguments or environment.
func (o *Observer) WriteReport(ctx context.Context, w io.Writer) {
	section := func(title string, lines []string) {
		_, _ = fmt.Fprintf(w, "\n## %s\n\n%s\n", title, strings.Join(lines, "\n"))
	}
	pods := slices.DeleteFunc(o.Pods.Items(), func(pod *corev1.Pod) bool { return !manifests.IsManaged(pod) })
	var states []string
	for _, d := range o.Deployments.Items() {
		states = appendVerdict(states, "deployment", d, judgeDeployment(d))
	}
	for _, s := range o.StatefulSets.Items() {
		states = appendVerdict(states, "statefulset", s, judgeStatefulSet(s))
	}
	for _, job := range o.jobs.Items() {
		states = appendVerdict(states, "job", job, judgeJob(job))
	}
	for _, pod := range pods {
		state := fmt.Sprintf("pod %s: %s on node %q, ready: %t", pod.Name, pod.Status.Phase, pod.Spec.NodeName, kube.PodReady(pod))
		for _, status := range pod.Status.ContainerStatuses {
			state += fmt.Sprintf(", image %s, %d restarts", status.Image, status.RestartCount)
		}
		if !kube.PodReady(pod) && pod.Status.Phase != corev1.PodSucceeded {
			state += "\n  " + o.explainPod(ctx, pod).Cause
		}
		states = append(states, state)
	}
	for _, claim := range o.Claims.Items() {
		states = append(states, fmt.Sprintf("claim %s: %s", claim.Name, claim.Status.Phase))
	}
	section("States", states)
	section("Events", eventLines(kube.OldestFirst(o.allEvents(ctx))))
	for _, pod := range unreadyFirst(pods) {
		section("Log of "+pod.Name, o.logLines(ctx, pod))
	}
}

func appendVerdict(states []string, kind string, workload kube.Object, v Verdict) []string {
	if !manifests.IsManaged(workload) {
		return states
	}
	return append(states, strings.TrimSuffix(fmt.Sprintf("%s %s: %d of %d ready; %s", kind, workload.GetName(), v.Ready, v.Desired, v.Reason), "; "))
}

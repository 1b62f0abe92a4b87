package readiness

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/diagnose"
	"github.com/karmada-install/karmada-install/internal/event"
	"github.com/karmada-install/karmada-install/internal/kube"
)

const tailLines = 100

// Inspect returns a workload's events, and the log tail of its most telling pod.
func (o *Observer) Inspect(ctx context.Context, name string) event.Inspection {
	w, found := o.Workload(name)
	if !found {
		return event.Inspection{}
	}
	pods := troubled(slices.Concat(w.Current, w.Old))
	uids := []types.UID{w.GetUID(), w.creator}
	for _, pod := range pods {
		uids = append(uids, pod.UID)
	}
	inspection := event.Inspection{Events: eventLines(o.eventsOf(uids...))}
	if len(pods) > 0 {
		inspection.Log = o.logLines(ctx, pods[0])
	}
	return inspection
}

func (o *Observer) logLines(ctx context.Context, pod *corev1.Pod) []string {
	run, _ := diagnose.LastCrash(pod)
	log := strings.TrimRight(diagnose.Redact(o.logTail(ctx, pod.Name, run, tailLines)), "\n")
	if log == "" {
		return nil
	}
	return strings.Split(log, "\n")
}

func eventLines(events []*corev1.Event) []string {
	var lines []string
	for _, e := range events {
		lines = append(lines, fmt.Sprintf("%s %s %s %s/%s: %s", lastSeen(e).UTC().Format(time.TimeOnly), e.Type, e.Reason,
			e.InvolvedObject.Kind, e.InvolvedObject.Name, diagnose.Redact(strings.TrimSpace(e.Message))))
	}
	return lines
}

// WriteReport describes the workloads with the given labels for a support request: states, events and log tails.
// It reads no Secret and prints no pod's arguments or environment.
func (o *Observer) WriteReport(ctx context.Context, w io.Writer, ours labels.Selector) {
	section := func(title string, lines []string) {
		_, _ = fmt.Fprintf(w, "\n## %s\n\n%s\n", title, strings.Join(lines, "\n"))
	}
	pods := slices.DeleteFunc(o.Pods.Items(), func(pod *corev1.Pod) bool { return !ours.Matches(labels.Set(pod.Labels)) })
	var states []string
	for _, d := range o.Deployments.Items() {
		states = appendVerdict(states, ours, "deployment", d, JudgeDeployment(d))
	}
	for _, s := range o.StatefulSets.Items() {
		states = appendVerdict(states, ours, "statefulset", s, JudgeStatefulSet(s))
	}
	for _, job := range o.jobs.Items() {
		states = appendVerdict(states, ours, "job", job, JudgeJob(job))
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
	section("Events", eventLines(oldestFirst(o.events.Items())))
	for _, pod := range troubled(pods) {
		section("Log of "+pod.Name, o.logLines(ctx, pod))
	}
}

func appendVerdict(states []string, ours labels.Selector, kind string, workload kube.Object, v Verdict) []string {
	if !ours.Matches(labels.Set(workload.GetLabels())) {
		return states
	}
	return append(states, strings.TrimSuffix(fmt.Sprintf("%s %s: %d of %d ready; %s", kind, workload.GetName(), v.Ready, v.Desired, v.Reason), "; "))
}

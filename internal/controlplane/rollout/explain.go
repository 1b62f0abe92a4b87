package rollout

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane/diagnose"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Explain says why a workload is not done. Only its own current pods count: an old,
// evicted or finished pod says nothing of how the rollout will end.
func (o *Observer) Explain(ctx context.Context, w Workload) fault.Finding {
	if w.Reason == unobserved {
		return fault.Finding{Cause: w.Reason}
	}
	var findings []fault.Finding
	living := 0
	for _, pod := range w.Current {
		if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded {
			continue
		}
		living++
		if !kube.PodReady(pod) {
			findings = append(findings, o.explainClaims(ctx, pod), o.explainPod(ctx, pod))
		}
	}
	if events := o.eventsOf(ctx, w.creator); living < w.Desired && len(events) > 0 {
		if latest := events[len(events)-1]; latest.Reason == "FailedCreate" {
			refusal := diagnose.Refusal(latest.Message)
			// The event may be from before the user fixed the cause, so ask again.
			if refusal.Severity == fault.Fatal && !o.stillRefused(ctx, w, latest) {
				refusal.Severity = fault.Warning
			}
			findings = append(findings, refusal)
		}
	}
	return diagnose.MostSevere(append(findings, fault.Finding{Cause: w.Reason})...)
}

func (o *Observer) explainClaims(ctx context.Context, pod *corev1.Pod) fault.Finding {
	for _, volume := range pod.Spec.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil {
			if claim, found := o.Claims.Get(o.namespace, source.ClaimName); found && claim.Status.Phase != corev1.ClaimBound {
				return o.ExplainClaim(ctx, claim)
			}
		}
	}
	return fault.Finding{}
}

// ExplainClaim says why a claim is not bound.
func (o *Observer) ExplainClaim(ctx context.Context, claim *corev1.PersistentVolumeClaim) fault.Finding {
	return diagnose.Claim(claim, o.eventsOf(ctx, claim.UID))
}

func (o *Observer) explainPod(ctx context.Context, pod *corev1.Pod) fault.Finding {
	evidence := diagnose.Evidence{Pod: pod, Events: o.eventsOf(ctx, pod.UID), Commands: o.commands()}
	if crash, crashed := diagnose.LastCrash(pod); crashed {
		evidence.Log = o.once(crash.ID, func() string { return o.logTail(ctx, pod.Name, crash, 400) })
	}
	return diagnose.Pod(evidence)
}

// explainRefusal quotes a backend that is ready but rejects requests: only its log says why. That is read once for each symptom.
func (o *Observer) explainRefusal(ctx context.Context, w Workload, symptom string) fault.Finding {
	for _, pod := range w.Current {
		log := o.once(string(pod.UID)+symptom, func() string { return o.logTail(ctx, pod.Name, diagnose.Crash{}, tailLines) })
		if finding := diagnose.Refusing(diagnose.Evidence{Pod: pod, Log: log, Commands: o.commands()}); finding.Cause != "" {
			return finding
		}
	}
	return fault.Finding{}
}

// stillRefused tries the workload's pod in a dry run, once for each time that it was refused.
func (o *Observer) stillRefused(ctx context.Context, w Workload, refusal *corev1.Event) bool {
	return o.once(string(refusal.UID)+refusal.ResourceVersion, func() string {
		if err := o.cluster.DryRunPod(ctx, o.namespace, w.Template()); err != nil {
			return err.Error()
		}
		return ""
	}) != ""
}

// once remembers an answer of the cluster's, so that requests do not grow with the time spent waiting.
func (o *Observer) once(key string, ask func() string) string {
	o.mu.Lock()
	answer, known := o.answers[key]
	o.mu.Unlock()
	if known {
		return answer
	}
	answer = ask()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.answers[key] = answer
	return answer
}

// logTail is empty if the log cannot be had: a diagnosis works without it.
func (o *Observer) logTail(ctx context.Context, pod string, run diagnose.Crash, lines int64) string {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	options := &corev1.PodLogOptions{Container: run.Container, Previous: run.Previous, TailLines: &lines, LimitBytes: new(int64(512 << 10))}
	log, err := o.cluster.CoreV1().Pods(o.namespace).GetLogs(pod, options).DoRaw(ctx)
	if err != nil || strings.HasPrefix(string(log), "unable to retrieve container logs") {
		return ""
	}
	return string(log)
}

// unreadyFirst puts the pods that are not ready first.
func unreadyFirst(pods []*corev1.Pod) []*corev1.Pod {
	unready := slices.DeleteFunc(slices.Clone(pods), kube.PodReady)
	return append(unready, slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !kube.PodReady(pod) })...)
}

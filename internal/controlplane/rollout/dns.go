package rollout

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// suspectDNSAfter is longer than a healthy pod runs before it is ready.
const suspectDNSAfter = 6 * time.Second

// RolloutWithDNSProbe is Rollout for the first pods that look up a name. No event reports broken DNS.
// So if a pod runs for long without becoming ready, a Job tests DNS.
func (o *Observer) RolloutWithDNSProbe(ctx context.Context, workload kube.Object, probe func() *batchv1.Job, progress Reporter) error {
	reporter := &rootCauseReporter{progress: progress}
	defer engine.InBackground(ctx, func(ctx context.Context) { o.probeDNS(ctx, workload.GetName(), probe, reporter) })()
	return o.Rollout(ctx, workload, reporter)
}

func (o *Observer) probeDNS(ctx context.Context, name string, probe func() *batchv1.Job, reporter *rootCauseReporter) {
	started := func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning && !kube.PodReady(pod) }
	err := kube.Until(ctx, func() (bool, error) {
		workload, _ := o.Workload(name)
		return slices.ContainsFunc(workload.Current, started), nil
	}, o.Signals()...)
	if err != nil {
		return
	}
	select {
	case <-ctx.Done():
		return
	case <-time.After(suspectDNSAfter):
	}
	job := probe()
	err = o.RunJob(ctx, job, &LatestStatus{})
	if failed, ok := errors.AsType[*JobError](err); ok {
		reporter.setCause(failed.Fault)
	}
	if err != nil { // RunJob leaves a Job that did not succeed
		deleting, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = o.cluster.Delete(deleting, job)
	}
}

// rootCauseReporter passes statuses on, and replaces their cause once the root cause is known.
type rootCauseReporter struct {
	progress Reporter

	mu     sync.Mutex
	latest engine.Status
	cause  *fault.Fault
}

func (r *rootCauseReporter) Report(status engine.Status) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latest = status
	r.pass()
}

func (r *rootCauseReporter) setCause(cause *fault.Fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cause = cause
	r.pass()
}

func (r *rootCauseReporter) pass() {
	status := r.latest
	if r.cause != nil && status.Detail != "" && !status.Paused {
		status.Problem, status.Hint, status.Abnormal = r.cause.Cause, r.cause.Hint, true
	}
	r.progress.Report(status)
}

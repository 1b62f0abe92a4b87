package controlplane

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// suspectDNSAfter is longer than a healthy pod runs before it is ready.
const suspectDNSAfter = 6 * time.Second

// rollOutStorage rolls out etcd or the API server; once either runs, there is data. They are the first pods to look
// up a name, and no event reports broken DNS. So if one runs for long without becoming ready, a Job tests DNS.
func (in *Installation) rollOutStorage(name config.Name) engine.StepFunc {
	return func(ctx context.Context, progress *engine.Progress) error {
		reporter := &rootCauseReporter{progress: progress}
		stop := engine.InBackground(ctx, func(ctx context.Context) { in.probeDNS(ctx, name, reporter) })
		err := in.observer.Rollout(ctx, in.Manifests().Workload(name), reporter)
		stop()
		if err != nil {
			return err
		}
		return in.updateState(ctx, func(record *state.State) { record.HoldsData = true })
	}
}

func (in *Installation) probeDNS(ctx context.Context, name config.Name, reporter *rootCauseReporter) {
	started := func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning && !kube.PodReady(pod) }
	err := kube.Until(ctx, func() (bool, error) {
		workload, _ := in.observer.Workload(string(name))
		return slices.ContainsFunc(workload.Current, started), nil
	}, in.observer.Signals()...)
	if err != nil {
		return
	}
	select {
	case <-ctx.Done():
		return
	case <-time.After(suspectDNSAfter):
	}
	job := in.Manifests().DNSProbeJob()
	err = in.observer.RunJob(ctx, job, &rollout.LatestStatus{})
	if failed, ok := errors.AsType[*rollout.JobError](err); ok {
		reporter.setCause(failed.Fault)
	}
	if err != nil { // RunJob leaves a Job that did not succeed
		deleting, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = in.client.Delete(deleting, job)
	}
}

// rootCauseReporter passes statuses on, and replaces their cause once the root cause is known.
type rootCauseReporter struct {
	progress *engine.Progress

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

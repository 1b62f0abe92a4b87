package steps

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
// up a name, and dead DNS shows in no event, so if one runs for long without getting ready, a test pod asks.
func (s *session) rollOutStorage(name config.Name) stepFunc {
	return func(ctx context.Context, progress *engine.Progress) error {
		reporter := &overruled{progress: progress}
		stop := alongside(ctx, func(ctx context.Context) { s.probeDNS(ctx, name, reporter) })
		err := s.observer.Rollout(ctx, s.plan().Workload(name), reporter)
		stop()
		if err != nil {
			return err
		}
		return s.remember(ctx, func(record *state.State) { record.HoldsData = true })
	}
}

func (s *session) probeDNS(ctx context.Context, name config.Name, reporter *overruled) {
	started := func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning && !kube.PodReady(pod) }
	err := kube.Until(ctx, func() (bool, error) {
		workload, _ := s.observer.Workload(string(name))
		return slices.ContainsFunc(workload.Current, started), nil
	}, s.observer.Signals()...)
	if err != nil {
		return
	}
	select {
	case <-ctx.Done():
		return
	case <-time.After(suspectDNSAfter):
	}
	job := s.plan().DNSProbeJob()
	err = s.observer.RunJob(ctx, job, silent{})
	if verdict, ok := errors.AsType[*rollout.VerdictError](err); ok {
		reporter.overrule(verdict.Fault)
	}
	if err != nil { // RunJob leaves a Job that did not succeed
		tidying, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = s.host.Delete(tidying, job)
	}
}

type silent struct{}

func (silent) Report(engine.Status) {}

// overruled passes statuses on, with a deeper cause in place of theirs once one is known.
type overruled struct {
	progress *engine.Progress

	mu     sync.Mutex
	latest engine.Status
	cause  *fault.Fault
}

func (o *overruled) Report(status engine.Status) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.latest = status
	o.pass()
}

func (o *overruled) overrule(cause *fault.Fault) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.cause = cause
	o.pass()
}

func (o *overruled) pass() {
	status := o.latest
	if o.cause != nil && status.Detail != "" && !status.Paused {
		status.Detail, status.Hint, status.Abnormal = o.cause.Cause, o.cause.Hint, true
	}
	o.progress.Report(status)
}

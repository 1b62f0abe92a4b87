package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

const retriedAnnotation = "install.karmada.io/retried-at"

// Reporter is told what a wait is waiting for. An *engine.Progress is one.
type Reporter interface{ Report(engine.Status) }

// LatestStatus is a Reporter for a wait that nobody sees.
type LatestStatus struct{ engine.Status }

// Report keeps the status.
func (l *LatestStatus) Report(status engine.Status) { l.Status = status }

// WithFinding returns a status with a finding as its detail.
func WithFinding(status engine.Status, finding fault.Finding) engine.Status {
	status.Detail, status.Problem, status.Hint = finding.Cause, "", finding.Hint
	// What the cluster says of a normal start, such as a failed first probe, reads like a fault.
	if summary, _, quotes := strings.Cut(finding.Cause, ": "); quotes && finding.Severity == fault.Info {
		status.Detail, status.Problem = summary, finding.Cause
	}
	status.Abnormal, status.Paused = finding.Severity >= fault.Warning, finding.Severity == fault.Pulling
	return status
}

// Rollout applies a Deployment or StatefulSet, and waits until that generation is wholly ready.
func (o *Observer) Rollout(ctx context.Context, workload kube.Object, progress Reporter) error {
	if err := o.Synced(ctx); err != nil {
		return err
	}
	before, _ := o.Workload(workload.GetName())
	// A Deployment that names no replicas keeps those that the user has set, unless that is none.
	if d, ok := workload.(*appsv1.Deployment); ok && d.Spec.Replicas == nil && before.Object != nil && before.Desired == 0 {
		d.Spec.Replicas = new(int32(1))
	}
	applied, err := o.cluster.Apply(ctx, workload)
	if err != nil {
		return err
	}
	if before.Object != nil && before.GetGeneration() == applied.GetGeneration() {
		if err := o.retry(ctx, workload, before); err != nil {
			return err
		}
	}
	return o.await(ctx, applied, progress)
}

// Patch changes a Deployment with a strategic merge patch, and waits until that generation is wholly ready.
func (o *Observer) Patch(ctx context.Context, deployment string, patch []byte, progress Reporter) error {
	patched, err := o.cluster.AppsV1().Deployments(o.namespace).Patch(ctx, deployment, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return fmt.Errorf("cannot change %s: %w", deployment, err)
	}
	return o.await(ctx, patched, progress)
}

// AwaitImage waits until a kubelet has all that it needs to start a current pod's container. An event tells that before the pod's status does.
func (o *Observer) AwaitImage(ctx context.Context, workload string) error {
	hasImage := func(e *corev1.Event) bool { return e.Reason == "Pulled" }
	return kube.Until(ctx, func() (bool, error) {
		w, _ := o.Workload(workload)
		return slices.ContainsFunc(w.Current, func(pod *corev1.Pod) bool { return slices.ContainsFunc(o.eventsOf(ctx, pod.UID), hasImage) }), nil
	}, o.Signals()...)
}

// retry ends the back-offs that an earlier run's failure left, since the user may have fixed the cause.
func (o *Observer) retry(ctx context.Context, workload kube.Object, before Workload) error {
	if before.Done || !slices.Contains(o.preexisting, before.GetUID()) {
		return nil
	}
	if len(before.Current) < before.Desired {
		// A controller whose pods were refused waits up to 16 minutes, unless its object changes.
		resource, err := o.cluster.Resource(workload)
		if err != nil {
			return err
		}
		patch := kube.Annotated(retriedAnnotation, time.Now().UTC().Format(time.RFC3339)).Patch()
		if _, err := resource.Patch(ctx, workload.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	return o.replace(ctx, slices.DeleteFunc(before.Current, func(pod *corev1.Pod) bool { return !backingOff(pod) }))
}

// RunJob runs a Job to its end, in place of any earlier one of its name, and then removes it.
func (o *Observer) RunJob(ctx context.Context, job *batchv1.Job, progress Reporter) error {
	if err := o.cluster.Delete(ctx, job); err != nil {
		return err
	}
	applied, err := o.cluster.Apply(ctx, job)
	if err != nil {
		return err
	}
	if err := o.await(ctx, applied, progress); err != nil {
		return err
	}
	return o.cluster.Delete(ctx, job)
}

// StartJob starts a Job that runs until it is deleted, and returns its pod's name once that runs.
func (o *Observer) StartJob(ctx context.Context, job *batchv1.Job, progress Reporter) (pod string, err error) {
	applied, err := o.cluster.Apply(ctx, job)
	if err != nil {
		return "", err
	}
	err = o.awaitUntil(ctx, applied, progress, func(w Workload) bool {
		i := slices.IndexFunc(w.Current, kube.PodReady)
		if i >= 0 {
			pod = w.Current[i].Name
		}
		return i >= 0
	})
	return pod, err
}

func (o *Observer) await(ctx context.Context, applied metav1.Object, progress Reporter) error {
	return o.awaitUntil(ctx, applied, progress, func(w Workload) bool { return w.Done })
}

func (o *Observer) awaitUntil(ctx context.Context, applied metav1.Object, progress Reporter, done func(Workload) bool) error {
	name, seen := applied.GetName(), false
	return kube.Until(ctx, func() (bool, error) {
		w, found := o.Workload(name)
		if !found || w.GetUID() != applied.GetUID() || w.GetGeneration() < applied.GetGeneration() {
			if seen {
				return false, fault.New("%s was deleted while the step waited for it", name).Hintf("Run the same command again.")
			}
			return false, nil // the cache does not show the write yet
		}
		seen = true
		status := engine.Status{Ready: w.Ready, Desired: w.Desired}
		if done(w) {
			progress.Report(status)
			return true, nil
		}
		finding := o.Explain(ctx, w)
		if w.Failed {
			return false, o.failure(ctx, w, finding)
		}
		// Its crash may be from before the cause was fixed, and only the kubelet's next try will tell.
		if slices.Contains(o.preexisting, w.GetUID()) && slices.ContainsFunc(w.Current, func(pod *corev1.Pod) bool { return holdsData(pod) && backingOff(pod) }) {
			finding.Severity = fault.Warning
			finding.Hint = "Do not delete this pod: its emptyDir holds the data. The kubelet starts its container again within five minutes."
		}
		if finding.Severity == fault.Fatal {
			return false, fault.New("%s: %s", name, finding.Cause).Hintf("%s", finding.Hint)
		}
		progress.Report(WithFinding(status, finding))
		return false, o.deleteStuckPods(ctx, w)
	}, o.Signals()...)
}

func (o *Observer) failure(ctx context.Context, w Workload, finding fault.Finding) error {
	for _, pod := range w.Current {
		if pod.Status.Phase != corev1.PodFailed {
			continue
		}
		if _, isJob := w.Object.(*batchv1.Job); !isJob {
			continue
		}
		if ended := w.exitOf(pod); ended != nil && ended.ExitCode == manifests.NoRetryExitCode {
			cause, hint, _ := strings.Cut(strings.TrimSpace(ended.Message), "\n")
			return &JobError{fault.New("%s", cause).Hintf("%s", hint)}
		}
		finding = o.explainPod(ctx, pod)
	}
	cause := fmt.Sprintf("%s failed (%s)", w.GetName(), w.Reason)
	if finding.Cause != w.Reason {
		cause += ": " + finding.Cause
	}
	return fault.New("%s", cause).Hintf("%s", cmp.Or(finding.Hint, fault.CommandHint("See", o.commands().Kubectl("get", "events"))))
}

// JobError is a problem that a Job's script has found, and not a failure to run the Job.
type JobError struct{ *fault.Fault }

func (e *JobError) Unwrap() error { return e.Fault }

// deleteStuckPods removes the broken pods of a StatefulSet's earlier revision, which its controller would wait on forever.
func (o *Observer) deleteStuckPods(ctx context.Context, w Workload) error {
	if _, ordered := w.Object.(*appsv1.StatefulSet); !ordered || w.Reason == unobserved {
		return nil
	}
	return o.replace(ctx, slices.DeleteFunc(w.Old, func(pod *corev1.Pod) bool {
		return !backingOff(pod) && pod.Status.Phase != corev1.PodPending
	}))
}

// replace deletes pods for their controller to make again. Their back-off of up to five
// minutes starts again, with new events and logs: the user may have fixed the cause.
func (o *Observer) replace(ctx context.Context, pods []*corev1.Pod) error {
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil || holdsData(pod) {
			continue
		}
		err := o.cluster.CoreV1().Pods(o.namespace).Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID)))
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return err
		}
		err = kube.Until(ctx, func() (bool, error) {
			now, found := o.Pods.Get(o.namespace, pod.Name)
			return !found || now.UID != pod.UID || now.DeletionTimestamp != nil, nil
		}, o.Pods)
		if err != nil {
			return err
		}
	}
	return nil
}

// holdsData reports whether etcd has run with its data in an emptyDir, which would be deleted with the pod.
func holdsData(pod *corev1.Pod) bool {
	return manifests.ComponentOf(pod) == config.NameEtcd && pod.Status.Phase != corev1.PodPending &&
		slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == manifests.EtcdVolume && volume.EmptyDir != nil })
}

func backingOff(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
		if waiting := status.State.Waiting; waiting != nil {
			return waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing"
		}
		return status.State.Terminated != nil
	})
}

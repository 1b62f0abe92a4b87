package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// usualStop is enough for a pod to stop. The step's clock does not count it.
const usualStop = 15 * time.Second

// AwaitOldPods waits for a workload's replaced pods to stop. Until then they answer on the
// connections that they have, and write with their old settings.
func (o *Observer) AwaitOldPods(ctx context.Context, workload string, progress Reporter) error {
	return o.awaitOldPods(ctx, workload, progress, IsRunning)
}

// AwaitReachableOldPods is AwaitOldPods without the pods of a node that is down, which never say that they have stopped.
func (o *Observer) AwaitReachableOldPods(ctx context.Context, workload string, progress Reporter) error {
	return o.awaitOldPods(ctx, workload, progress, func(pod *corev1.Pod) bool { return IsRunning(pod) && !isOnLostNode(pod) })
}

// IsRunning reports whether a pod's status has a running container.
func IsRunning(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool { return status.State.Running != nil })
}

// isOnLostNode relies on the node controller, which marks such a pod as not ready, and leaves its containers' status alone.
func isOnLostNode(pod *corev1.Pod) bool {
	return !slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool { return !status.Ready }) &&
		slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status != corev1.ConditionTrue })
}

func (o *Observer) awaitOldPods(ctx context.Context, workload string, progress Reporter, counts func(*corev1.Pod) bool) error {
	began := time.Now()
	return kube.Until(ctx, func() (bool, error) {
		w, _ := o.Workload(workload)
		i := slices.IndexFunc(w.Old, counts)
		if i < 0 {
			progress.Report(engine.Status{})
			return true, nil
		}
		progress.Report(engine.Status{
			Detail:  "an old pod of " + workload + " is stopping",
			Problem: fmt.Sprintf("the old pod %s on node %s has not stopped", w.Old[i].Name, w.Old[i].Spec.NodeName),
			Hint:    "If that node will never come back, delete its Node object, and run the same command again.",
			Paused:  time.Since(began) < usualStop,
		})
		return false, nil
	}, o.Signals(kube.Every(time.Second))...)
}

// HandOverLease deletes the leader Lease of a pod that has stopped, so that the new pod need not wait for it to expire.
func (o *Observer) HandOverLease(ctx context.Context, workload string, leases coordinationclient.LeaseInterface, name string, progress Reporter) error {
	if err := o.AwaitReachableOldPods(ctx, workload, progress); err != nil {
		return err
	}
	w, _ := o.Workload(workload)
	lease, err := leases.Get(ctx, name, metav1.GetOptions{})
	if err == nil && !slices.ContainsFunc(w.Old, IsRunning) && !slices.ContainsFunc(w.Current, func(pod *corev1.Pod) bool { return pod.Name == holderOf(lease) }) {
		err = leases.Delete(ctx, name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &lease.ResourceVersion}})
	}
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

// AwaitPodsGone matters most for etcd, since a second one on the same directory would corrupt it.
func (o *Observer) AwaitPodsGone(ctx context.Context, progress Reporter, selects func(*corev1.Pod) bool) error {
	total := 0
	return kube.Until(ctx, func() (bool, error) {
		left := slices.DeleteFunc(o.Pods.Items(), func(pod *corev1.Pod) bool { return !selects(pod) })
		total = max(total, len(left))
		waiting := engine.Status{Ready: total - len(left), Desired: total}
		if len(left) > 0 {
			waiting.Detail = fmt.Sprintf("pod %s on node %s has not stopped yet", left[0].Name, left[0].Spec.NodeName)
			waiting.Hint = "If that node will never come back, delete its Node object, and run the same command again."
		}
		progress.Report(waiting)
		return len(left) == 0, nil
	}, o.Pods)
}

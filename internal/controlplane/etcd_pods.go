package controlplane

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// RollOutEtcd also lets an etcd whose quota it has raised accept writes again.
func (in *Installation) RollOutEtcd(ctx context.Context, progress *engine.Progress) error {
	if err := in.rollOutEtcdPods(ctx, progress); err != nil || !in.etcdHasNoSpace {
		return err
	}
	return in.clearNoSpace(ctx, in.etcdHealth(ctx))
}

// rollOutEtcdPods also applies a new API server early, once the pod of a one-member etcd has its node, its volume
// and its image. The API server takes longer to make its first request than that etcd takes to start.
func (in *Installation) rollOutEtcdPods(ctx context.Context, progress *engine.Progress) error {
	m, record := in.Manifests(), in.State()
	loading := record.Restoring.Stage == state.Loading
	if _, exists := in.observer.Workload(string(config.NameAPIServer)); !exists && m.EtcdMembers() == 1 && !loading {
		defer engine.InBackground(ctx, func(ctx context.Context) {
			if in.observer.AwaitImage(ctx, string(config.NameEtcd)) == nil {
				_, _ = in.client.Apply(ctx, m.Workload(config.NameAPIServer)) // its own step applies it again, and reports
			}
		})()
	}
	if !m.Facts.EtcdResized {
		return in.rollOutStorage(config.NameEtcd)(ctx, progress)
	}
	// Several members that have lost their data must not form a new, empty cluster unless that is intended.
	alone := m.EtcdMembers() == 1
	if _, err := in.client.Apply(ctx, m.EtcdMembership(alone || loading || !record.HoldsData || in.Config.Etcd.StartEmpty, m.AllEtcdMembers())); err != nil {
		return err
	}
	if err := in.rollOutStorage(config.NameEtcd)(ctx, progress); err != nil {
		return err
	}
	if _, err := in.client.Apply(ctx, m.EtcdMembership(alone, m.AllEtcdMembers())); err != nil {
		return err
	}
	return in.updateState(ctx, func(record *state.State) {
		record.EtcdPods, record.Replacing = 0, state.Replacing{}
		record.Facts.EtcdNodes = record.Facts.EtcdNodes[:min(len(record.Facts.EtcdNodes), m.EtcdMembers())]
	})
}

// stopEtcd deletes the StatefulSet, and waits until its pods are gone.
func (in *Installation) stopEtcd(ctx context.Context, progress *engine.Progress) error {
	if err := in.client.Delete(ctx, in.Manifests().Workload(config.NameEtcd)); err != nil {
		return err
	}
	// A change of members that was stopped may have left them without an owner.
	selected := metav1.ListOptions{LabelSelector: manifests.PodsOf(config.NameEtcd)}
	pods, err := in.client.CoreV1().Pods(in.Config.Namespace()).List(ctx, selected)
	if err != nil {
		return err
	}
	for _, pod := range pods.Items {
		if err := in.client.Delete(ctx, &pod); err != nil {
			return err
		}
	}
	return in.awaitPodsGone(ctx, progress, func(pod *corev1.Pod) bool { return componentOf(pod) == config.NameEtcd })
}

// stopRemovedMembers deletes the pods of members that etcd no longer has. A StatefulSet would make them again,
// and cannot leave one out, so it is deleted without its pods. It takes them back when it is applied.
func (in *Installation) stopRemovedMembers(ctx context.Context, progress *engine.Progress, members ...int) error {
	namespace := in.Config.Namespace()
	statefulSets := in.client.Dynamic.Resource(kube.StatefulSets.GroupVersionResource).Namespace(namespace)
	set, err := in.client.AppsV1().StatefulSets(namespace).Get(ctx, string(config.NameEtcd), metav1.GetOptions{})
	if err == nil && int(*set.Spec.Replicas) > slices.Min(members) {
		if err = statefulSets.Delete(ctx, set.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan)}); err == nil {
			err = kube.AwaitGone(ctx, statefulSets, set)
		}
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	var names []string
	for _, member := range members {
		names = append(names, manifests.EtcdMember(member))
		options := metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))}
		// No kubelet will confirm the end of a pod on a dead node. If it does still run, etcd no longer listens to it.
		if pod, found := in.observer.Pods.Get(namespace, manifests.EtcdMember(member)); found && in.survey.IsDown(pod.Spec.NodeName) {
			options.GracePeriodSeconds = new(int64(0))
		}
		if err := in.client.CoreV1().Pods(namespace).Delete(ctx, manifests.EtcdMember(member), options); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return in.awaitPodsGone(ctx, progress, func(pod *corev1.Pod) bool { return slices.Contains(names, pod.Name) })
}

func componentOf(pod *corev1.Pod) config.Name {
	return config.Name(pod.Labels[manifests.ComponentLabel])
}

// awaitPodsGone matters most for etcd: a second one on the same directory would corrupt it.
func (in *Installation) awaitPodsGone(ctx context.Context, progress *engine.Progress, selects func(*corev1.Pod) bool) error {
	total := 0
	return kube.Until(ctx, func() (bool, error) {
		left := slices.DeleteFunc(in.observer.Pods.Items(), func(pod *corev1.Pod) bool { return !selects(pod) })
		total = max(total, len(left))
		waiting := engine.Status{Ready: total - len(left), Desired: total}
		if len(left) > 0 {
			waiting.Detail = fmt.Sprintf("pod %s on node %s has not stopped yet", left[0].Name, left[0].Spec.NodeName)
			waiting.Hint = "If that node will never come back, delete its Node object, and run the same command again."
		}
		progress.Report(waiting)
		return len(left) == 0, nil
	}, in.observer.Pods)
}

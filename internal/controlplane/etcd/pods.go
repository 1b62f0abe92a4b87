package etcd

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// RollOut also lets an etcd whose quota it has raised accept writes again.
func RollOut(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
	if err := rollOutPods(ctx, run, progress); err != nil || !slices.ContainsFunc(run.EtcdAsFound(ctx), hasNoSpace) {
		return err
	}
	return AllowWrites(ctx, run, progress)
}

// rollOutPods also applies a new API server early, once the pod of a one-member etcd has its node, its volume
// and its image. The API server takes longer to make its first request than that etcd takes to start.
func rollOutPods(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
	m, record := run.Manifests(), run.State()
	loading := record.Restoring.Stage == state.Loading
	if _, exists := run.Observer.Workload(string(config.NameAPIServer)); !exists && m.EtcdMembers() == 1 && !loading {
		defer engine.InBackground(ctx, func(ctx context.Context) {
			if run.Observer.AwaitImage(ctx, m.NameOf(config.NameEtcd)) == nil {
				_, _ = run.Client.Apply(ctx, m.Workload(config.NameAPIServer)) // the API server's step applies it again, and reports any error
			}
		})()
	}
	if !m.Facts.EtcdResized {
		return run.RollOutStorage(ctx, config.NameEtcd, progress)
	}
	// Several members that have lost their data must not form a new, empty cluster unless that is intended.
	alone := m.EtcdMembers() == 1
	if _, err := run.Client.Apply(ctx, m.EtcdMembership(alone || loading || !record.HoldsData || run.Config.Etcd.StartEmpty, m.AllEtcdMembers())); err != nil {
		return err
	}
	if err := run.RollOutStorage(ctx, config.NameEtcd, progress); err != nil {
		return err
	}
	if _, err := run.Client.Apply(ctx, m.EtcdMembership(alone, m.AllEtcdMembers())); err != nil {
		return err
	}
	return run.UpdateState(ctx, func(record *state.State) {
		record.EtcdPods, record.Replacing = 0, state.Replacing{}
		record.Facts.EtcdNodes = record.Facts.EtcdNodes[:min(len(record.Facts.EtcdNodes), m.EtcdMembers())]
	})
}

// Stop deletes the StatefulSet, and waits until its pods are gone.
func Stop(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
	if err := run.Client.Delete(ctx, run.Manifests().Workload(config.NameEtcd)); err != nil {
		return err
	}
	// A change of members that was stopped may have left them without an owner.
	selected := metav1.ListOptions{LabelSelector: run.Manifests().PodsOf(config.NameEtcd)}
	pods, err := run.Client.CoreV1().Pods(run.Config.Namespace()).List(ctx, selected)
	if err != nil {
		return err
	}
	for _, pod := range pods.Items {
		if err := run.Client.Delete(ctx, &pod); err != nil {
			return err
		}
	}
	return run.Observer.AwaitPodsGone(ctx, progress, func(pod *corev1.Pod) bool { return manifests.ComponentOf(pod) == config.NameEtcd })
}

// stopRemovedMembers deletes the pods of members that etcd no longer has. A StatefulSet would make them again,
// and cannot leave one out, so it is deleted without its pods. It takes them back when it is applied.
func stopRemovedMembers(ctx context.Context, run *controlplane.Locked, progress *engine.Progress, members ...int) error {
	m, namespace := run.Manifests(), run.Config.Namespace()
	statefulSets := run.Client.Dynamic.Resource(kube.StatefulSets.GroupVersionResource).Namespace(namespace)
	set, err := run.Client.AppsV1().StatefulSets(namespace).Get(ctx, m.NameOf(config.NameEtcd), metav1.GetOptions{})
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
		names = append(names, m.EtcdMember(member))
		options := metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))}
		// No kubelet will confirm the end of a pod on a dead node. If it does still run, etcd no longer listens to it.
		if pod, found := run.Observer.Pods.Get(namespace, m.EtcdMember(member)); found && run.Survey.IsDown(pod.Spec.NodeName) {
			options.GracePeriodSeconds = new(int64(0))
		}
		if err := run.Client.CoreV1().Pods(namespace).Delete(ctx, m.EtcdMember(member), options); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return run.Observer.AwaitPodsGone(ctx, progress, func(pod *corev1.Pod) bool { return slices.Contains(names, pod.Name) })
}

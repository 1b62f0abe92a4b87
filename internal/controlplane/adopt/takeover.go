package adopt

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/adopt/karmadactl"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// TryDirectory runs the Job for etcd's directory early, so that a refusal comes while Karmada still serves.
func TryDirectory(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
	if m := run.Manifests(); m.EtcdOnHostPath() {
		return run.Observer.RunJob(ctx, m.PrepareJob(0), progress)
	}
	return engine.Skip("no hostPath")
}

// StopWorkloads deletes karmadactl's, whose selectors cannot be changed. etcd stops last, and its volume stays.
func StopWorkloads(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
	names := slices.DeleteFunc(slices.Clone(config.ComponentNames), func(name config.Name) bool { return name == config.NameEtcd })
	progress.Report(engine.Status{Detail: "stopping the servers and controllers"})
	// They hold no data, and open watches would keep an API server for all of its 30 s.
	err := kube.Parallel(ctx, names, func(ctx context.Context, name config.Name) error { return stop(ctx, run, kube.Deployments, name, 5) })
	if err != nil || run.Config.Etcd.IsExternal() {
		return err
	}
	progress.Report(engine.Status{Detail: "stopping etcd"})
	return stop(ctx, run, kube.StatefulSets, config.NameEtcd, corev1.DefaultTerminationGracePeriodSeconds)
}

// stop deletes in the foreground, so that the workload is gone only once its pods are.
func stop(ctx context.Context, run *controlplane.Locked, kind kube.Kind, name config.Name, graceSeconds int64) error {
	namespace := run.Config.Namespace()
	workloads := run.Client.Dynamic.Resource(kind.GroupVersionResource).Namespace(namespace)
	workload, err := workloads.Get(ctx, string(name), metav1.GetOptions{})
	if err == nil {
		err = workloads.Delete(ctx, string(name), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)})
	}
	if err == nil {
		err = run.Client.CoreV1().Pods(namespace).DeleteCollection(ctx, metav1.DeleteOptions{GracePeriodSeconds: &graceSeconds},
			metav1.ListOptions{LabelSelector: karmadactl.PodsOf(name)})
	}
	if err == nil {
		err = kube.AwaitGone(ctx, workloads, workload)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("cannot stop %s %s: %w", kind.Name, name, err)
	}
	return nil
}

// TakeObjects keeps the Services, for their addresses, and the claim. The Secrets go, since an apply would leave the CAs' keys in them.
func TakeObjects(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
	m := run.Manifests()
	unused := append(m.Secrets(),
		&corev1.Secret{ObjectMeta: manifests.Meta(run.Config.Namespace(), "etcd-cert")},
		&corev1.Service{ObjectMeta: manifests.Meta(run.Config.Namespace(), string(config.NameKubeControllerManager))})
	if err := kube.Parallel(ctx, unused, run.Client.Delete); err != nil {
		return err
	}
	err := kube.Parallel(ctx, append(m.Services(), m.EtcdVolumes()...), func(ctx context.Context, object kube.Object) error {
		resource, err := run.Client.Resource(object)
		if err != nil {
			return err
		}
		labels := map[string]*string{}
		for key, value := range object.GetLabels() {
			labels[key] = &value
		}
		_, err = resource.Patch(ctx, object.GetName(), types.MergePatchType, kube.Metadata{Labels: labels}.Patch(), metav1.PatchOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		}
		return err
	})
	if err == nil && m.EtcdUsesClaims() { // its files belong to root, which fsGroup changes only on some volumes
		err = run.Observer.RunJob(ctx, m.PrepareJob(0), progress)
	}
	if err != nil {
		return err
	}
	return run.UpdateState(ctx, func(record *state.State) { record.Operation = state.Install })
}

package adopt

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// This file finishes an adoption that is stored in format 2 or earlier. That gives karmadactl's own volume to a new etcd.

// StopInPlace deletes karmadactl's workloads. etcd stops last, and its volume stays.
func StopInPlace(ctx context.Context, run *controlplane.Locked, _ *engine.Progress) error {
	err := kube.Parallel(ctx, config.ComponentNames, func(ctx context.Context, name config.Name) error {
		return stop(ctx, run, kube.Deployments, string(name), "app="+string(name), statelessGrace)
	})
	if err != nil || run.Config.Etcd.IsExternal() {
		return err
	}
	return stop(ctx, run, kube.StatefulSets, string(config.NameEtcd), "app=etcd", corev1.DefaultTerminationGracePeriodSeconds)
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
		return ignoreNotFound(err)
	})
	if err == nil && m.EtcdUsesClaims() { // its files belong to root, which fsGroup changes only on some volumes
		err = run.Observer.RunJob(ctx, m.PrepareJob(0), progress)
	}
	if err != nil {
		return err
	}
	return run.UpdateState(ctx, func(record *state.State) { record.Operation = state.Install })
}

package adopt

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/discover"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// RemoveOld ends an adoption whose result is verified. The old data stays in its volume or directory, if it had one.
func RemoveOld(ctx context.Context, run *controlplane.Locked, karmada *kube.Cluster, progress *engine.Progress) error {
	if run.State().Status != state.Verified {
		return engine.Skip("held")
	}
	old, err := saved(ctx, run.Client, run.Config.Namespace())
	if err != nil {
		return err
	}
	if old != nil {
		if err := remove(ctx, run, karmada, old, progress); err != nil {
			return err
		}
	}
	return run.UpdateState(ctx, func(record *state.State) { record.Adopting = state.Adopting{} })
}

func remove(ctx context.Context, run *controlplane.Locked, karmada *kube.Cluster, old *discover.Karmada, progress *engine.Progress) error {
	if err := ownerOf(run.Client, old).remove(ctx); err != nil {
		return fmt.Errorf("cannot remove %s: %w", old.Owner, err)
	}
	if where := whereDataStays(old); where != "" {
		progress.Emit.Infof("The old data stays %s. It holds every member's token; delete it when you no longer need it.", where)
	}
	if set := old.Objects.Etcd; set != nil {
		if err := stop(ctx, run, kube.StatefulSets, set.Name, old.Manifests.PodsOf(config.NameEtcd), statelessGrace); err != nil {
			return err
		}
	}
	unused, err := unusedSecrets(ctx, run, old)
	if err != nil {
		return err
	}
	for _, service := range old.Objects.Services {
		unused = append(unused, service)
	}
	if err := kube.Parallel(ctx, unused, func(ctx context.Context, object kube.Object) error { return deleteIfForeign(ctx, run, object) }); err != nil {
		return err
	}
	if err := cmp.Or(removeOldKeys(ctx, run), removeOldBackends(ctx, run, karmada, old)); err != nil {
		return err
	}
	return run.Client.Delete(ctx, &corev1.Secret{ObjectMeta: manifests.Meta(run.Config.Namespace(), savedSecret)})
}

func whereDataStays(old *discover.Karmada) string {
	set := old.Objects.Etcd
	switch directory := old.Objects.EtcdVolume().HostPath; {
	case set == nil:
		return "in the external etcd, under " + old.Manifests.EtcdPrefix()
	case len(set.Spec.VolumeClaimTemplates) > 0:
		return fmt.Sprintf("in the claims %s-%s-*", set.Spec.VolumeClaimTemplates[0].Name, set.Name)
	case directory != nil:
		return fmt.Sprintf("in %s, on the nodes that ran %s", directory.Path, set.Name)
	}
	return ""
}

// unusedSecrets are those of the tool that no pod mounts. The chart's kubeconfig stays, since it is also the admin's.
func unusedSecrets(ctx context.Context, run *controlplane.Locked, old *discover.Karmada) (unused []kube.Object, err error) {
	pods, err := run.Client.CoreV1().Pods(run.Config.Namespace()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	prefix := old.Objects.Prefix + "-"
	for name, secret := range old.Objects.Secrets {
		isTools := (strings.HasPrefix(name, prefix) || name == "etcd-cert") && (strings.HasSuffix(name, "-cert") || strings.HasSuffix(name, "-config"))
		if isTools && !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
			return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Secret != nil && v.Secret.SecretName == name })
		}) {
			unused = append(unused, secret)
		}
	}
	return unused, nil
}

// removeOldKeys takes the CAs' keys out of the Secret that estimators mount. The old certificates stay, since those may name them.
func removeOldKeys(ctx context.Context, run *controlplane.Locked) error {
	wanted := run.Manifests().SharedCertificate()
	secrets := run.Client.CoreV1().Secrets(wanted.Namespace)
	return kube.RetryOnConflict(ctx, func() error {
		live, err := secrets.Get(ctx, wanted.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		maps.DeleteFunc(live.Data, func(name string, _ []byte) bool { return wanted.Data[name] == nil && !strings.HasSuffix(name, ".crt") })
		_, err = secrets.Update(ctx, live, metav1.UpdateOptions{})
		return err
	})
}

// removeOldBackends deletes the Services in Karmada that led its APIServices to the old Deployments.
func removeOldBackends(ctx context.Context, run *controlplane.Locked, karmada *kube.Cluster, old *discover.Karmada) error {
	namespace := run.Config.Namespace()
	for _, in := range sets.List(sets.New(namespace, config.DefaultNamespace)) {
		for _, deployment := range old.Objects.Deployments {
			service, err := karmada.CoreV1().Services(in).Get(ctx, deployment.Name, metav1.GetOptions{})
			if err == nil && !manifests.IsManaged(service) && strings.HasPrefix(service.Spec.ExternalName, manifests.ServiceHost(deployment.Name, namespace)) {
				err = karmada.Delete(ctx, service)
			}
			if ignoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}

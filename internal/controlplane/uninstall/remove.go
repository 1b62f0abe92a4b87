package uninstall

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

func remove(ctx context.Context, run *controlplane.Locked, group Group) error {
	objects, err := list(ctx, run.Client, run.Config.Namespace(), group)
	if err != nil {
		return err
	}
	return kube.DeleteAll(ctx, run.Client, objects)
}

// RemoveWorkloads also waits until their pods are gone.
func RemoveWorkloads(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
	if err := remove(ctx, run, Workloads); err != nil {
		return err
	}
	return awaitNoPods(ctx, run, progress)
}

// RemoveSupporting deletes the Services, and the Secrets and ConfigMaps that a later install can make again.
func RemoveSupporting(ctx context.Context, run *controlplane.Locked, _ *engine.Progress) error {
	return remove(ctx, run, Supporting)
}

func awaitNoPods(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
	return run.Observer.AwaitPodsGone(ctx, progress, func(pod *corev1.Pod) bool { return manifests.IsManaged(pod) })
}

// RemoveKeys deletes the state last, so that a run that is stopped can be finished.
func RemoveKeys(ctx context.Context, run *controlplane.Locked, _ *engine.Progress) error {
	// The kubeconfig is of no use without the CA. That of another install is kept.
	path := run.KubeconfigPath()
	if content, err := os.ReadFile(path); err == nil && run.Keys().AreTrustedBy(content) {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return remove(ctx, run, Keys)
}

// RemoveNamespace keeps a namespace that someone else created or uses.
func RemoveNamespace(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
	namespace := run.Survey.Namespace
	if reason := whyKeep(ctx, run.Host, namespace); reason != "" {
		progress.Emit.Infof("Namespace %s stays: %s.", namespace.Name, reason)
		return engine.Skip("kept")
	}
	if err := run.Client.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace.Name}}); err != nil {
		return err
	}
	progress.Report(engine.Status{Detail: "the host is still deleting it", Hint: fault.CommandHint("See what blocks its deletion",
		cmdline.On(run.Client, "").Kubectl("describe", "namespace", namespace.Name))})
	namespaces := kube.Watch[*corev1.Namespace](ctx, run.Client.CoreV1().Namespaces(), kube.Named(namespace.Name))
	return kube.Until(ctx, func() (bool, error) { return len(namespaces.Items()) == 0, nil }, namespaces)
}

// PurgeData deletes etcd's data, and warns of any that it cannot delete.
func PurgeData(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
	m := run.Manifests()
	left := make([]string, m.EtcdMembers())
	if run.Config.Etcd.IsExternal() {
		left = append(left, "your external etcd")
	}
	if run.State().Prepared {
		err := kube.Parallel(ctx, m.AllEtcdMembers(), func(ctx context.Context, member int) (err error) {
			left[member], err = etcd.PurgeMember(ctx, run, member, progress)
			return err
		})
		if err != nil {
			return err
		}
	}
	run.DataLeft = slices.DeleteFunc(left, func(where string) bool { return where == "" })
	for _, where := range run.DataLeft {
		progress.Emit.Warnf("Karmada's data is not deleted from %s.", where)
	}
	err := run.UpdateState(ctx, func(record *state.State) {
		record.Prepared, record.HoldsData = false, false
		record.ForgetData()
	})
	if err != nil {
		return err
	}
	if err := remove(ctx, run, Data); err != nil {
		return err
	}
	if err := kube.DeleteAll(ctx, run.Client, m.EtcdVolumes()); err != nil {
		return err
	}
	return awaitNoPods(ctx, run, progress)
}

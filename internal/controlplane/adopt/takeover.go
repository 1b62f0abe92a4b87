package adopt

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup/backupfile"
	"github.com/karmada-install/karmada-install/internal/controlplane/discover"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcdapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Detach keeps the old owner from repairing or deleting anything.
func Detach(ctx context.Context, run *controlplane.Locked, old *discover.Karmada, _ *engine.Progress) error {
	return ownerOf(run.Client, old).detach(ctx)
}

// Stop deletes the old Deployments, whose selectors cannot be changed. Then nothing writes to the old etcd.
func Stop(ctx context.Context, run *controlplane.Locked, old *discover.Karmada, progress *engine.Progress) error {
	progress.Report(engine.Status{Detail: "stopping the servers and controllers"})
	err := kube.Parallel(ctx, old.Objects.Budgets, func(ctx context.Context, budget *policyv1.PodDisruptionBudget) error {
		return deleteIfForeign(ctx, run, budget)
	})
	if err != nil {
		return err
	}
	return kube.Parallel(ctx, slices.Collect(maps.Keys(old.Objects.Deployments)), func(ctx context.Context, name config.Name) error {
		return stop(ctx, run, kube.Deployments, old.Manifests.NameOf(name), old.Manifests.PodsOf(name), statelessGrace)
	})
}

// statelessGrace is in seconds. Open watches would keep an API server for all of its 30.
const statelessGrace = 5

// stop deletes in the foreground, so that the workload is gone only once its pods are.
func stop(ctx context.Context, run *controlplane.Locked, kind kube.Kind, name, pods string, graceSeconds int64) error {
	namespace := run.Config.Namespace()
	workloads := run.Client.Dynamic.Resource(kind.GroupVersionResource).Namespace(namespace)
	workload, err := workloads.Get(ctx, name, metav1.GetOptions{})
	if err == nil && manifests.IsManaged(workload) {
		return nil
	}
	if err == nil {
		err = workloads.Delete(ctx, name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)})
	}
	if err == nil {
		err = run.Client.CoreV1().Pods(namespace).DeleteCollection(ctx, metav1.DeleteOptions{GracePeriodSeconds: &graceSeconds},
			metav1.ListOptions{LabelSelector: pods + "," + strings.Replace(manifests.ManagedSelector, "=", "!=", 1)})
	}
	if err == nil {
		err = kube.AwaitGone(ctx, workloads, workload)
	}
	if ignoreNotFound(err) != nil {
		return fmt.Errorf("cannot stop %s %s: %w", kind.Name, name, err)
	}
	return nil
}

// deleteIfForeign leaves an object whose name the new install has taken.
func deleteIfForeign(ctx context.Context, run *controlplane.Locked, object kube.Object) error {
	client, err := run.Client.Resource(object)
	if err != nil {
		return err
	}
	live, err := client.Get(ctx, object.GetName(), metav1.GetOptions{})
	if err != nil || manifests.IsManaged(live) {
		return ignoreNotFound(err)
	}
	return run.Client.Delete(ctx, object)
}

// ReadOldEtcd is a recovery.Source.
func ReadOldEtcd(ctx context.Context, run *controlplane.Locked, progress *engine.Progress, _ int64, add func([]*etcdapi.Entry) error) (types.UID, error) {
	id := run.State().Adopting.DataID
	old, err := saved(ctx, run.Client, run.Config.Namespace())
	if old == nil {
		return id, cmp.Or[error](err, fault.New("Secret %s is gone, which says how to reach the old etcd", savedSecret))
	}
	client, done, err := etcd.Connect(ctx, run.Client, old.Manifests)
	if err != nil {
		return id, err
	}
	defer done()
	revision, err := checkOldData(ctx, client, old, id)
	if err != nil {
		return id, err
	}
	prefix, read := old.Manifests.EtcdPrefix(), 0
	return id, client.Read(ctx, prefix, revision, func(page []*etcdapi.Entry, left int) error {
		read += len(page)
		progress.Report(engine.Status{Ready: read, Desired: read + left})
		if err := old.Decrypt(ctx, page); err != nil {
			return err
		}
		return add(backupfile.Lasting(page, prefix))
	})
}

// checkOldData returns the old etcd's revision, if it still has the data.
func checkOldData(ctx context.Context, client *etcdapi.Client, old *discover.Karmada, id types.UID) (int64, error) {
	value, revision, err := client.Get(ctx, old.Manifests.EtcdPrefix()+backupfile.IdentityKey)
	if err != nil {
		return 0, fmt.Errorf("cannot read the old etcd: %w", err)
	}
	if backupfile.Identity(value) != id {
		return 0, fault.New("the old etcd has lost its data").Hintf("Restore the backup from before the adoption; it is in the directory backups, beside the kubeconfig.")
	}
	return revision, nil
}

package adopt

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/discover"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Undo goes back to the old install, while its etcd still has the data.
func Undo(ctx context.Context, in *controlplane.Installation) (op controlplane.Operation, err error) {
	if err := in.MustExist(ctx); err != nil {
		return op, err
	}
	if !in.Stored.CanUndoAdoption() {
		return op, fault.Refusef("Karmada on %s has no unfinished adoption with an old etcd to go back to", in.Target())
	}
	op = controlplane.Operation{
		From: in, Record: func(record *state.State) { record.Adopting.Undoing = true },
		Summarize: func(_ context.Context, _ *controlplane.Locked, _ event.Sink, result *event.Result) {
			result.Summary = fmt.Sprintf("Karmada on %s runs as it did before the adoption.", in.Target())
			result.Next = []string{in.Commands().Installer("status")}
		},
	}
	op.Plan.Summary = fmt.Sprintf("Karmada on %s goes back to the old workloads, and to the data in the old etcd.", in.Target())
	if in.Stored.Adopting.Undoing {
		return op, nil
	}
	op.Checks = []controlplane.Check{{Run: func(ctx context.Context) error { return checkWayBack(ctx, in) }}}
	if in.Stored.Restoring.Stage != state.Loading {
		op.Backup = controlplane.Backup{Before: "undo"}
		op.Plan.Add("The copy of the data", event.Change{Effect: event.EffectDelete, Cluster: event.OnHost, Object: in.Manifests().NameOf(config.NameEtcd),
			Detail: "Any change to Karmada since the adoption began is then only in a backup, and Karmada rolls it back on the members."})
	}
	return op, nil
}

func checkWayBack(ctx context.Context, in *controlplane.Installation) error {
	old, err := saved(ctx, in.Host, in.Config.Namespace())
	if old == nil {
		return cmp.Or[error](err, fault.Refusef("Secret %s is gone, which had the old objects", savedSecret))
	}
	client, done, err := etcd.Connect(ctx, in.Host, old.Manifests)
	if err != nil {
		return err
	}
	defer done()
	if _, err := checkOldData(ctx, client, old, in.Stored.Adopting.DataID); err != nil {
		return fault.From(err).WithKind(fault.Refused)
	}
	return nil
}

// PutBack restores the old objects, and lets their owner act again. A Service is changed in place, so its address stays.
func PutBack(ctx context.Context, run *controlplane.Locked, old *discover.Karmada, _ *engine.Progress) error {
	var supporting, deployments []kube.Object
	for _, secret := range old.Objects.Secrets {
		supporting = append(supporting, secret)
	}
	for _, service := range old.Objects.Services {
		supporting = append(supporting, service)
	}
	for _, budget := range old.Objects.Budgets {
		supporting = append(supporting, budget)
	}
	for _, deployment := range old.Objects.Deployments {
		deployments = append(deployments, deployment)
	}
	for _, objects := range [][]kube.Object{supporting, deployments} {
		if err := kube.Parallel(ctx, objects, func(ctx context.Context, object kube.Object) error { return putBack(ctx, run.Client, object) }); err != nil {
			return err
		}
	}
	return ownerOf(run.Client, old).attach(ctx)
}

// putBack leaves an object alone that the adoption has not written.
func putBack(ctx context.Context, host *kube.Cluster, object kube.Object) error {
	manifest, err := kube.Manifest(object)
	if err != nil {
		return err
	}
	client, err := host.Resource(object)
	if err != nil {
		return err
	}
	manifest.SetUID("")
	manifest.SetResourceVersion("")
	switch live, err := client.Get(ctx, object.GetName(), metav1.GetOptions{}); {
	case apierrors.IsNotFound(err):
		_, err = client.Create(ctx, manifest, metav1.CreateOptions{})
		return err
	case err != nil || !manifests.IsManaged(live):
		return err
	default:
		manifest.SetResourceVersion(live.GetResourceVersion())
		_, err = client.Update(ctx, manifest, metav1.UpdateOptions{})
		return err
	}
}

// AwaitOld waits until the old Deployments are ready. They all start at once, so some crash before the API answers.
func AwaitOld(ctx context.Context, run *controlplane.Locked, old *discover.Karmada, progress *engine.Progress) error {
	observer := rollout.Observe(ctx, run.Client, run.Config.Namespace(), kube.Selector{})
	return kube.Until(ctx, func() (bool, error) {
		status := engine.Status{Desired: len(old.Objects.Deployments)}
		for _, name := range slices.Sorted(maps.Keys(old.Objects.Deployments)) {
			if w, found := observer.Workload(old.Manifests.NameOf(name)); found && w.Done {
				status.Ready++
			} else {
				status.Detail = cmp.Or(status.Detail, "waiting for "+old.Manifests.NameOf(name))
			}
		}
		progress.Report(status)
		return status.Ready == status.Desired, nil
	}, observer.Signals()...)
}

package member

import (
	"context"
	"fmt"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Deregister removes the member from the control plane, and waits until its Cluster is gone.
func (u *Unjoin) Deregister(ctx context.Context, progress *engine.Progress) error {
	// Deleting the namespace prevents new Works at once, and empties it only some seconds later.
	// That leaves the second pass time for any Work that was made during the first.
	for _, next := range []func(context.Context) error{u.deleteWorks, u.deleteExecutionSpace, u.deleteWorks, u.deleteCluster} {
		if err := next(ctx); err != nil {
			return err
		}
	}
	clusters := kube.Watch[*clusterv1alpha1.Cluster](ctx, u.plane.Karmada.ClusterV1alpha1().Clusters(), kube.Named(u.Name))
	works := kube.Watch[*workv1alpha1.Work](ctx, u.plane.Karmada.WorkV1alpha1().Works(u.executionSpace()), kube.Selector{})
	return kube.Until(ctx, func() (bool, error) {
		cluster, found := clusters.Get("", u.Name)
		if !found || cluster.UID != u.record.UID {
			return true, nil
		}
		remaining := works.Items()
		progress.Report(u.deletionStatus(cluster, remaining))
		if err := kube.Parallel(ctx, slices.DeleteFunc(remaining, u.isDeleted), u.deleteWork); err != nil {
			return false, err
		}
		if u.Force && slices.ContainsFunc(cluster.Finalizers, isForeign) {
			return false, u.removeForeignFinalizers(ctx, cluster)
		}
		return false, nil
	}, clusters, works)
}

func (u *Unjoin) deleteExecutionSpace(ctx context.Context) error {
	return u.plane.API.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: u.executionSpace()}})
}

// deleteCluster deletes the Cluster last, so that a rerun still finds the rest. Its tokens are deleted with it.
func (u *Unjoin) deleteCluster(ctx context.Context) error {
	if u.record.Spec.SyncMode == Pull {
		lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: accessNamespace, Name: agentLease(u.Name)}}
		if err := kube.Parallel(ctx, append(agentRBAC(u.Name, ""), lease), u.plane.API.Delete); err != nil {
			return err
		}
	}
	options := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(u.record.UID))}
	if u.unregistered() { // its tokens have no owner, and its agent may have made a Cluster since the check
		options.Preconditions = nil
		if err := kube.Parallel(ctx, (&Join{JoinRequest: JoinRequest{Name: u.Name}}).tokenSecrets(nil, nil), u.plane.API.Delete); err != nil {
			return err
		}
	}
	if err := u.plane.API.Delete(ctx, startRecord(u.Name)); err != nil {
		return err
	}
	if err := u.plane.Karmada.ClusterV1alpha1().Clusters().Delete(ctx, u.Name, options); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("cannot delete cluster %s: %w", u.Name, err)
	}
	return nil
}

func (u *Unjoin) deleteWorks(ctx context.Context) error {
	works, err := u.plane.Karmada.WorkV1alpha1().Works(u.executionSpace()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("cannot list the Works of %s: %w", u.Name, err)
	}
	return kube.Parallel(ctx, works.Items, func(ctx context.Context, work workv1alpha1.Work) error { return u.deleteWork(ctx, &work) })
}

// deleteWork deletes a Work so that nothing acts on its deletion: it is gone at once, and preserves its resources
// in case another finalizer blocks it. Resource versions ensure that Karmada undoes neither in between.
func (u *Unjoin) deleteWork(ctx context.Context, seen *workv1alpha1.Work) error {
	works := u.plane.Karmada.WorkV1alpha1().Works(seen.Namespace)
	err := kube.RetryOnConflict(ctx, func() error {
		work, err := works.Get(ctx, seen.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		patch := kube.Patch(kube.Metadata{ResourceVersion: work.ResourceVersion, Finalizers: new(u.finalizersToKeep(work))},
			map[string]bool{"preserveResourcesOnDeletion": true})
		if work, err = works.Patch(ctx, work.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return err
		}
		return works.Delete(ctx, work.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &work.ResourceVersion}})
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("cannot delete Work %s: %w", seen.Name, err)
	}
	return nil
}

func (u *Unjoin) finalizersToKeep(work *workv1alpha1.Work) []string {
	return slices.DeleteFunc(slices.Clone(work.Finalizers), func(finalizer string) bool { return u.Force || !isForeign(finalizer) })
}

func (u *Unjoin) isDeleted(work *workv1alpha1.Work) bool {
	return work.DeletionTimestamp != nil && len(u.finalizersToKeep(work)) == len(work.Finalizers)
}

func isForeign(finalizer string) bool { return !strings.HasPrefix(finalizer, "karmada.io/") }

func (u *Unjoin) removeForeignFinalizers(ctx context.Context, cluster *clusterv1alpha1.Cluster) error {
	patch := kube.Metadata{ResourceVersion: cluster.ResourceVersion, Finalizers: new(slices.DeleteFunc(slices.Clone(cluster.Finalizers), isForeign))}.Patch()
	_, err := u.plane.Karmada.ClusterV1alpha1().Clusters().Patch(ctx, u.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) { // the watch brings the newer state
		return nil
	}
	return err
}

func (u *Unjoin) deletionStatus(cluster *clusterv1alpha1.Cluster, works []*workv1alpha1.Work) engine.Status {
	const hint = "Wait for the controller that owns the finalizer, or pass --force to remove it."
	blocks := func(finalizers []string) bool { return !u.Force && slices.ContainsFunc(finalizers, isForeign) }
	var remaining []string
	for _, work := range works {
		remaining = append(remaining, fmt.Sprintf("%s (%s)", work.Name, strings.Join(work.Finalizers, ", ")))
	}
	switch {
	case len(remaining) > 0:
		return engine.Status{
			Detail: "waiting for the Works to be deleted", Problem: "finalizers block the deletion of the Works " + fault.FirstFew(remaining), Hint: hint,
			Abnormal: slices.ContainsFunc(works, func(work *workv1alpha1.Work) bool { return blocks(work.Finalizers) }),
		}
	case slices.Contains(cluster.Finalizers, util.ClusterControllerFinalizer):
		return engine.Status{
			Detail: "waiting for Karmada to remove the member from its bindings",
			Hint:   u.plane.StatusHint("This needs karmada-controller-manager and karmada-scheduler"),
		}
	default:
		return engine.Status{
			Detail: "waiting for the Cluster to be deleted", Problem: "finalizers block the deletion of the Cluster: " + strings.Join(cluster.Finalizers,
				", "), Hint: hint,
			Abnormal: blocks(cluster.Finalizers),
		}
	}
}

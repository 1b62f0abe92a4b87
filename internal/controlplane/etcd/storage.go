package etcd

import (
	"context"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// DiscardUnusedStorage deletes the StatefulSet and claims of an earlier run that stored no data, if the storage settings have changed.
// They cannot be edited. It runs before the new keys and config are stored, and returns what to record with those, or nil.
func DiscardUnusedStorage(ctx context.Context, run *controlplane.Locked) (func(*state.State), error) {
	m, stored := run.Manifests(), run.Stored
	if m.Keys[pki.EtcdCA].Cert == nil && run.Config.Etcd.Local.OrphanedData == config.WipeOrphans && !m.EtcdOnHostPath() {
		return nil, kube.DeleteAll(ctx, run.Client, m.EtcdVolumes())
	}
	if stored == nil {
		return nil, nil
	}
	earlier := manifests.Builder{Config: &stored.Config, Facts: stored.Facts}
	if stored.HoldsData {
		if len(earlier.Facts.EtcdNodes) == 1 && !slices.Contains(m.Facts.EtcdNodes, earlier.Facts.EtcdNodes[0]) {
			// Its node is gone, and the user has accepted that.
			return func(record *state.State) { record.Prepared, record.Facts.DataID = false, "" }, nil
		}
		return nil, nil
	}
	sameNodes := slices.Equal(earlier.Facts.EtcdNodes, m.Facts.EtcdNodes)
	// On emptyDir, a changed StatefulSet would keep its pod.
	samePod := !m.EtcdOnEmptyDir() || equality.Semantic.DeepEqual(earlier.Pod(config.NameEtcd).Spec, m.Pod(config.NameEtcd).Spec)
	if earlier.EtcdMembers() == 0 || preflight.Storage(earlier.Config) == preflight.Storage(run.Config) && sameNodes && samePod {
		return nil, nil
	}
	// A provisioned volume may hold data from before this install. Deleting its claim would destroy that.
	unused := slices.DeleteFunc(earlier.EtcdVolumes(), func(object kube.Object) bool {
		claim, found := run.Observer.Claims.Get(object.GetNamespace(), object.GetName())
		return found && claim.Status.Phase == corev1.ClaimBound && !earlier.EtcdOnHostPath()
	})
	return func(record *state.State) { record.Prepared = false }, kube.DeleteAll(ctx, run.Client, append(unused, earlier.Workload(config.NameEtcd)))
}

// PrepareStorage binds etcd's claims, and has a Job check and prepare each directory on a node.
func PrepareStorage(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
	m := run.Manifests()
	set, found := run.Observer.StatefulSets.Get(run.Config.Namespace(), m.NameOf(config.NameEtcd))
	if found && set.Status.ReadyReplicas > 0 && run.HoldsData() && !run.Config.Etcd.StartEmpty {
		return engine.Skip("already in use")
	}
	if !m.EtcdOnHostPath() && !m.EtcdUsesClaims() {
		return engine.Skip("emptyDir needs none")
	}
	return prepareMembers(ctx, run, progress, m.AllEtcdMembers()...)
}

func prepareMembers(ctx context.Context, run *controlplane.Locked, progress *engine.Progress, members ...int) error {
	if err := bindClaims(ctx, run, progress, members...); err != nil {
		return err
	}
	err := kube.Parallel(ctx, members, func(ctx context.Context, member int) error {
		if !inNodeDirectory(ctx, run, member) {
			return nil
		}
		return run.Observer.RunJob(ctx, run.Manifests().PrepareJob(member), progress)
	})
	if err != nil {
		return err
	}
	return run.UpdateState(ctx, func(record *state.State) { record.Prepared = true })
}

// runOnData runs a Job on the data of each member. A claim that still waits for its pod has none.
func runOnData(ctx context.Context, run *controlplane.Locked, progress *engine.Progress, job func(member int) *batchv1.Job, members ...int) error {
	m := run.Manifests()
	return kube.Parallel(ctx, members, func(ctx context.Context, member int) error {
		if claim, found := run.Observer.Claims.Get(run.Config.Namespace(), m.EtcdClaim(member).Name); m.EtcdOnHostPath() ||
			found && claim.Status.Phase == corev1.ClaimBound {
			return run.Observer.RunJob(ctx, job(member), progress)
		}
		return nil
	})
}

// releaseStorage deletes a member's claim, and the volume that karmada-install made for it. A hostPath keeps its files.
func releaseStorage(ctx context.Context, run *controlplane.Locked, progress *engine.Progress, member int) error {
	m := run.Manifests()
	if err := kube.DeleteAll(ctx, run.Client, m.EtcdStorage(member)); err != nil {
		return err
	}
	claim := m.EtcdClaim(member)
	progress.Report(engine.Status{Detail: "waiting for claim " + claim.Name + " to be deleted"})
	return kube.Until(ctx, func() (bool, error) {
		_, found := run.Observer.Claims.Get(claim.Namespace, claim.Name)
		return !found, nil
	}, run.Observer.Claims)
}

func bindClaims(ctx context.Context, run *controlplane.Locked, progress *engine.Progress, members ...int) error {
	m := run.Manifests()
	if !m.EtcdUsesClaims() {
		return nil
	}
	for _, member := range members {
		for _, object := range m.EtcdStorage(member) {
			if err := createIfMissing(ctx, run, object, progress); err != nil {
				return err
			}
		}
	}
	return kube.Until(ctx, func() (bool, error) {
		for bound, member := range members {
			claim, found := run.Observer.Claims.Get(run.Config.Namespace(), m.EtcdClaim(member).Name)
			if !found || claim.DeletionTimestamp != nil {
				return false, nil
			}
			if claim.Status.Phase != corev1.ClaimBound && !waitsForConsumer(run, claim) {
				progress.Report(rollout.WithFinding(engine.Status{Ready: bound, Desired: len(members)}, run.Observer.ExplainClaim(ctx, claim)))
				return false, nil
			}
		}
		return true, nil
	}, run.Observer.Signals()...)
}

// createIfMissing creates a volume or claim unless it is there. One that is being deleted is created again once it is gone.
func createIfMissing(ctx context.Context, run *controlplane.Locked, object kube.Object, progress *engine.Progress) error {
	resource, err := run.Client.Resource(object)
	if err != nil {
		return err
	}
	watched, present := kube.Watch[kube.Object](ctx, resource, kube.Named(object.GetName())), false
	err = kube.Until(ctx, func() (bool, error) {
		existing, found := watched.Get(object.GetNamespace(), object.GetName())
		present = found
		if found && existing.GetDeletionTimestamp() != nil {
			progress.Report(engine.Status{Detail: "the earlier " + object.GetName() + " is still being deleted"})
			return false, nil
		}
		return true, nil
	}, watched)
	if err == nil && !present {
		_, err = run.Client.Apply(ctx, object)
	}
	return err
}

// waitsForConsumer reports whether a claim waits for its pod.
func waitsForConsumer(run *controlplane.Locked, claim *corev1.PersistentVolumeClaim) bool {
	return slices.ContainsFunc(run.Survey.StorageClasses, func(class storagev1.StorageClass) bool {
		return class.Name == ptr.Deref(claim.Spec.StorageClassName, "") && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
	})
}

// inNodeDirectory reports whether a member's data is in a plain directory of a node, which only a Job can prepare or empty.
func inNodeDirectory(ctx context.Context, run *controlplane.Locked, member int) bool {
	m := run.Manifests()
	if !m.EtcdUsesClaims() {
		return m.EtcdOnHostPath()
	}
	claim, found := run.Observer.Claims.Get(run.Config.Namespace(), m.EtcdClaim(member).Name)
	if !found || claim.Status.Phase != corev1.ClaimBound || claim.DeletionTimestamp != nil {
		return false
	}
	if m.EtcdOnHostPath() {
		return true
	}
	// A provisioner makes its directories writable; a volume made by hand may not be.
	// The Job that fixes this runs as root, which the host may forbid.
	volume, err := run.Client.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
	return err == nil && !m.Facts.AssignsUsers && volume.Spec.HostPath != nil && volume.Annotations["pv.kubernetes.io/provisioned-by"] == "" &&
		run.Client.DryRunPod(ctx, claim.Namespace, m.PrepareJob(member).Spec.Template) == nil
}

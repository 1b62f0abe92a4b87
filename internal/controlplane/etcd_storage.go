package controlplane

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
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// discardUnusedStorage deletes the StatefulSet and claims of an earlier run that stored no data,
// if the storage settings have changed: they cannot be edited. It runs before the new keys and config are stored.
func (in *Installation) discardUnusedStorage(ctx context.Context) error {
	m, stored := in.Manifests(), in.Stored
	if m.Keys[pki.EtcdCA].Cert == nil && in.Config.Etcd.Local.OrphanedData == config.WipeOrphans && !m.EtcdOnHostPath() {
		return deleteAll(ctx, in.client, m.EtcdVolumes())
	}
	if stored == nil {
		return nil
	}
	earlier := manifests.Builder{Config: &stored.Config, Facts: stored.Facts}
	sameNodes := slices.Equal(earlier.Facts.EtcdNodes, m.Facts.EtcdNodes)
	if stored.HoldsData {
		if len(earlier.Facts.EtcdNodes) == 1 && !slices.Contains(m.Facts.EtcdNodes, earlier.Facts.EtcdNodes[0]) { // its node is gone, and the user has accepted that
			in.record.Prepared, in.record.Facts.DataID = false, ""
		}
		return nil
	}
	// On emptyDir, a changed StatefulSet would keep its pod.
	samePod := !m.EtcdOnEmptyDir() || equality.Semantic.DeepEqual(earlier.Pod(config.NameEtcd).Spec, m.Pod(config.NameEtcd).Spec)
	if earlier.EtcdMembers() == 0 || preflight.Storage(earlier.Config) == preflight.Storage(in.Config) && sameNodes && samePod {
		return nil
	}
	// A provisioned volume may hold data from before this install; deleting its claim would destroy it.
	unused := slices.DeleteFunc(earlier.EtcdVolumes(), func(object kube.Object) bool {
		claim, found := in.observer.Claims.Get(object.GetNamespace(), object.GetName())
		return found && claim.Status.Phase == corev1.ClaimBound && !earlier.EtcdOnHostPath()
	})
	if err := deleteAll(ctx, in.client, append(unused, earlier.Workload(config.NameEtcd))); err != nil {
		return err
	}
	in.record.Prepared = false
	return nil
}

// PrepareStorage binds etcd's claims, and has a Job check and prepare each directory on a node.
func (in *Installation) PrepareStorage(ctx context.Context, progress *engine.Progress) error {
	m := in.Manifests()
	if etcd, found := in.observer.StatefulSets.Get(in.Config.Namespace(), string(config.NameEtcd)); found && etcd.Status.ReadyReplicas > 0 && in.Stored != nil && in.Stored.HoldsData && !in.Config.Etcd.StartEmpty {
		return engine.Skip("already in use")
	}
	if !m.EtcdOnHostPath() && !m.EtcdUsesClaims() {
		return engine.Skip("emptyDir needs none")
	}
	return in.prepareMembers(ctx, progress, m.AllEtcdMembers()...)
}

func (in *Installation) prepareMembers(ctx context.Context, progress *engine.Progress, members ...int) error {
	if err := in.bindClaims(ctx, progress, members...); err != nil {
		return err
	}
	err := kube.Parallel(ctx, members, func(ctx context.Context, member int) error {
		if !in.inNodeDirectory(ctx, member) {
			return nil
		}
		return in.observer.RunJob(ctx, in.Manifests().PrepareJob(member), progress)
	})
	if err != nil {
		return err
	}
	return in.updateState(ctx, func(record *state.State) { record.Prepared = true })
}

// runOnData runs a Job on the data of each member. A claim that still waits for its pod has none.
func (in *Installation) runOnData(ctx context.Context, progress *engine.Progress, job func(member int) *batchv1.Job, members ...int) error {
	m := in.Manifests()
	return kube.Parallel(ctx, members, func(ctx context.Context, member int) error {
		if claim, found := in.observer.Claims.Get(in.Config.Namespace(), m.EtcdClaim(member).Name); m.EtcdOnHostPath() || found && claim.Status.Phase == corev1.ClaimBound {
			return in.observer.RunJob(ctx, job(member), progress)
		}
		return nil
	})
}

// releaseStorage deletes a member's claim, and the volume that karmada-install made for it. A hostPath keeps its files.
func (in *Installation) releaseStorage(ctx context.Context, progress *engine.Progress, member int) error {
	m := in.Manifests()
	if err := deleteAll(ctx, in.client, m.EtcdStorage(member)); err != nil {
		return err
	}
	claim := m.EtcdClaim(member)
	progress.Report(engine.Status{Detail: "waiting for claim " + claim.Name + " to be deleted"})
	return kube.Until(ctx, func() (bool, error) {
		_, found := in.observer.Claims.Get(claim.Namespace, claim.Name)
		return !found, nil
	}, in.observer.Claims)
}

func (in *Installation) bindClaims(ctx context.Context, progress *engine.Progress, members ...int) error {
	m := in.Manifests()
	if !m.EtcdUsesClaims() {
		return nil
	}
	for _, member := range members {
		for _, object := range m.EtcdStorage(member) {
			if err := in.createIfMissing(ctx, object, progress); err != nil {
				return err
			}
		}
	}
	return kube.Until(ctx, func() (bool, error) {
		for bound, member := range members {
			claim, found := in.observer.Claims.Get(in.Config.Namespace(), m.EtcdClaim(member).Name)
			if !found || claim.DeletionTimestamp != nil {
				return false, nil
			}
			if claim.Status.Phase != corev1.ClaimBound && !in.waitsForConsumer(claim) {
				progress.Report(rollout.WithFinding(engine.Status{Ready: bound, Desired: len(members)}, in.observer.ExplainClaim(ctx, claim)))
				return false, nil
			}
		}
		return true, nil
	}, in.observer.Signals()...)
}

// createIfMissing creates a volume or claim unless it is there. One that is being deleted is created again once it is gone.
func (in *Installation) createIfMissing(ctx context.Context, object kube.Object, progress *engine.Progress) error {
	resource, err := in.client.Resource(object)
	if err != nil {
		return err
	}
	watched, present := kube.Watch[kube.Object](ctx, resource, kube.Named(object.GetName())), false
	err = kube.Until(ctx, func() (bool, error) {
		existing, found := watched.Get(object.GetNamespace(), object.GetName())
		if present = found; found && existing.GetDeletionTimestamp() != nil {
			progress.Report(engine.Status{Detail: "the earlier " + object.GetName() + " is still being deleted"})
			return false, nil
		}
		return true, nil
	}, watched)
	if err == nil && !present {
		_, err = in.client.Apply(ctx, object)
	}
	return err
}

// waitsForConsumer reports whether a claim waits for its pod.
func (in *Installation) waitsForConsumer(claim *corev1.PersistentVolumeClaim) bool {
	return slices.ContainsFunc(in.survey.StorageClasses, func(class storagev1.StorageClass) bool {
		return class.Name == ptr.Deref(claim.Spec.StorageClassName, "") && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
	})
}

// inNodeDirectory reports whether a member's data is in a plain directory of a node, which only a Job can prepare or empty.
func (in *Installation) inNodeDirectory(ctx context.Context, member int) bool {
	m := in.Manifests()
	if !m.EtcdUsesClaims() {
		return m.EtcdOnHostPath()
	}
	claim, found := in.observer.Claims.Get(in.Config.Namespace(), m.EtcdClaim(member).Name)
	if !found || claim.Status.Phase != corev1.ClaimBound || claim.DeletionTimestamp != nil {
		return false
	}
	if m.EtcdOnHostPath() {
		return true
	}
	// A provisioner makes its directories writable; a volume made by hand may not be.
	// The Job that fixes this runs as root, which the host may forbid.
	volume, err := in.client.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
	return err == nil && !m.Facts.AssignsUsers && volume.Spec.HostPath != nil && volume.Annotations["pv.kubernetes.io/provisioned-by"] == "" &&
		in.client.DryRunPod(ctx, claim.Namespace, m.PrepareJob(member).Spec.Template) == nil
}

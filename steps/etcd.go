package steps

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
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

// discardUnusedStorage clears the way for storage that differs from an earlier run's, whose
// StatefulSet and claims cannot be edited. It runs before the new keys and config are stored.
func (s *session) discardUnusedStorage(ctx context.Context) error {
	p, stored := s.plan(), s.request.Stored
	if p.Keys[pki.EtcdCA].Cert == nil && s.config.Etcd.Local.OrphanedData == config.WipeOrphans && !p.EtcdOnHostPath() {
		return deleteAll(ctx, s.host, p.EtcdVolumes())
	}
	if stored == nil {
		return nil
	}
	earlier := manifests.Builder{Config: &stored.Config, Facts: stored.Facts}
	sameNodes := slices.Equal(earlier.Facts.EtcdNodes, p.Facts.EtcdNodes)
	if stored.HoldsData {
		if !sameNodes { // its node is gone, and the user has accepted that
			s.record.Prepared, s.record.Facts.DataID = false, ""
		}
		return nil
	}
	// On emptyDir, a changed StatefulSet would keep its pod.
	samePod := !p.EtcdOnEmptyDir() || equality.Semantic.DeepEqual(earlier.Pod(config.NameEtcd).Spec, p.Pod(config.NameEtcd).Spec)
	if earlier.EtcdMembers() == 0 || preflight.Storage(earlier.Config) == preflight.Storage(s.config) && sameNodes && samePod {
		return nil
	}
	// A provisioned volume may hold data from before us; deleting its claim would destroy it.
	unused := slices.DeleteFunc(earlier.EtcdVolumes(), func(object kube.Object) bool {
		claim, found := s.observer.Claims.Get(object.GetNamespace(), object.GetName())
		return found && claim.Status.Phase == corev1.ClaimBound && !earlier.EtcdOnHostPath()
	})
	if err := deleteAll(ctx, s.host, append(unused, earlier.Workload(config.NameEtcd))); err != nil {
		return err
	}
	s.record.Prepared = false
	return nil
}

func (s *session) prepareStorage(ctx context.Context, progress *engine.Progress) error {
	p := s.plan()
	if etcd, found := s.observer.StatefulSets.Get(s.config.Namespace(), stepEtcd); found && etcd.Status.ReadyReplicas > 0 && s.request.Stored != nil && s.request.Stored.HoldsData && !s.config.Etcd.StartEmpty {
		return engine.Skip("in use")
	}
	if !p.EtcdOnHostPath() && !p.EtcdUsesClaims() {
		return engine.Skip("emptyDir")
	}
	if err := s.bindClaims(ctx, progress); err != nil {
		return err
	}
	err := s.forEachEtcdMember(ctx, func(ctx context.Context, member int) error {
		if !s.inFolder(ctx, member) {
			return nil
		}
		return s.observer.RunJob(ctx, p.PrepareJob(member), progress)
	})
	if err != nil {
		return err
	}
	return s.remember(ctx, func(record *state.State) { record.Prepared = true })
}

func (s *session) bindClaims(ctx context.Context, progress *engine.Progress) error {
	p := s.plan()
	for _, object := range p.EtcdVolumes() {
		if err := s.ensure(ctx, object, progress); err != nil {
			return err
		}
	}
	if !p.EtcdUsesClaims() {
		return nil
	}
	return kube.Until(ctx, func() (bool, error) {
		for member := range p.EtcdMembers() {
			claim, found := s.observer.Claims.Get(s.config.Namespace(), p.EtcdClaim(member).Name)
			if !found || claim.DeletionTimestamp != nil {
				return false, nil
			}
			if claim.Status.Phase != corev1.ClaimBound && !s.bindsLate(claim) {
				progress.Report(rollout.Showing(engine.Status{Ready: member, Desired: p.EtcdMembers()}, s.observer.ExplainClaim(ctx, claim)))
				return false, nil
			}
		}
		return true, nil
	}, s.observer.Signals()...)
}

// ensure creates a volume or claim unless it is there. One that is being deleted is waited out first.
func (s *session) ensure(ctx context.Context, object kube.Object, progress *engine.Progress) error {
	resource, err := s.host.Resource(object)
	if err != nil {
		return err
	}
	mirror, present := kube.Watch[kube.Object](ctx, resource, kube.Named(object.GetName())), false
	err = kube.Until(ctx, func() (bool, error) {
		existing, found := mirror.Get(object.GetNamespace(), object.GetName())
		if present = found; found && existing.GetDeletionTimestamp() != nil {
			progress.Report(engine.Status{Detail: "the earlier " + object.GetName() + " is still being deleted"})
			return false, nil
		}
		return true, nil
	}, mirror)
	if err == nil && !present {
		_, err = s.host.Apply(ctx, object)
	}
	return err
}

// bindsLate reports whether a claim waits for its pod.
func (s *session) bindsLate(claim *corev1.PersistentVolumeClaim) bool {
	return slices.ContainsFunc(s.survey.StorageClasses, func(class storagev1.StorageClass) bool {
		return class.Name == ptr.Deref(claim.Spec.StorageClassName, "") && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
	})
}

func (s *session) forEachEtcdMember(ctx context.Context, work func(ctx context.Context, member int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for member := range s.plan().EtcdMembers() {
		group.Go(func() error { return work(ctx, member) })
	}
	return group.Wait()
}

// inFolder reports whether a member's data is in a plain directory of a node, which only a Job can prepare or empty.
func (s *session) inFolder(ctx context.Context, member int) bool {
	p := s.plan()
	if !p.EtcdUsesClaims() {
		return p.EtcdOnHostPath()
	}
	claim, found := s.observer.Claims.Get(s.config.Namespace(), p.EtcdClaim(member).Name)
	if !found || claim.Status.Phase != corev1.ClaimBound || claim.DeletionTimestamp != nil {
		return false
	}
	if p.EtcdOnHostPath() {
		return true
	}
	// A provisioner makes its folders writable; a volume made by hand may not be. Where root
	// is forbidden, there is nothing that we could do about it.
	volume, err := s.host.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
	return err == nil && !p.Facts.AssignsUsers && volume.Spec.HostPath != nil && volume.Annotations["pv.kubernetes.io/provisioned-by"] == "" &&
		s.host.DryRunPod(ctx, claim.Namespace, p.PrepareJob(member).Spec.Template) == nil
}

// rollOutEtcd gives a new API server a head start once a lone etcd is sure to be quick: its pod has a node, its
// volume and its image. The API server needs longer to get to its first request than that etcd does to answer.
func (s *session) rollOutEtcd(ctx context.Context, progress *engine.Progress) error {
	p := s.plan()
	if _, exists := s.observer.Workload(stepAPIServer); !exists && p.EtcdMembers() == 1 {
		defer alongside(ctx, func(ctx context.Context) {
			if s.observer.Launching(ctx, stepEtcd) == nil {
				_, _ = s.host.Apply(ctx, p.Workload(config.NameAPIServer)) // its own step applies it again, and reports
			}
		})()
	}
	return s.rollOutStorage(config.NameEtcd)(ctx, progress)
}

package etcd

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcdapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine"
)

// PrepareEmptyStorage has etcd start again as a new one, for a restore. Old data that is in no backup is kept beside the new.
func PrepareEmptyStorage(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
	m := run.Manifests()
	if m.EtcdOnEmptyDir() {
		return engine.Skip("emptyDir needs none")
	}
	for _, member := range m.AllEtcdMembers() {
		if storageIsGone(ctx, run, member) {
			if err := releaseStorage(ctx, run, progress, member); err != nil {
				return err
			}
		}
	}
	if err := prepareMembers(ctx, run, progress, m.AllEtcdMembers()...); err != nil {
		return err
	}
	if run.State().Restoring.BackedUp {
		return runOnData(ctx, run, progress, m.EmptyJob, m.AllEtcdMembers()...)
	}
	return runOnData(ctx, run, progress, m.SetAsideJob, m.AllEtcdMembers()...)
}

// storageIsGone reports whether a member's claim has lost its volume, or its volume the node that it is tied to.
func storageIsGone(ctx context.Context, run *controlplane.Locked, member int) bool {
	m := run.Manifests()
	if claim, found := run.Observer.Claims.Get(run.Config.Namespace(), m.EtcdClaim(member).Name); found && claim.Status.Phase == corev1.ClaimLost {
		return true
	}
	if !m.EtcdOnHostPath() || !m.EtcdUsesClaims() {
		return false
	}
	wanted := m.EtcdStorage(member)[0].(*corev1.PersistentVolume)
	volume, err := run.Client.CoreV1().PersistentVolumes().Get(ctx, wanted.Name, metav1.GetOptions{})
	return err == nil && (volume.Status.Phase == corev1.VolumeReleased || !equality.Semantic.DeepEqual(volume.Spec.NodeAffinity, wanted.Spec.NodeAffinity))
}

// Seed has a revision above any that a client may have seen, so that old watches get 410 and list again.
// The clock makes it higher than that of an earlier load of the same data, unless etcd had over 10,000 writes a second.
func Seed(c *config.Config, revision int64) (seed manifests.EtcdSeed, err error) {
	if c.Etcd.IsExternal() {
		return seed, nil
	}
	const writesSinceBackup = 1_000_000_000 // as etcd's recovery guide suggests
	seed.Database, err = etcdapi.SeedDatabase(max(revision+writesSinceBackup, time.Now().UnixMilli()*10))
	return seed.WithImageOf(c), err
}

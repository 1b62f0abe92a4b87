package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// Restore puts a backup into etcd while no API server runs. It ends with the control plane held; Resume continues from there.
type Restore struct {
	*Reconciler
	File *backup.File

	sameHost bool
	// loaded is set if an earlier run has put this backup into etcd, and etcdWorks if its members can take the backup as they are.
	loaded, etcdWorks bool
}

// Begin backs up what the restore replaces, and records that etcd's data is not to be used.
func (r *Restore) Begin(ctx context.Context, emit event.Sink) error {
	var earlier state.Restoring
	if r.Stored != nil {
		earlier = r.Stored.Restoring
	}
	r.etcdWorks = r.replacesData() && r.exists() && r.Stored.EtcdPods == 0 &&
		firstUnhealthy(etcd.CheckHealth(ctx, r.client, r.Manifests(), r.Stored.EtcdMembers())) == nil
	r.loaded = r.etcdWorks && earlier.Checksum == r.File.Checksum && earlier.Stage != state.Loading && r.findDataLoss(ctx) == nil
	if r.loaded {
		return r.begin(ctx, emit, func(*state.State) {})
	}
	restoring := state.Restoring{Checksum: r.File.Checksum, Taken: r.File.Taken, Stage: state.Loading, OldAddress: earlier.OldAddress}
	switch {
	case earlier.Stage == state.Loading:
	case r.replacesData():
		r.backUpBeforeRepair(ctx, emit, "restore")
	default:
		restoring.OldAddress = backedUp(r.File).Endpoint()
		if err := r.guardExternalEtcd(ctx, emit); err != nil {
			return err
		}
	}
	return r.begin(ctx, emit, func(record *state.State) {
		record.Status, record.Operation, record.Restoring = state.Unfinished, state.Restore, restoring
		record.Verified, record.BeforeUpgrade, record.EtcdPods, record.Replacing = state.VersionsOf(r.Config), nil, 0, state.Replacing{}
	})
}

// leaseRenewal is longer than a controller takes to renew its leader Lease.
const leaseRenewal = 3 * time.Second

// guardExternalEtcd looks at the data that a new install would replace: it may be another's, or in use by the old host.
func (r *Restore) guardExternalEtcd(ctx context.Context, emit event.Sink) error {
	m := r.Manifests()
	if !r.Config.Etcd.IsExternal() {
		return nil
	}
	client, done, err := connectToEtcd(ctx, r.client, m)
	if err != nil {
		return err
	}
	defer done()
	value, revision, err := client.Get(ctx, m.EtcdPrefix()+backup.IdentityKey)
	if err != nil || value == nil {
		return err
	}
	const otherPrefix = "give another --external-etcd-key-prefix"
	if backup.Identity(value) != r.File.DataID && r.Config.Etcd.Local.OrphanedData != config.WipeOrphans {
		return fault.Refusef("the external etcd holds other data than the backup's under %s", m.EtcdPrefix()).Hintf("Pass --etcd-orphaned-data=wipe to replace it, or %s.", otherPrefix)
	}
	select {
	case <-ctx.Done():
	case <-time.After(leaseRenewal):
	}
	if inUse, err := client.ChangedSince(ctx, m.EtcdPrefix()+backup.LeasesKey, revision); err != nil || inUse {
		return cmp.Or[error](err, fault.Refusef("a control plane is still using the external etcd under %s", m.EtcdPrefix()).Hintf("Stop it first, or %s.", otherPrefix))
	}
	if err := r.backUp(ctx, emit, &state.State{Config: r.Config.Lasting(), Facts: m.Facts, HoldsData: true}, "restore"); err != nil {
		emit.Warnf("Continuing without a backup: %v", err)
	}
	return nil
}

// UnlessLoaded skips a step that an earlier run of the same restore has finished.
func (r *Restore) UnlessLoaded(do engine.StepFunc) engine.StepFunc {
	return func(ctx context.Context, progress *engine.Progress) error {
		if r.loaded {
			return engine.Skip("an earlier run did this")
		}
		return do(ctx, progress)
	}
}

// Stop deletes every workload that uses etcd's data. A garbage collector that saw half of it would delete the rest, on the members too.
// A local etcd restarts as well: one whose directory was deleted goes on writing to files that no longer exist.
func (r *Restore) Stop(ctx context.Context, progress *engine.Progress) error {
	m := r.Manifests()
	stops := func(name config.Name) bool {
		return name != config.NameEtcd && name != config.NameWebhook && slices.Contains(config.ComponentNames, name)
	}
	for _, deployment := range r.observer.Deployments.Items() {
		if stops(config.Name(deployment.Name)) {
			if err := r.client.Delete(ctx, deployment); err != nil {
				return err
			}
		}
	}
	err := r.awaitPodsGone(ctx, progress, func(pod *corev1.Pod) bool {
		// They have nothing to save, and without etcd an API server takes its whole grace period.
		if stops(componentOf(pod)) && ptr.Deref(pod.DeletionGracePeriodSeconds, 0) > 1 {
			_ = r.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))})
		}
		return stops(componentOf(pod))
	})
	if err != nil || m.EtcdMembers() == 0 || m.EtcdOnEmptyDir() && r.etcdWorks {
		return err
	}
	return r.stopEtcd(ctx, progress)
}

// PrepareStorage has an etcd that does not work start again as a new one. Its old data is kept beside the new.
func (r *Restore) PrepareStorage(ctx context.Context, progress *engine.Progress) error {
	m := r.Manifests()
	if m.EtcdOnEmptyDir() {
		return engine.Skip("emptyDir needs none")
	}
	for _, member := range m.AllEtcdMembers() {
		if r.storageIsGone(ctx, member) {
			if err := r.releaseStorage(ctx, progress, member); err != nil {
				return err
			}
		}
	}
	if err := r.prepareMembers(ctx, progress, m.AllEtcdMembers()...); err != nil || r.etcdWorks {
		return err
	}
	return r.setDataAside(ctx, progress, m.AllEtcdMembers()...)
}

// storageIsGone reports whether a member's claim has lost its volume, or its volume the node that it is tied to.
func (r *Restore) storageIsGone(ctx context.Context, member int) bool {
	m := r.Manifests()
	if claim, found := r.observer.Claims.Get(r.Config.Namespace(), m.EtcdClaim(member).Name); found && claim.Status.Phase == corev1.ClaimLost {
		return true
	}
	if !m.EtcdOnHostPath() || !m.EtcdUsesClaims() {
		return false
	}
	wanted := m.EtcdStorage(member)[0].(*corev1.PersistentVolume)
	volume, err := r.client.CoreV1().PersistentVolumes().Get(ctx, wanted.Name, metav1.GetOptions{})
	return err == nil && (volume.Status.Phase == corev1.VolumeReleased || !equality.Semantic.DeepEqual(volume.Spec.NodeAffinity, wanted.Spec.NodeAffinity))
}

// Load replaces etcd's keys with the backup's, and suspends every Work on the way, so that no agent ever sees one that is not.
func (r *Restore) Load(ctx context.Context, progress *engine.Progress) error {
	m := r.Manifests()
	client, done, err := connectToEtcd(ctx, r.client, m)
	if err != nil {
		return err
	}
	defer done()
	revision, err := client.Clear(ctx, m.EtcdPrefix())
	if err == nil && !r.Config.Etcd.IsExternal() { // the history of an external one is not ours alone
		err = client.Compact(ctx, revision)
	}
	if err != nil {
		return fmt.Errorf("cannot empty etcd: %w", err)
	}
	loaded := 0
	err = r.File.Data(func(page []*etcd.Entry) error {
		held, err := backup.Hold(page, r.Config.Namespace(), m.EtcdPrefix())
		if err != nil {
			return err
		}
		if err := client.Put(ctx, held); err != nil {
			return fmt.Errorf("cannot write to etcd: %w", err)
		}
		loaded += len(page)
		progress.Report(engine.Status{Ready: loaded, Desired: r.File.Objects})
		return nil
	})
	if err != nil {
		return err
	}
	return r.updateState(ctx, func(record *state.State) {
		record.Restoring.Stage, record.Facts.DataID, record.HoldsData = state.Held, r.File.DataID, true
		record.Facts.SecretsEncrypted = false // the backup may be from before they were
		if r.sameHost && record.Restoring.OldAddress == m.Endpoint() {
			record.Restoring.OldAddress = ""
		}
	})
}

// Finish says what the backup could not bring back.
func (r *Restore) Finish(ctx context.Context, emit event.Sink, result *event.Result) {
	if !result.OK {
		return
	}
	result.Summary = fmt.Sprintf("The backup from %s is restored. %s", r.File.Taken.Format(time.RFC3339), result.Summary)
	running, _ := r.estimatedMembers(ctx)
	for _, member := range r.File.Estimators {
		if !slices.Contains(running, member) {
			emit(fault.Warning.Findingf("Member %s had an estimator, which a backup does not hold.", member).
				WithHint(fault.CommandHint("Once the control plane runs, join it again, with --mode pull if it has an agent", r.Commands().Installer("join", member, "--estimator", "--cluster-kubeconfig", "FILE"))).Notice())
		}
	}
}

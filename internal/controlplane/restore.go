package controlplane

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/controlplane/users"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// Restore puts a backup into etcd while no API server runs. It ends with the control plane held; Resume continues from there.
type Restore struct {
	*Reconciler
	File *backup.File
	// Hold changes each page of the backup, so that nothing in it reaches a member.
	Hold func([]*etcd.Entry) ([]*etcd.Entry, error)

	sameHost bool
	// endedUsers are in the backup, and were not restored.
	endedUsers []users.Stored
	usersKnown bool
}

// Begin backs up what the restore replaces, and records that etcd's data is not to be used.
func (r *Restore) Begin(ctx context.Context, emit event.Sink) (err error) {
	var restoring state.Restoring
	if r.Stored != nil {
		restoring.OldAddress = r.Stored.Restoring.OldAddress
	}
	switch {
	case r.Stored != nil && r.Stored.Restoring.Stage == state.Loading:
		restoring = r.Stored.Restoring
	case r.replacesData():
		err = r.saveCurrentData(ctx, emit, &restoring)
	default:
		restoring.OldAddress = backedUp(r.File).Endpoint()
		err = r.guardExternalEtcd(ctx, emit)
	}
	if err != nil {
		return err
	}
	restoring.Checksum, restoring.Taken, restoring.Stage = r.File.Checksum, r.File.Taken, state.Loading
	r.usersKnown = restoring.UsersKnown
	// The backup's Secrets need its own key. Until now the host's was needed, for the backup above.
	if key := r.File.Keys[pki.Encryption]; key.Key != nil {
		r.keys[pki.Encryption] = key
	}
	return r.begin(ctx, emit, func(record *state.State) {
		record.Status, record.Operation, record.Restoring = state.Unfinished, state.Restore, restoring
		record.Verified, record.BeforeUpgrade, record.EtcdPods, record.Replacing = state.VersionsOf(r.Config), nil, 0, state.Replacing{}
		record.Facts.KnowEncryptionKey(r.Config) // every API server stops before the load
	})
}

// Stop deletes every workload that uses etcd's data. A garbage collector that saw half of it would delete the rest, on the members too.
// The webhook stops too, so that it keeps nothing of the old data in its cache.
func (r *Restore) Stop(ctx context.Context, progress *engine.Progress) error {
	m := r.Manifests()
	stops := func(name config.Name) bool {
		return name != config.NameEtcd && slices.Contains(config.ComponentNames, name)
	}
	for _, deployment := range r.observer.Deployments.Items() {
		name := config.Name(deployment.Name)
		if !stops(name) {
			continue
		}
		// The pods have nothing to save, and a server with open watches takes its whole grace period. That cannot be shortened later.
		for _, pod := range r.observer.Pods.Items() {
			if componentOf(pod) == name {
				_ = r.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))})
			}
		}
		if err := r.client.Delete(ctx, deployment); err != nil {
			return err
		}
	}
	err := r.awaitPodsGone(ctx, progress, func(pod *corev1.Pod) bool { return stops(componentOf(pod)) })
	if err != nil || m.EtcdMembers() == 0 {
		return err
	}
	return r.stopEtcd(ctx, progress)
}

// PrepareStorage has etcd start again as a new one. Old data that is in no backup is kept beside the new.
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
	if err := r.prepareMembers(ctx, progress, m.AllEtcdMembers()...); err != nil {
		return err
	}
	if r.State().Restoring.BackedUp {
		return r.runOnData(ctx, progress, m.EmptyJob, m.AllEtcdMembers()...)
	}
	return r.runOnData(ctx, progress, m.SetAsideJob, m.AllEtcdMembers()...)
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

// Load replaces etcd's keys with the backup's.
func (r *Restore) Load(ctx context.Context, progress *engine.Progress) error {
	m := r.Manifests()
	client, done, err := connectToEtcd(ctx, r.client, m)
	if err != nil {
		return err
	}
	defer done()
	revision, err := client.Clear(ctx, m.EtcdPrefix())
	if err != nil {
		return fmt.Errorf("cannot empty etcd: %w", err)
	}
	if revision < r.File.Revision { // only an external etcd can be behind
		progress.Emit(fault.Warning.Findingf("The external etcd is at revision %d, and the backup at %d. Clients from before miss every change.", revision, r.File.Revision).
			WithHint("Restart your own controllers, or raise etcd's revision with etcdutl snapshot restore --bump-revision --mark-compacted.").Notice())
	}
	loaded := 0
	err = r.File.Data(func(page []*etcd.Entry) error {
		held, err := r.prepare(ctx, m, page)
		if err != nil {
			return err
		}
		if err := client.Put(ctx, backup.ForLoading(held, r.Config.Namespace(), m.EtcdPrefix())); err != nil {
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
		record.Facts.SecretsEncrypted = m.Encrypts()
		if r.sameHost && record.Restoring.OldAddress == m.Endpoint() {
			record.Restoring.OldAddress = ""
		}
	})
}

// prepare turns a page of the backup into what etcd gets. Even a backup from before encryptSecrets brings no plain value there.
func (r *Restore) prepare(ctx context.Context, m manifests.Builder, page []*etcd.Entry) ([]*etcd.Entry, error) {
	key := backup.ValueKey(m.Keys[pki.Encryption].Key)
	if err := key.Decrypt(ctx, page); err != nil {
		return nil, err
	}
	page, err := r.withoutRevokedUsers(page)
	if err != nil {
		return nil, err
	}
	page, err = r.Hold(page)
	if err == nil && m.Encrypts() {
		err = key.Encrypt(ctx, page)
	}
	return page, err
}

// Finish says what the backup could not bring back.
func (r *Restore) Finish(ctx context.Context, emit event.Sink, result *event.Result) {
	if !result.OK {
		return
	}
	result.Summary = fmt.Sprintf("The backup from %s is restored. %s", r.File.Taken.Format(time.RFC3339), result.Summary)
	r.reportEndedUsers(result)
	running, _ := r.estimatedMembers(ctx)
	for _, member := range r.File.Estimators {
		if !slices.Contains(running, member) {
			emit(fault.Warning.Findingf("Member %s had an estimator, which a backup does not hold.", member).
				WithHint(fault.CommandHint("Once the control plane runs, join it again, with --mode pull if it has an agent", r.Commands().Installer("join", member, "--estimator", "--cluster-kubeconfig", "FILE"))).Notice())
		}
	}
}

func (r *Restore) reportEndedUsers(result *event.Result) {
	var names, commands []string
	for _, user := range r.endedUsers {
		names = append(names, user.Name)
		commands = append(commands, r.Commands().Installer("kubeconfig", user.Flags()...))
	}
	switch {
	case len(names) == 0:
	case r.usersKnown:
		result.Summary += fmt.Sprintf(" These users were revoked after the backup, and their old tokens stay invalid: %s.", fault.Abridge(names))
	default:
		result.Summary += " The users' tokens have ended, since any may have been revoked after the backup. The last commands issue new ones."
		result.Next = append(result.Next, commands...)
	}
}

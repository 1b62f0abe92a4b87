package recovery

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup/backupfile"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcdapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// Stop deletes every workload that uses etcd's data. A garbage collector that saw half of it would delete the rest, on the members too.
// The webhook stops too, so that it keeps nothing of the old data in its cache.
func Stop(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
	m := run.Manifests()
	stops := func(name config.Name) bool {
		return name != config.NameEtcd && slices.Contains(config.ComponentNames, name)
	}
	for _, deployment := range run.Observer.Deployments.Items() {
		name := config.Name(deployment.Name)
		if !stops(name) {
			continue
		}
		// The pods have nothing to save, and a server with open watches takes its whole grace period. That cannot be shortened later.
		for _, pod := range run.Observer.Pods.Items() {
			if manifests.ComponentOf(pod) == name {
				_ = run.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))})
			}
		}
		if err := run.Client.Delete(ctx, deployment); err != nil {
			return err
		}
	}
	err := run.Observer.AwaitPodsGone(ctx, progress, func(pod *corev1.Pod) bool { return stops(manifests.ComponentOf(pod)) })
	if err != nil || m.EtcdMembers() == 0 {
		return err
	}
	return etcd.Stop(ctx, run, progress)
}

// Source passes on each page of some data, with plain values and without a prefix, and returns its identity. revision is that of the etcd to fill.
type Source func(ctx context.Context, run *controlplane.Locked, progress *engine.Progress, revision int64, add func([]*etcdapi.Entry) error) (types.UID, error)

// Load replaces etcd's keys with those of a source, changed so that no Work is applied.
func Load(source Source) controlplane.Work {
	return func(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
		if run.State().Restoring.Stage != state.Loading {
			return engine.Skip("an earlier run did this")
		}
		m := run.Manifests()
		client, done, err := etcd.Connect(ctx, run.Client, m)
		if err != nil {
			return err
		}
		defer done()
		revision, err := client.Clear(ctx, m.EtcdPrefix())
		if err != nil {
			return fmt.Errorf("cannot empty etcd: %w", err)
		}
		write := func(page []*etcdapi.Entry) error {
			if m.Encrypts() { // even data from before encryptSecrets brings no plain value
				if err := backupfile.ValueKey(m.Keys[pki.Encryption].Key).Encrypt(ctx, page); err != nil {
					return err
				}
			}
			if err := client.Put(ctx, backupfile.ForLoading(page, run.Config.Namespace(), m.EtcdPrefix())); err != nil {
				return fmt.Errorf("cannot write to etcd: %w", err)
			}
			return nil
		}
		versions := loadedVersions{}
		id, err := source(ctx, run, progress, revision, func(page []*etcdapi.Entry) error {
			page, err := Hold(page)
			if err != nil {
				return err
			}
			return versions.put(page, write)
		})
		if err != nil {
			return err
		}
		return run.UpdateState(ctx, func(record *state.State) {
			record.Restoring.Stage, record.Facts.DataID, record.HoldsData, record.Facts.SecretsEncrypted = state.Held, id, true, m.Encrypts()
		})
	}
}

// ReadBackup is the Source of a restore.
func (r *Restore) ReadBackup(ctx context.Context, run *controlplane.Locked, progress *engine.Progress, revision int64, add func([]*etcdapi.Entry) error) (types.UID, error) {
	if revision < r.File.Revision { // only an external etcd can be behind
		progress.Emit(fault.Warning.Findingf("The external etcd is at revision %d, and the backup at %d. Clients from before miss every change.",
			revision, r.File.Revision).
			WithHint("Restart your own controllers, or raise etcd's revision with etcdutl snapshot restore --bump-revision --mark-compacted.").Notice())
	}
	loaded := 0
	err := r.File.Data(func(page []*etcdapi.Entry) error {
		loaded += len(page)
		if err := backupfile.ValueKey(run.Keys()[pki.Encryption].Key).Decrypt(ctx, page); err != nil {
			return err
		}
		page, err := r.withoutRevokedUsers(run, page)
		if err == nil {
			err = add(page)
		}
		progress.Report(engine.Status{Ready: loaded, Desired: r.File.Objects})
		return err
	})
	if err != nil {
		return "", err
	}
	hostID, err := run.HostID(ctx)
	if err != nil {
		return "", err
	}
	r.usersKnown = run.State().Restoring.UsersKnown
	address := run.Manifests().Endpoint()
	return r.File.DataID, run.UpdateState(ctx, func(record *state.State) {
		if hostID != "" && hostID == r.File.HostID && record.Restoring.OldAddress == address {
			record.Restoring.OldAddress = ""
		}
	})
}

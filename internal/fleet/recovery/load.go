package recovery

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

// Load replaces etcd's keys with the backup's.
func (r *Restore) Load(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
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
	if revision < r.File.Revision { // only an external etcd can be behind
		progress.Emit(fault.Warning.Findingf("The external etcd is at revision %d, and the backup at %d. Clients from before miss every change.",
			revision, r.File.Revision).
			WithHint("Restart your own controllers, or raise etcd's revision with etcdutl snapshot restore --bump-revision --mark-compacted.").Notice())
	}
	loaded := 0
	err = r.File.Data(func(page []*etcdapi.Entry) error {
		held, err := r.forEtcd(ctx, run, page)
		if err != nil {
			return err
		}
		if err := client.Put(ctx, backupfile.ForLoading(held, run.Config.Namespace(), m.EtcdPrefix())); err != nil {
			return fmt.Errorf("cannot write to etcd: %w", err)
		}
		loaded += len(page)
		progress.Report(engine.Status{Ready: loaded, Desired: r.File.Objects})
		return nil
	})
	if err != nil {
		return err
	}
	hostID, err := run.HostID(ctx)
	if err != nil {
		return err
	}
	r.usersKnown = run.State().Restoring.UsersKnown
	return run.UpdateState(ctx, func(record *state.State) {
		record.Restoring.Stage, record.Facts.DataID, record.HoldsData = state.Held, r.File.DataID, true
		record.Facts.SecretsEncrypted = m.Encrypts()
		if hostID != "" && hostID == r.File.HostID && record.Restoring.OldAddress == m.Endpoint() {
			record.Restoring.OldAddress = ""
		}
	})
}

// forEtcd turns a page of the backup into what etcd gets. Even a backup from before encryptSecrets brings no plain value there.
func (r *Restore) forEtcd(ctx context.Context, run *controlplane.Locked, page []*etcdapi.Entry) ([]*etcdapi.Entry, error) {
	m := run.Manifests()
	key := backupfile.ValueKey(m.Keys[pki.Encryption].Key)
	if err := key.Decrypt(ctx, page); err != nil {
		return nil, err
	}
	page, err := r.withoutRevokedUsers(run, page)
	if err != nil {
		return nil, err
	}
	page, err = Hold(page)
	if err == nil && m.Encrypts() {
		err = key.Encrypt(ctx, page)
	}
	return page, err
}

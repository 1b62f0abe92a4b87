package controlplane

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/controlplane/users"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// checkEtcdNodes refuses to stop a working etcd that has a member on a node which has just gone. That pod could be neither
// stopped nor started again. The host goes on calling it running for up to a minute, so etcd itself is asked.
func (r *Restore) checkEtcdNodes(ctx context.Context) error {
	if !r.replacesData() || !r.exists() {
		return nil
	}
	members := r.etcdHealth(ctx)
	if !hasLeader(members) {
		return nil
	}
	for _, member := range members {
		if member.Answers() {
			continue
		}
		pod, err := r.Host.CoreV1().Pods(r.Config.Namespace()).Get(ctx, member.Name, metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		if err == nil && rollout.IsRunning(pod) {
			return fault.Refusef("%s on node %s does not answer, and a restore restarts every member: %s", member.Name, pod.Spec.NodeName, member.Cause).
				WithCommand("Nothing was stopped. Bring that node back, or delete its Node object. To rebuild only that member", r.Commands().Installer("etcd", "replace", member.Name))
		}
	}
	return nil
}

func hasLeader(members []etcd.Health) bool {
	return slices.ContainsFunc(members, func(member etcd.Health) bool { return member.Leader })
}

// saveCurrentData backs up what an in-place restore replaces, and notes which users it has.
func (r *Restore) saveCurrentData(ctx context.Context, emit event.Sink, restoring *state.Restoring) error {
	current, err := r.readCurrentUsers(ctx)
	if err != nil {
		if _, lost := errors.AsType[dataLossError](err); !lost && !r.setsDataAside(ctx) {
			return r.requireBackup(ctx, emit, err)
		}
		emit.Warnf("Continuing without a backup: %v", err)
		return ctx.Err()
	}
	// An earlier restore that did not know the users has ended their tokens, and nobody has revoked them.
	earlier := r.Stored.Restoring
	restoring.Users, restoring.UsersKnown = current, earlier.Stage == "" || earlier.UsersKnown
	err = r.backUp(ctx, emit, r.Stored, "restore")
	restoring.BackedUp = err == nil
	return r.requireBackup(ctx, emit, err)
}

// setsDataAside reports whether etcd is down, on storage where the restore keeps its files. Any other data would be deleted.
func (r *Restore) setsDataAside(ctx context.Context) bool {
	m := r.Manifests()
	return m.EtcdMembers() > 0 && !m.EtcdOnEmptyDir() && (!r.exists() || !hasLeader(r.etcdHealth(ctx)))
}

// readCurrentUsers fails unless etcd holds the install's data.
func (r *Restore) readCurrentUsers(ctx context.Context) (uids []types.UID, err error) {
	m := manifests.Builder{Config: &r.Stored.Config, Facts: r.Stored.Facts, Keys: r.Manifests().Keys}
	if !r.exists() && m.EtcdMembers() > 0 {
		return nil, errors.New("etcd is not running")
	}
	client, done, err := connectToEtcd(ctx, r.Host, m)
	if err != nil {
		return nil, err
	}
	defer done()
	revision, err := r.chooseRevision(ctx, client, r.Stored, m.EtcdPrefix())
	if err != nil {
		return nil, err
	}
	for _, prefix := range users.KeyPrefixes(m.Config.Namespace()) {
		err := client.Read(ctx, m.EtcdPrefix()+prefix, revision, func(page []*etcd.Entry, _ int) error {
			for _, entry := range backup.Lasting(page, m.EtcdPrefix()) {
				user, err := users.FromEtcd(m.Config.Namespace(), entry.Key, entry.Value)
				if err != nil {
					return err
				}
				if user != nil {
					uids = append(uids, user.UID)
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return uids, nil
}

// withoutRevokedUsers leaves out of a page the users who are not known to be valid. A token ends with its account.
func (r *Restore) withoutRevokedUsers(page []*etcd.Entry) (kept []*etcd.Entry, err error) {
	valid := r.State().Restoring.Users
	for _, entry := range page {
		switch user, err := users.FromEtcd(r.Config.Namespace(), entry.Key, entry.Value); {
		case err != nil:
			return nil, err
		case user == nil || slices.Contains(valid, user.UID):
			kept = append(kept, entry)
		case user.Name != "":
			r.endedUsers = append(r.endedUsers, *user)
		}
	}
	return kept, nil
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
	return r.requireBackup(ctx, emit, r.backUp(ctx, emit, &state.State{Config: r.Config.Lasting(), Facts: m.Facts, HoldsData: true}, "restore"))
}

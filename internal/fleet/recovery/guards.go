package recovery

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
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup/backupfile"
	"github.com/karmada-install/karmada-install/internal/controlplane/discover"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcdapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/controlplane/users"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/report"
)

// checkEtcdNodes refuses to stop a working etcd that has a member on a node which has just gone. That pod could be neither
// stopped nor started again. The host goes on calling it running for up to a minute, so etcd itself is asked.
func checkEtcdNodes(ctx context.Context, in *controlplane.Installation) error {
	members := in.EtcdAsFound(ctx)
	if !hasLeader(members) {
		return nil
	}
	for _, member := range members {
		if member.Answers() {
			continue
		}
		pod, err := in.Host.CoreV1().Pods(in.Config.Namespace()).Get(ctx, member.Name, metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		if err == nil && rollout.IsRunning(pod) {
			return fault.Refusef("%s on node %s does not answer, and a restore restarts every member: %s", member.Name, pod.Spec.NodeName, member.Cause).
				WithCommand("Nothing was stopped. Bring that node back, or delete its Node object. To rebuild only that member",
					in.Commands().Installer("etcd", "replace", member.Name))
		}
	}
	return nil
}

func hasLeader(members []report.EtcdMember) bool {
	return slices.ContainsFunc(members, func(member report.EtcdMember) bool { return member.Leader })
}

// saveCurrentData backs up what an in-place restore replaces, and returns the record of that, with the users that it has.
func saveCurrentData(ctx context.Context, run *controlplane.Locked, emit event.Sink) (state.Restoring, error) {
	in, earlier := run.Installation, run.Stored.Restoring
	restoring := state.Restoring{OldAddress: earlier.OldAddress}
	current, err := readCurrentUsers(ctx, in)
	if err != nil {
		if _, lost := errors.AsType[backup.DataLossError](err); !lost && !setsDataAside(ctx, in) {
			return restoring, backup.Require(ctx, in, emit, err)
		}
		emit.Warnf("Continuing without a backup: %v", err)
		return restoring, ctx.Err()
	}
	// An earlier restore that did not know the users has ended their tokens, and nobody has revoked them.
	restoring.Users, restoring.UsersKnown = current, earlier.Stage == "" || earlier.UsersKnown
	err = backup.Take(ctx, run, discover.Own(run.Stored, run.Keys()), "restore", emit)
	restoring.BackedUp = err == nil
	return restoring, backup.Require(ctx, in, emit, err)
}

// setsDataAside reports whether etcd is down, on storage where the restore keeps its files. Any other data would be deleted.
func setsDataAside(ctx context.Context, in *controlplane.Installation) bool {
	m := in.Manifests()
	return m.EtcdMembers() > 0 && !m.EtcdOnEmptyDir() && (!in.Exists() || !hasLeader(in.EtcdHealth(ctx)))
}

// readCurrentUsers fails unless etcd holds the install's data.
func readCurrentUsers(ctx context.Context, in *controlplane.Installation) (uids []types.UID, err error) {
	m := manifests.Builder{Config: &in.Stored.Config, Facts: in.Stored.Facts, Keys: in.Manifests().Keys}
	if !in.Exists() && m.EtcdMembers() > 0 {
		return nil, errors.New("etcd is not running")
	}
	client, done, err := etcd.Connect(ctx, in.Host, m)
	if err != nil {
		return nil, err
	}
	defer done()
	revision, err := backup.CurrentRevision(ctx, in, client, in.Stored, m.EtcdPrefix())
	if err != nil {
		return nil, err
	}
	for _, prefix := range users.KeyPrefixes(m.Config.Namespace()) {
		err := client.Read(ctx, m.EtcdPrefix()+prefix, revision, func(page []*etcdapi.Entry, _ int) error {
			for _, entry := range backupfile.Lasting(page, m.EtcdPrefix()) {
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
func (r *Restore) withoutRevokedUsers(run *controlplane.Locked, page []*etcdapi.Entry) (kept []*etcdapi.Entry, err error) {
	valid := run.State().Restoring.Users
	for _, entry := range page {
		switch user, err := users.FromEtcd(run.Config.Namespace(), entry.Key, entry.Value); {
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
func guardExternalEtcd(ctx context.Context, run *controlplane.Locked, file *backupfile.File, emit event.Sink) error {
	m := run.Manifests()
	if !run.Config.Etcd.IsExternal() {
		return nil
	}
	client, done, err := etcd.Connect(ctx, run.Client, m)
	if err != nil {
		return err
	}
	defer done()
	value, revision, err := client.Get(ctx, m.EtcdPrefix()+backupfile.IdentityKey)
	if err != nil || value == nil {
		return err
	}
	const otherPrefix = "give another --external-etcd-key-prefix"
	if backupfile.Identity(value) != file.DataID && run.Config.Etcd.Local.OrphanedData != config.WipeOrphans {
		return fault.Refusef("the external etcd holds other data than the backup's under %s", m.EtcdPrefix()).
			Hintf("Pass --etcd-orphaned-data=wipe to replace it, or %s.", otherPrefix)
	}
	select {
	case <-ctx.Done():
	case <-time.After(leaseRenewal):
	}
	if inUse, err := client.ChangedSince(ctx, m.EtcdPrefix()+backupfile.LeasesKey, revision); err != nil || inUse {
		return cmp.Or[error](err, fault.Refusef("a control plane is still using the external etcd under %s", m.EtcdPrefix()).Hintf("Stop it first, or %s.", otherPrefix))
	}
	found := discover.Own(&state.State{Config: run.Config.Lasting(), Facts: m.Facts, HoldsData: true}, run.Keys())
	return backup.Require(ctx, run.Installation, emit, backup.Take(ctx, run, found, "restore", emit))
}

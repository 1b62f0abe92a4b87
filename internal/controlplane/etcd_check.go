package controlplane

import (
	"context"
	"slices"

	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// checkEtcd refuses a run that the local etcd would not survive, or whose writes it would refuse.
func (in *Installation) checkEtcd(ctx context.Context, operation state.Operation) error {
	m := in.Manifests()
	if m.EtcdMembers() == 0 {
		return nil
	}
	change := preflight.EtcdChange{To: state.VersionsOf(in.Config).Etcd, ChangesMembers: in.ResizesEtcd() || operation == state.Replace}
	if operation == state.Restore { // it makes a new etcd
		return preflight.EtcdChange{To: change.To}.Check(in.Commands())
	}
	if !in.exists() || !in.Stored.HoldsData || in.unrecorded {
		return change.Check(in.Commands())
	}
	members := in.etcdHealth(ctx)
	for _, member := range members {
		if member.Answers() {
			change.Running = append(change.Running, member.Version)
		}
	}
	if len(change.Running) == 0 {
		change.Running = []string{in.Stored.Verified.Etcd}
	}
	if err := change.Check(in.Commands()); err != nil {
		return err
	}
	full := slices.IndexFunc(members, func(member etcd.Health) bool { return member.NoSpace })
	if full < 0 {
		return nil
	}
	in.etcdHasNoSpace = true
	// A higher quota helps, as does a run that sets it and was stopped.
	before := manifests.Builder{Config: &in.Stored.Config}.EtcdQuota()
	hasRoom := !slices.ContainsFunc(members, func(member etcd.Health) bool { return member.DatabaseBytes >= m.EtcdQuota() })
	if hasRoom && (m.EtcdQuota() > before || in.Stored.Status == state.Unfinished) {
		return nil
	}
	return fault.New("etcd has reached its quota, and refuses writes").Hintf("%s", members[full].SpaceHint(in.Config, in.Commands()))
}

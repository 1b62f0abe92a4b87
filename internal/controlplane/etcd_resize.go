package controlplane

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// ResizesEtcd reports whether the run changes the number of etcd's members.
func (in *Installation) ResizesEtcd() bool { return in.Stored.ResizesEtcd(in.Config) }

func (in *Installation) describeResize() []fault.Finding {
	if !in.ResizesEtcd() {
		return nil
	}
	from, to := in.Stored.EtcdMembers(), in.Manifests().EtcdMembers()
	if from == to {
		return nil
	}
	text := fmt.Sprintf("etcd goes from %d to %d members, one at a time, after a backup.", from, to)
	switch {
	case from == 1 && !in.Stored.Facts.EtcdResized:
		text += " Its one member restarts first, which pauses the Karmada API for some seconds."
	case to < from:
		text += " The volumes of those that leave are deleted."
	}
	return []fault.Finding{fault.Info.Findingf("%s", text)}
}

// checkResize refuses to leave the data to members that are not healthy, or to add one to them.
func (in *Installation) checkResize(ctx context.Context, operation state.Operation) error {
	wanted := in.Manifests().EtcdMembers()
	switch {
	case !in.ResizesEtcd() || operation == state.Restore && wanted == int(in.Stored.Config.Etcd.Local.Replicas):
		return nil
	case operation != state.Install:
		return fault.New("%s does not change the number of etcd's members", operation).
			WithCommand("Do that before or after it", in.Commands().Installer("install", "--yes", "--etcd-replicas", strconv.Itoa(wanted)))
	case !in.exists() || in.Stored.EtcdPods > 0:
		return nil
	}
	if err := firstUnhealthy(etcd.CheckHealth(ctx, in.Host, in.Manifests(), min(wanted, in.Stored.EtcdMembers()))); err != nil {
		return fault.New("etcd cannot change its size while %v", err).WithCommand("Repair that member first. See", in.Commands().Installer("status"))
	}
	return nil
}

// ShrinkEtcd removes the members that the config no longer has, and then deletes their pods and their data.
func (in *Installation) ShrinkEtcd(ctx context.Context, progress *engine.Progress) error {
	m := in.Manifests()
	health := etcd.CheckHealth(ctx, in.client, m, in.State().EtcdPods)
	// Those that are down go first, since each healthy one is needed for the quorum until then.
	var leavers []int
	for member := m.EtcdMembers(); member < len(health); member++ {
		if health[member].Healthy {
			leavers = append(leavers, member)
		} else {
			leavers = slices.Insert(leavers, 0, member)
		}
	}
	client, err := etcd.ConnectMember(in.client, m, 0)
	if err != nil {
		return err
	}
	defer client.Close()
	cluster := &membership{Client: client, progress: progress}
	if err := cluster.list(ctx); err != nil {
		return err
	}
	for _, member := range leavers {
		if err := cluster.remove(ctx, in, member, cluster.members[member].ID); err != nil {
			return err
		}
	}
	if err := in.stopRemovedMembers(ctx, progress, leavers...); err != nil {
		return err
	}
	err = kube.Parallel(ctx, leavers, func(ctx context.Context, member int) error {
		return in.deleteMemberData(ctx, progress, member, health[member].Healthy)
	})
	if err != nil {
		return err
	}
	return in.updateState(ctx, func(record *state.State) { record.EtcdPods = m.EtcdMembers() })
}

// deleteMemberData runs no Job where that might never start.
func (in *Installation) deleteMemberData(ctx context.Context, progress *engine.Progress, member int, wasHealthy bool) (err error) {
	left, nodes := in.retainedVolume(ctx, member), in.Manifests().Facts.EtcdNodes
	switch onHostPath := member < len(nodes); {
	case onHostPath && in.survey.IsDown(nodes[member]):
		left = fmt.Sprintf("%s on node %s, which is down", in.Config.EtcdDataPath(), nodes[member])
	case onHostPath || wasHealthy:
		if left, err = in.purgeMember(ctx, member, progress); err != nil {
			return err
		}
	}
	if left != "" {
		progress.Emit.Warnf("The data of %s, which holds every member's token, is not deleted from %s.", manifests.EtcdMember(member), left)
	}
	return in.releaseStorage(ctx, progress, member)
}

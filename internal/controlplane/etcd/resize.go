package etcd

import (
	"context"
	"fmt"
	"slices"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcdapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// PlanResize says how an install changes the number of members. It is empty if that stays.
func PlanResize(in *controlplane.Installation) (plan engine.Plan) {
	to := in.Manifests().EtcdMembers()
	if !in.Stored.ResizesEtcd(in.Config) || in.Stored.EtcdMembers() == to {
		return plan
	}
	from := in.Stored.EtcdMembers()
	text := fmt.Sprintf("etcd goes from %d to %d members, one at a time, after a backup.", from, to)
	if from == 1 && !in.Stored.Facts.EtcdResized {
		text += " Its one member restarts first, which pauses the Karmada API for some seconds."
	}
	plan.Findings = []fault.Finding{fault.Info.Findingf("%s", text)}
	var leaving []event.Change
	for member := to; member < from; member++ {
		leaving = append(leaving, event.Change{Effect: event.EffectDelete, Cluster: event.OnHost, Object: in.Manifests().EtcdMember(member), Detail: "its volume is deleted"})
	}
	plan.Add("Members that leave etcd", leaving...)
	return plan
}

// Shrink removes the members that the config no longer has, and then deletes their pods and their data.
func Shrink(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
	m := run.Manifests()
	health := etcdapi.CheckHealth(ctx, run.Client, m, run.State().EtcdPods)
	// Those that are down go first, since each healthy one is needed for the quorum until then.
	var leavers []int
	for member := m.EtcdMembers(); member < len(health); member++ {
		if health[member].Healthy {
			leavers = append(leavers, member)
		} else {
			leavers = slices.Insert(leavers, 0, member)
		}
	}
	client, err := etcdapi.ConnectMember(run.Client, m, 0)
	if err != nil {
		return err
	}
	defer client.Close()
	cluster := &membership{Client: client, progress: progress}
	if err := cluster.list(ctx); err != nil {
		return err
	}
	for _, member := range leavers {
		if err := cluster.remove(ctx, run, member, cluster.members[member].ID); err != nil {
			return err
		}
	}
	if err := stopRemovedMembers(ctx, run, progress, leavers...); err != nil {
		return err
	}
	err = kube.Parallel(ctx, leavers, func(ctx context.Context, member int) error {
		return deleteMemberData(ctx, run, progress, member, health[member].Healthy)
	})
	if err != nil {
		return err
	}
	return run.UpdateState(ctx, func(record *state.State) { record.EtcdPods = m.EtcdMembers() })
}

// deleteMemberData runs no Job where that might never start.
func deleteMemberData(ctx context.Context, run *controlplane.Locked, progress *engine.Progress, member int, wasHealthy bool) (err error) {
	left, nodes := retainedVolume(ctx, run, member), run.Manifests().Facts.EtcdNodes
	switch onHostPath := member < len(nodes); {
	case onHostPath && run.Survey.IsDown(nodes[member]):
		left = fmt.Sprintf("%s on node %s, which is down", run.Config.EtcdDataPath(), nodes[member])
	case onHostPath || wasHealthy:
		if left, err = PurgeMember(ctx, run, member, progress); err != nil {
			return err
		}
	}
	if left != "" {
		progress.Emit.Warnf("The data of %s, which holds every member's token, is not deleted from %s.", run.Manifests().EtcdMember(member), left)
	}
	return releaseStorage(ctx, run, progress, member)
}

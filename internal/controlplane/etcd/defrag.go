package etcd

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcdapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// Defragmentation frees the space of what etcd no longer needs. It is a repair, so it leaves any unfinished operation as it is.
func Defragmentation(ctx context.Context, in *controlplane.Installation) (op controlplane.Operation, err error) {
	if err := in.MustExist(ctx); err != nil {
		return op, err
	}
	switch {
	case in.Stored.Restoring.Stage == state.Loading || in.Stored.IsBeingAdopted() || in.Stored.EtcdPods > 0:
		return op, in.Stored.Blocks("", in.Commands())
	case in.Config.Etcd.IsExternal():
		return op, fault.Refusef("this install uses an external etcd, which karmada-install does not manage").Hintf("Use etcdctl defrag.")
	}
	before := in.EtcdHealth(ctx)
	var databases []event.Change
	for _, member := range before {
		if !member.Healthy && !member.NoSpace { // the next member to pause might cost the quorum
			return op, fault.Refusef("etcd cannot be defragmented while %s is not healthy: %s", member.Name, member.Cause).
				WithCommand("Repair that member first. See", in.Commands().Installer("status"))
		}
		size := fmt.Sprintf("%s, of which %s are in use", bytesText(member.DatabaseBytes), bytesText(member.InUseBytes))
		databases = append(databases, event.Change{Effect: event.EffectUpdate, Cluster: event.OnHost, Object: member.Name, Detail: size})
	}
	op = controlplane.Operation{From: in, Backup: controlplane.Backup{Before: "defrag"}}
	op.Plan.Summary = fmt.Sprintf("etcd of %s drops its old revisions, and each member in turn gives back its free space. "+
		"A member serves nothing meanwhile, usually for some seconds.", in.Target())
	op.Plan.Add("Databases", databases...)
	op.Summarize = func(ctx context.Context, run *controlplane.Locked, _ event.Sink, result *event.Result) {
		result.Summary = "etcd is defragmented, and accepts writes."
		if after := run.EtcdHealth(ctx)[0]; after.Answers() {
			result.Summary += fmt.Sprintf(" The database of %s went from %s to %s.", after.Name, bytesText(before[0].DatabaseBytes), bytesText(after.DatabaseBytes))
		}
	}
	return op, nil
}

func bytesText(size int64) string { return humanize.IBytes(uint64(size)) }

func onMember(run *controlplane.Locked, member int, do func(*etcdapi.Client) error) error {
	client, err := etcdapi.ConnectMember(run.Client, run.Manifests(), member)
	if err != nil {
		return err
	}
	defer client.Close()
	return do(client)
}

// Compact drops every revision but the current one.
func Compact(ctx context.Context, run *controlplane.Locked, _ *engine.Progress) error {
	return onMember(run, 0, func(client *etcdapi.Client) error {
		_, revision, err := client.Get(ctx, run.Manifests().EtcdPrefix())
		if err != nil {
			return err
		}
		return client.Compact(ctx, revision)
	})
}

// DefragmentMember returns the step for one member.
func DefragmentMember(member int) controlplane.Work {
	return func(ctx context.Context, run *controlplane.Locked, _ *engine.Progress) error {
		return onMember(run, member, func(client *etcdapi.Client) error { return client.Defragment(ctx) })
	}
}

// AllowWrites ends a NOSPACE alarm. It fails while a member has no room, since its next write would raise the alarm again.
func AllowWrites(ctx context.Context, run *controlplane.Locked, _ *engine.Progress) error {
	m := run.Manifests()
	for _, member := range etcdapi.CheckHealth(ctx, run.Host, m, m.EtcdMembers()) {
		if member.Answers() && member.DatabaseBytes >= member.QuotaBytes {
			return fault.New("the database of %s still has %s, and its quota is %s", member.Name, bytesText(member.DatabaseBytes), bytesText(member.QuotaBytes)).
				WithCommand("Delete objects in Karmada and run etcd defrag, or raise the quota", etcdapi.RaiseQuotaCommand(member, run.Config, run.Commands()))
		}
	}
	return onMember(run, 0, func(client *etcdapi.Client) error { return client.ClearNoSpace(ctx) })
}

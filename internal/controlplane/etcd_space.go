package controlplane

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// Defragmentation frees the space of what etcd no longer needs. It is a repair, so it leaves any unfinished operation as it is.
type Defragmentation struct {
	*Reconciler
	before, after []etcd.Health
}

func (d *Defragmentation) refusal(ctx context.Context) error {
	if err := d.mustExist(ctx); err != nil {
		return err
	}
	switch {
	case d.Stored.Restoring.Stage == state.Loading || d.Stored.IsBeingAdopted() || d.Stored.EtcdPods > 0:
		return d.Stored.Blocks("", d.Commands())
	case d.Config.Etcd.IsExternal():
		return fault.Refusef("this install uses an external etcd, which karmada-install does not manage").Hintf("Use etcdctl defrag.")
	}
	d.before = d.etcdHealth(ctx)
	for _, member := range d.before {
		if !member.Healthy && !member.NoSpace {
			return fault.Refusef("etcd cannot be defragmented while %s is not healthy: %s", member.Name, member.Cause).
				WithCommand("Repair that member first. See", d.Commands().Installer("status"))
		}
	}
	return nil
}

func (in *Installation) etcdHealth(ctx context.Context) []etcd.Health {
	return etcd.CheckHealth(ctx, in.Host, in.Manifests(), in.Stored.EtcdMembers())
}

// Plan reads only.
func (d *Defragmentation) Plan(ctx context.Context) (engine.Plan, error) {
	if err := d.refusal(ctx); err != nil {
		return engine.Plan{}, err
	}
	plan := engine.Plan{Summary: fmt.Sprintf("etcd of %s drops its old revisions, and each member in turn gives back its free space. "+
		"A member serves nothing meanwhile, usually for some seconds.", d.Target())}
	var sizes []string
	for _, member := range d.before {
		sizes = append(sizes, fmt.Sprintf("%s: %s, of which %s are in use", member.Name, bytesText(member.DatabaseBytes), bytesText(member.InUseBytes)))
	}
	plan.Explain("Databases", sizes...)
	return plan, nil
}

func bytesText(size int64) string { return humanize.IBytes(uint64(size)) }

// Check refuses while a member is down, since the next one to pause might cost the quorum.
func (d *Defragmentation) Check(ctx context.Context, emit event.Sink) error {
	if err := d.refusal(ctx); err != nil {
		return err
	}
	return d.checkNoOtherRun(ctx, emit)
}

// Begin takes the lock and a backup.
func (d *Defragmentation) Begin(ctx context.Context, emit event.Sink) error {
	if err := d.Lock(ctx); err != nil {
		return err
	}
	d.backUpBeforeRepair(ctx, emit, "defrag")
	return nil
}

func (in *Installation) onEtcdMember(member int, do func(*etcd.Client) error) error {
	client, err := etcd.ConnectMember(in.client, in.Manifests(), member)
	if err != nil {
		return err
	}
	defer client.Close()
	return do(client)
}

// CompactEtcd drops every revision but the current one.
func (in *Installation) CompactEtcd(ctx context.Context, _ *engine.Progress) error {
	return in.onEtcdMember(0, func(client *etcd.Client) error {
		_, revision, err := client.Get(ctx, in.Manifests().EtcdPrefix())
		if err != nil {
			return err
		}
		return client.Compact(ctx, revision)
	})
}

// DefragmentEtcdMember returns the step for one member.
func (in *Installation) DefragmentEtcdMember(member int) engine.StepFunc {
	return func(ctx context.Context, _ *engine.Progress) error {
		return in.onEtcdMember(member, func(client *etcd.Client) error { return client.Defragment(ctx) })
	}
}

// AllowWrites ends a NOSPACE alarm.
func (d *Defragmentation) AllowWrites(ctx context.Context, _ *engine.Progress) error {
	d.after = d.etcdHealth(ctx)
	return d.clearNoSpace(ctx, d.after)
}

// clearNoSpace fails while a member has no room, since its next write would raise the alarm again.
func (in *Installation) clearNoSpace(ctx context.Context, members []etcd.Health) error {
	for _, member := range members {
		if member.Answers() && member.DatabaseBytes >= member.QuotaBytes {
			return fault.New("the database of %s still has %s, and its quota is %s", member.Name, bytesText(member.DatabaseBytes), bytesText(member.QuotaBytes)).
				WithCommand("Delete objects in Karmada and run etcd defrag, or raise the quota", member.RaiseQuotaCommand(in.Config, in.Commands()))
		}
	}
	return in.onEtcdMember(0, func(client *etcd.Client) error { return client.ClearNoSpace(ctx) })
}

// Finish releases the lock, and adds the summary or a support report.
func (d *Defragmentation) Finish(ctx context.Context, emit event.Sink, result *event.Result) {
	d.finish(ctx, emit, result)
	if result.OK {
		result.Summary = fmt.Sprintf("etcd is defragmented, and accepts writes. The database of %s went from %s to %s.",
			d.after[0].Name, bytesText(d.before[0].DatabaseBytes), bytesText(d.after[0].DatabaseBytes))
	}
}

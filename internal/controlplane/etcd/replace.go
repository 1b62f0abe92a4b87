package etcd

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcdapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/report"
)

// Replacement rebuilds one member from the others. It is a repair, so it leaves an unfinished install or upgrade as it is.
func Replacement(member int) controlplane.Decide {
	return func(ctx context.Context, in *controlplane.Installation) (op controlplane.Operation, err error) {
		if err := in.MayRun(ctx, state.Replace); err != nil {
			return op, err
		}
		in = withNodeFor(in.WithHostFacts(ctx), member)
		if err := refuseReplacement(in, member); err != nil {
			return op, err
		}
		if err := checkQuorumWithout(in, in.EtcdHealth(ctx), member); err != nil {
			return op, err
		}
		return replacement(in, member), nil
	}
}

// withNodeFor keeps the member on its node, if that can still run it.
func withNodeFor(in *controlplane.Installation, member int) *controlplane.Installation {
	return in.With(func(start *controlplane.Start) {
		facts := &start.Record.Facts
		facts.EtcdResized, facts.EtcdSeed = true, facts.EtcdSeed.WithImageOf(in.Config)
		facts.EtcdNodes = in.Survey.FillEtcdNodes(in.Config, *facts, func(other int, hostname string) bool {
			return other != member || in.Survey.TakesEtcd(in.Config, *facts, hostname)
		})
	})
}

func refuseReplacement(in *controlplane.Installation, member int) error {
	m, pod := in.Manifests(), in.Manifests().EtcdMember(member)
	switch count := m.EtcdMembers(); {
	case in.Stored.Replacing.Pod != "" && in.Stored.Replacing.Pod != pod:
		return in.Stored.UnfinishedReplacement(in.Commands())
	case count == 0:
		return fault.Refusef("this install uses an external etcd, whose members karmada-install does not manage")
	case member >= count:
		return fault.Refusef("there is no %s: the last member is %s", pod, m.EtcdMember(count-1))
	case count == 1 || m.EtcdOnEmptyDir():
		return fault.Refusef("etcd has %s, and a member is replaced only where several have a disk each", preflight.Storage(in.Config)).
			WithCommand("If its data is lost", in.Commands().Installer("restore", "FILE"))
	case m.EtcdOnHostPath() && len(m.Facts.EtcdNodes) < count:
		return fault.Refusef("node %s cannot run %s, and no other node without a member can", in.Stored.Facts.EtcdNodes[member], pod).
			Hintf("Add a node, or bring that one back.")
	}
	return nil
}

// checkQuorumWithout goes by what the members say themselves, since the replacement deletes this one's data.
func checkQuorumWithout(in *controlplane.Installation, members []report.EtcdMember, member int) error {
	others := slices.Delete(slices.Clone(members), member, member+1)
	down := slices.DeleteFunc(slices.Clone(others), func(other report.EtcdMember) bool { return other.Healthy })
	if len(others)-len(down) > len(members)/2 {
		return nil
	}
	return fault.Refusef("without %s etcd has no quorum, because %v", members[member].Name, firstUnhealthy(down)).
		WithCommand("Repair or replace that member instead. If most members have lost their data", in.Commands().Installer("restore", "FILE"))
}

func replacement(in *controlplane.Installation, member int) controlplane.Operation {
	m, pod := in.Manifests(), in.Manifests().EtcdMember(member)
	moves := !slices.Equal(in.Stored.Facts.EtcdNodes, m.Facts.EtcdNodes)
	storage := event.Change{Effect: event.EffectDelete, Cluster: event.OnHost, Object: pod}
	switch {
	case !m.EtcdOnHostPath():
		storage.Detail = fmt.Sprintf("Claim %s is deleted, and made again.", m.EtcdClaim(member).Name)
	case moves:
		storage.Detail = fmt.Sprintf("It moves from node %s to %s. Delete %s on the old node if that returns: it holds every member's token.",
			in.Stored.Facts.EtcdNodes[member], m.Facts.EtcdNodes[member], in.Config.EtcdDataPath())
	default:
		storage.Detail = fmt.Sprintf("It stays on node %s. What is left of its data is kept in %s/replaced-*.", m.Facts.EtcdNodes[member], in.Config.EtcdDataPath())
	}
	op := controlplane.Operation{
		From: in, Kind: state.Replace, GivesUpNode: true,
		Checks: []controlplane.Check{DataCheck(in), check(func(ctx context.Context) error {
			return cmp.Or(refuseResize(in, state.Replace), checkRunning(in, in.EtcdAsFound(ctx), preflight.EtcdChange{ChangesMembers: true}))
		})},
		Record: func(record *state.State) { record.EtcdPods = in.Stored.EtcdMembers() },
		Summarize: func(_ context.Context, _ *controlplane.Locked, _ event.Sink, result *event.Result) {
			result.Summary = fmt.Sprintf("%s is replaced, and all %d members of etcd are healthy.", pod, m.EtcdMembers())
		},
	}
	op.Plan.Summary = fmt.Sprintf("%s of %s leaves etcd, and joins again with a copy of the others' data. The Karmada API keeps serving.", pod, in.Target())
	op.Plan.Add("Storage", storage)
	if in.Stored.Replacing.Pod == "" || moves { // otherwise an earlier run has recorded the old member
		op.Backup = controlplane.Backup{Before: "replace"}
		op.Prepare = func(ctx context.Context, run *controlplane.Locked, _ event.Sink) (func(*state.State), error) {
			id, err := currentID(ctx, run, member)
			return func(record *state.State) { record.Replacing = state.Replacing{Pod: pod, OldID: id} }, err
		}
	}
	return op
}

func currentID(ctx context.Context, run *controlplane.Locked, member int) (uint64, error) {
	client, err := etcdapi.Connect(run.Client, run.Manifests())
	if err != nil {
		return 0, err
	}
	defer client.Close()
	members, err := client.Members(ctx)
	if err != nil {
		return 0, fmt.Errorf("cannot list etcd's members: %w", err)
	}
	return members[member].ID, nil
}

// RemoveOldMember takes it out of etcd, and then deletes its pod and its volume.
func RemoveOldMember(member int) controlplane.Work {
	return func(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
		replacing := run.State().Replacing
		if replacing.Released {
			return engine.Skip("an earlier run did this")
		}
		cluster, err := openMembership(run, progress)
		if err != nil {
			return err
		}
		defer cluster.Close()
		if err := cluster.remove(ctx, run, member, replacing.OldID); err != nil {
			return err
		}
		if err := stopRemovedMembers(ctx, run, progress, member); err != nil {
			return err
		}
		if err := releaseStorage(ctx, run, progress, member); err != nil {
			return err
		}
		return run.UpdateState(ctx, func(record *state.State) { record.Replacing.Released = true })
	}
}

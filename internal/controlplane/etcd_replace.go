package controlplane

import (
	"context"
	"fmt"
	"slices"

	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// Replacement rebuilds one member of etcd from the others. It is a repair, so it leaves an unfinished install or upgrade as it is.
type Replacement struct {
	*Reconciler
	Member int
}

// NewReplacement keeps the member on its node, if that can still run it.
func NewReplacement(r *Reconciler, member int) Replacement {
	r.amendFacts = func(facts *manifests.Facts) {
		facts.EtcdResized, facts.EtcdSeed = true, facts.EtcdSeed.WithImageOf(r.Config)
		facts.EtcdNodes = r.survey.FillEtcdNodes(r.Config, *facts, func(other int, hostname string) bool {
			return other != member || r.survey.TakesEtcd(r.Config, *facts, hostname)
		})
	}
	return Replacement{r, member}
}

func (r Replacement) pod() string { return manifests.EtcdMember(r.Member) }

// refusal asks the other members themselves, since the replacement deletes this one's data.
func (r Replacement) refusal(ctx context.Context) error {
	if err := r.mayRun(ctx, state.Replace); err != nil {
		return err
	}
	r.decideFacts(ctx)
	m, restore := r.Manifests(), r.Commands().Installer("restore", "FILE")
	switch count := m.EtcdMembers(); {
	case r.Stored.Replacing.Pod != "" && r.Stored.Replacing.Pod != r.pod():
		return r.Stored.UnfinishedReplacement(r.Commands())
	case count == 0:
		return fault.Refusef("this install uses an external etcd, whose members karmada-install does not manage")
	case r.Member >= count:
		return fault.Refusef("there is no %s: the last member is %s", r.pod(), manifests.EtcdMember(count-1))
	case count == 1 || m.EtcdOnEmptyDir():
		return fault.Refusef("etcd has %s, and a member is replaced only where several have a disk each", preflight.Storage(r.Config)).WithCommand("If its data is lost", restore)
	case m.EtcdOnHostPath() && len(m.Facts.EtcdNodes) < count:
		return fault.Refusef("node %s cannot run %s, and no other node without a member can", r.Stored.Facts.EtcdNodes[r.Member], r.pod()).
			Hintf("Add a node, or bring that one back.")
	}
	others := slices.Delete(etcd.CheckHealth(ctx, r.Host, m, m.EtcdMembers()), r.Member, r.Member+1)
	if down := slices.DeleteFunc(slices.Clone(others), func(other etcd.Health) bool { return other.Healthy }); len(others)-len(down) <= m.EtcdMembers()/2 {
		return fault.Refusef("without %s etcd has no quorum, because %v", r.pod(), firstUnhealthy(down)).
			WithCommand("Repair or replace that member instead. If most members have lost their data", restore)
	}
	return nil
}

// Plan reads only.
func (r Replacement) Plan(ctx context.Context) (engine.Plan, error) {
	if err := r.refusal(ctx); err != nil {
		return engine.Plan{}, err
	}
	m := r.Manifests()
	plan := engine.Plan{Summary: fmt.Sprintf("%s of %s leaves etcd, and joins again with a copy of the others' data. The Karmada API keeps serving.", r.pod(), r.Target())}
	switch {
	case !m.EtcdOnHostPath():
		plan.Explain("Storage", fmt.Sprintf("Claim %s is deleted, and made again.", m.EtcdClaim(r.Member).Name))
	case r.movesToOtherNode():
		plan.Explain("Storage", fmt.Sprintf("It moves from node %s to %s. Delete %s on the old node if that returns: it holds every member's token.",
			r.Stored.Facts.EtcdNodes[r.Member], m.Facts.EtcdNodes[r.Member], r.Config.EtcdDataPath()))
	default:
		plan.Explain("Storage", fmt.Sprintf("It stays on node %s. What is left of its data is kept in %s/replaced-*.", m.Facts.EtcdNodes[r.Member], r.Config.EtcdDataPath()))
	}
	return plan, nil
}

func (r Replacement) movesToOtherNode() bool {
	return !slices.Equal(r.Stored.Facts.EtcdNodes, r.Manifests().Facts.EtcdNodes)
}

// Check refuses a replacement that would fail, or that would cost etcd its quorum.
func (r Replacement) Check(ctx context.Context, emit event.Sink) error {
	if err := r.refusal(ctx); err != nil {
		return err
	}
	_, err := r.check(ctx, emit, state.Replace, nil)
	return err
}

// Begin takes a backup, and records which of etcd's members is the old one.
func (r Replacement) Begin(ctx context.Context, emit event.Sink) error {
	replacing := r.Stored.Replacing
	if replacing.Pod == "" || r.movesToOtherNode() {
		r.backUpBeforeRepair(ctx, emit, "replace")
		client, err := etcd.Connect(r.client, r.Manifests())
		if err != nil {
			return err
		}
		defer client.Close()
		members, err := client.Members(ctx)
		if err != nil {
			return fmt.Errorf("cannot list etcd's members: %w", err)
		}
		replacing = state.Replacing{Pod: r.pod(), OldID: members[r.Member].ID}
	}
	return r.begin(ctx, emit, func(record *state.State) { record.EtcdPods, record.Replacing = r.Stored.EtcdMembers(), replacing })
}

// RemoveOldMember takes it out of etcd, and then deletes its pod and its volume.
func (r Replacement) RemoveOldMember(ctx context.Context, progress *engine.Progress) error {
	replacing := r.State().Replacing
	if replacing.Released {
		return engine.Skip("an earlier run did this")
	}
	cluster, err := r.openMembership(progress)
	if err != nil {
		return err
	}
	defer cluster.Close()
	if err := cluster.remove(ctx, r.Installation, r.Member, replacing.OldID); err != nil {
		return err
	}
	if err := r.stopRemovedMembers(ctx, progress, r.Member); err != nil {
		return err
	}
	if err := r.releaseStorage(ctx, progress, r.Member); err != nil {
		return err
	}
	return r.updateState(ctx, func(record *state.State) { record.Replacing.Released = true })
}

// Finish releases the lock, and adds the summary or a support report.
func (r Replacement) Finish(ctx context.Context, emit event.Sink, result *event.Result) {
	if r.finish(ctx, emit, result); result.OK {
		result.Summary = fmt.Sprintf("%s is replaced, and all %d members of etcd are healthy.", r.pod(), r.Manifests().EtcdMembers())
	}
}

package reconcile

import (
	"context"
	"slices"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/status"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

func (s *sequence) plan(ctx context.Context) (engine.Plan, error) {
	op, err := s.openAndDecide(ctx)
	if err != nil {
		return op.Plan, err
	}
	return wholePlan(ctx, op)
}

func wholePlan(ctx context.Context, op controlplane.Operation) (engine.Plan, error) {
	if op.MorePlan == nil {
		return op.Plan, nil
	}
	more, err := op.MorePlan(ctx)
	plan := op.Plan.Join(more)
	plan.NothingToDo = more.NothingToDo
	return plan, err
}

func (s *sequence) planWithSettings(ctx context.Context) (engine.Plan, error) {
	op, err := s.openAndDecide(ctx)
	if err != nil || op.Plan.NothingToDo {
		return op.Plan, err
	}
	return planWithSettings(ctx, op)
}

// planWithSettings adds the settings that change, and warns of what follows from them.
func planWithSettings(ctx context.Context, op controlplane.Operation) (engine.Plan, error) {
	plan, err := wholePlan(ctx, op)
	var settings []event.Change
	for _, change := range op.From.Changes() {
		settings = append(settings, event.Change{Effect: event.EffectUpdate, Cluster: event.OnHost, Object: change.Path, Detail: change.Values()})
	}
	plan.Add("Settings that change", settings...)
	plan.Findings = append(plan.Findings, memberWarnings(op.From, membersToDisconnect(ctx, op.From))...)
	return plan, err
}

func memberWarnings(in *controlplane.Installation, disconnected []string) []fault.Finding {
	return append(status.DisconnectWarning(disconnected, in.Commands()), unlistedMembers(in)...)
}

// unlistedMembers warns of each member that was taken out of the file. Only unjoin removes one, since that can delete workloads.
func unlistedMembers(in *controlplane.Installation) (findings []fault.Finding) {
	if !in.Exists() {
		return nil
	}
	for _, member := range in.Stored.Config.Members {
		if !slices.ContainsFunc(in.Config.Members, func(listed config.Member) bool { return listed.Name == member.Name }) {
			findings = append(findings, fault.Warning.Findingf("%s is no longer in spec.members. That does not unjoin it.", member.Name).
				WithHint(fault.CommandHint("To unjoin it", in.Commands().Installer("unjoin", member.Name))))
		}
	}
	return findings
}

// membersToDisconnect names the pull members whose agents use an address that this run changes.
func membersToDisconnect(ctx context.Context, in *controlplane.Installation) []string {
	if !in.Exists() {
		return nil
	}
	return status.MembersToDisconnect(ctx, in.Host, in.Stored, in.Manifests())
}

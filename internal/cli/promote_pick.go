package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/internal/fleet/migrate"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/tui"
)

// promotePicked lets the user pick workloads, and promotes one after the other, with dependencies unless told otherwise.
func (p *promoteRun) promotePicked(ctx context.Context, dependenciesGiven bool) error {
	plane, err := p.plane.Connect(ctx)
	if err != nil {
		return err
	}
	if p.request.Member == "" {
		if p.request.Member, err = pickMember(ctx, plane); err != nil {
			return err
		}
	}
	picked, err := p.pickWorkloads(ctx, plane)
	if err != nil {
		return err
	}
	if len(picked) > 1 && p.request.PolicyName != "" {
		return fault.Usagef("--policy-name names one workload's policy, and %d were picked", len(picked))
	}
	for _, workload := range picked {
		request := p.request
		request.Kind, request.Namespace, request.Name = strings.ToLower(workload.GroupKind.String()), workload.Namespace, workload.Name
		request.Dependencies = request.Dependencies || !dependenciesGiven
		if err := p.promote(ctx, request); err != nil {
			return err
		}
	}
	return nil
}

func pickMember(ctx context.Context, plane *member.ControlPlane) (string, error) {
	members, err := plane.Members(ctx)
	if err != nil {
		return "", err
	}
	if len(members) == 0 {
		return "", fault.Refusef("no cluster has joined").WithCommand("To add one", plane.JoinCommand())
	}
	var choices []tui.Choice
	for _, cluster := range members {
		choices = append(choices, tui.Choice{Label: cluster.Name, Note: strings.ToLower(string(cluster.Spec.SyncMode)) + " " + cluster.Spec.APIEndpoint})
	}
	picked, err := tui.Pick(ctx, "Promote from which member?", choices)
	return members[picked].Name, err
}

func (p *promoteRun) pickWorkloads(ctx context.Context, plane *member.ControlPlane) ([]migrate.Ref, error) {
	cluster, err := p.reachMember(ctx, plane)
	if err != nil {
		return nil, err
	}
	candidates, err := migrate.Candidates(ctx, cluster, p.request.Namespace)
	if err != nil {
		return nil, err
	}
	if len(candidates) == 0 {
		return nil, fault.Refusef("%s has no built-in workload left to promote", p.request.Member).
			WithCommand("For other kinds", plane.Commands.Installer("promote", "KIND", "NAME", "-C", p.request.Member))
	}
	var choices []tui.Choice
	for _, candidate := range candidates {
		choices = append(choices, tui.Choice{Label: candidate.Namespace + "/" + candidate.Name, Note: candidate.Kind})
	}
	indexes, err := tui.PickMany(ctx, "Promote which workloads?", choices)
	var picked []migrate.Ref
	for _, i := range indexes {
		picked = append(picked, candidates[i])
	}
	return picked, err
}

func (p *promoteRun) reachMember(ctx context.Context, plane *member.ControlPlane) (*kube.Cluster, error) {
	record, err := plane.Member(ctx, p.request.Member)
	if err != nil {
		return nil, err
	}
	if p.request.Direct, err = p.open(ctx, p.app, record.Name); err != nil {
		return nil, err
	}
	return plane.Reach(ctx, record, p.request.Direct)
}

func (p *promoteRun) memberNamespaces(ctx context.Context, command *cobra.Command) []string {
	target, err := p.memberFlags.target(p.app, command)
	if err != nil {
		return nil
	}
	plane, err := target.Connect(ctx)
	if err != nil {
		return nil
	}
	cluster, err := p.reachMember(ctx, plane)
	if err != nil {
		return nil
	}
	return namespacesOf(ctx, cluster)
}

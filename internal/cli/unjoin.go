package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/steps"
)

func (a *app) unjoinCommand() *cobra.Command {
	var shared memberFlags
	var request member.UnjoinRequest
	command := &cobra.Command{
		Use:   "unjoin NAME",
		Short: "Take a member out of Karmada; its workloads stay",
		Long: "Take a push or pull member out of Karmada. Its workloads and namespaces stay, unless --remove-workloads is given.\n" +
			"--kubeconfig may be the host's or Karmada's.",
		Example:           "  karmada-install unjoin eu-1\n  karmada-install unjoin eu-1 --remove-workloads --dry-run\n  karmada-install unjoin lost --force",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: shared.memberNames(a),
		RunE: func(command *cobra.Command, args []string) (err error) {
			ctx := command.Context()
			target, err := shared.target(a, command)
			if err != nil {
				return err
			}
			request.Name = args[0]
			if request.Cluster, err = shared.open(ctx, a, request.Name); err != nil {
				return err
			}
			mayDelete := func(string) bool { return a.yes }
			if a.asks() {
				seen, err := a.confirmUnjoin(ctx, target, request)
				if err != nil {
					return err
				}
				mayDelete = func(line string) bool { return slices.Contains(seen, line) }
			}
			return a.run(ctx, steps.Unjoin(target, request, a.dryRun, mayDelete))
		},
	}
	shared.bind(a, command, "kubeconfig of the member (default: reach it through Karmada)")
	command.Flags().BoolVar(&request.Remove, "remove-workloads", false, "also delete what Karmada put on the member, namespaces and their contents included")
	command.Flags().BoolVar(&request.Force, "force", false, "go on if the member is dead or a finalizer is stuck, and list what is left behind")
	return command
}

// confirmUnjoin asks, and returns the deletions that the user has agreed to.
func (a *app) confirmUnjoin(ctx context.Context, target member.Target, request member.UnjoinRequest) ([]string, error) {
	plane, err := target.Connect(ctx)
	if err != nil {
		return nil, err
	}
	unjoin := &member.Unjoin{UnjoinRequest: request}
	if err := unjoin.Check(ctx, plane); err != nil {
		return nil, err
	}
	detail := section("Stays on the member", unjoin.Kept()) +
		section("Left behind, because the member cannot be reached", unjoin.LeftBehind()) +
		section("To be DELETED on the member", unjoin.Doomed())
	return unjoin.Doomed(), a.confirm(ctx, "Take "+request.Name+" out of Karmada?", detail)
}

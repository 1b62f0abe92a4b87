package cli

import (
	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/placement"
	"github.com/karmada-install/karmada-install/steps"
)

func (a *app) drainCommand() *cobra.Command {
	var request placement.Drain
	command := a.oneMemberCommand("Drain it?", func(target karmada.Target, member string, direct karmada.Direct) engine.Operation {
		request.Member, request.Direct = member, direct
		return steps.Drain(target, request)
	})
	command.Use, command.Short = "drain MEMBER", "Close a member to new work, and move what can move"
	command.Long = "Close a member to new work, and move its workloads under any policy. Each new copy is ready before the old one stops.\n" +
		"What holds data stays and keeps running. It exits 1 only if something else could not move. --kubeconfig may be the host's or Karmada's."
	command.Example = "  karmada-install drain eu-1\n  karmada-install drain eu-1 --to eu-2 --dry-run"
	command.Flags().StringVar(&request.To, "to", "", "member for promoted applications that have no other (default: the only other one)")
	command.Flags().BoolVar(&request.Overwrite, "overwrite", false, acceptsConflicts)
	_ = command.RegisterFlagCompletionFunc("to", command.ValidArgsFunction)
	return command
}

func (a *app) uncordonCommand() *cobra.Command {
	var request placement.Uncordon
	command := a.oneMemberCommand("Open it?", func(target karmada.Target, member string, direct karmada.Direct) engine.Operation {
		request.Member, request.Direct = member, direct
		return steps.Uncordon(target, request)
	})
	command.Use, command.Short = "uncordon MEMBER", "Open a drained member again"
	command.Long = "Open a drained member again. Whole copies return by themselves, and split replicas with --rebalance. --kubeconfig may be the host's or Karmada's."
	command.Example = "  karmada-install uncordon eu-1 --rebalance"
	command.Flags().BoolVar(&request.Rebalance, "rebalance", false, "also bring split replicas back; the new ones are ready before the others shrink")
	command.Flags().BoolVar(&request.Overwrite, "overwrite", false, acceptsConflicts)
	return command
}

// oneMemberCommand has what drain and uncordon share.
func (a *app) oneMemberCommand(question string, operation func(karmada.Target, string, karmada.Direct) engine.Operation) *cobra.Command {
	var shared memberFlags
	var fleet fleetFlags
	command := &cobra.Command{
		Args: cobra.ExactArgs(1), ValidArgsFunction: shared.memberNames(a),
		RunE: func(command *cobra.Command, args []string) error {
			direct, err := fleet.direct()
			if err != nil {
				return err
			}
			target, err := shared.target(a, command)
			if err != nil {
				return err
			}
			return a.planAndRun(command.Context(), operation(target, args[0], direct), question)
		},
	}
	shared.bindTimeout(command)
	fleet.bind(command)
	return command
}

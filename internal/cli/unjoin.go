package cli

import (
	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/steps"
)

func (a *app) unjoinCommand() *cobra.Command {
	var shared memberFlags
	var request member.UnjoinRequest
	command := &cobra.Command{
		Use:   "unjoin NAME",
		Short: "Remove a member from Karmada, and keep its workloads",
		Long: "Remove a push or pull member from Karmada. Its workloads and namespaces stay, unless --remove-workloads is given.\n" +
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
			op := steps.Unjoin(target, request)
			if a.asks() {
				return a.planAndRun(ctx, op, "Remove "+request.Name+" from Karmada?")
			}
			op.Consent.Missing = !a.yes
			return a.run(ctx, op)
		},
	}
	shared.bind(a, command, "kubeconfig of the member (default: reach it through Karmada)")
	command.Flags().BoolVar(&request.Remove, "remove-workloads", false, "also delete what Karmada put on the member, namespaces and their contents included")
	command.Flags().BoolVar(&request.Force, "force", false, "continue if the member cannot be reached or a finalizer is stuck, and list what is left behind")
	return command
}

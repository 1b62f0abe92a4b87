package cli

import (
	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/steps"
)

func (a *app) joinCommand() *cobra.Command {
	var shared memberFlags
	var request member.JoinRequest
	var mode string
	command := &cobra.Command{
		Use:   "join NAME --cluster-kubeconfig FILE",
		Short: "Make a cluster a member, and wait until it is Ready",
		Long: "Make a cluster a member, and wait until it is Ready. Running it again is always safe.\n" +
			"--kubeconfig may be the host's or Karmada's; --estimator needs the host's.",
		Example: "  karmada-install join eu-1 --cluster-kubeconfig eu-1.config\n" +
			"  karmada-install join edge --cluster-context kind-edge --mode pull",
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) (err error) {
			request.Name = args[0]
			given := command.Flags().Changed
			request.SetsProvider, request.SetsRegion, request.SetsZones = given("cluster-provider"), given("cluster-region"), given("cluster-zones")
			if err := request.Complete(mode); err != nil {
				return err
			}
			if request.Cluster, err = shared.open(command.Context(), a, request.Name); err != nil {
				return err
			}
			if request.Cluster == nil {
				return fault.Usagef("no cluster to join was given").Hintf("Give --cluster-kubeconfig, or --cluster-context for one in your own kubeconfig.")
			}
			target, err := shared.target(a, command)
			if err != nil {
				return err
			}
			if a.asked.guided {
				return a.planAndRun(command.Context(), steps.Join(target, request), "Join "+request.Name+"?")
			}
			return a.run(command.Context(), steps.Join(target, request))
		},
	}
	shared.bind(a, command, "kubeconfig of the cluster that joins")
	flags := command.Flags()
	flags.StringVar(&mode, "mode", "push", "push: the control plane calls the member; pull: an agent on the member calls it")
	flags.StringVar(&request.Endpoint, "cluster-endpoint", "", "the member's API address as the control plane reaches it (default: the kubeconfig's)")
	flags.StringVar(&request.Provider, "cluster-provider", "", "the member's provider, for scheduling")
	flags.StringVar(&request.Region, "cluster-region", "", "the member's region, for scheduling")
	flags.StringSliceVar(&request.Zones, "cluster-zones", nil, "the member's zones, for scheduling")
	flags.BoolVar(&request.Estimator, "estimator", false, "run the member's scheduler estimator on the host")
	flags.StringVar(&request.KarmadaEndpoint, "karmada-endpoint", "", "Karmada's API address as the agent reaches it (default: the advertised one)")
	flags.StringVar(&request.AgentImage, "karmada-agent-image", "", "the agent's image (default: from the install's registry and version)")
	flags.StringVar((*string)(&request.PullVia), "pull-via", "", "how the agent's and the estimator's images reach the nodes: auto, cri, kind-load, kubelet or none")
	flags.StringVar(&request.Bundle, "bundle", "", "take those images from a file that 'images save --for-members' wrote")
	flags.BoolVar(&request.Overwrite, "overwrite", false, "let Karmada replace the cluster's objects that differ from their templates")
	_ = command.RegisterFlagCompletionFunc("mode", oneOf("push", "pull"))
	return command
}

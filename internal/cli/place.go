package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/placement"
	"github.com/karmada-install/karmada-install/steps"
)

func (a *app) placeCommand() *cobra.Command {
	s := &selectionFlags{app: a}
	var request placement.Request
	var fleet fleetFlags
	var unpinned []string
	command := &cobra.Command{
		Use:   "place [KIND NAME... | KIND/NAME... | --all -n NAMESPACE] -C CLUSTER[,CLUSTER...]",
		Short: "Spread an application, or move it, with no downtime",
		Long: "Make the given members those of an application. Each new copy is ready before an old one stops or shrinks, and nothing that holds data is deleted.\n" +
			"Running it again continues a move, and running it with the old members undoes one. --kubeconfig may be the host's or Karmada's.",
		Example: "  karmada-install place --all -n shop -C eu-1,eu-2\n  karmada-install place --all -n shop -C eu-2 --dry-run\n" +
			"  karmada-install place deploy/web -n shop -C eu-1,eu-2 --weights eu-1=2,eu-2=1 --failover",
		RunE: func(command *cobra.Command, args []string) (err error) {
			if !s.all && len(args) == 0 {
				return fault.Usagef("no object to place was given").Hintf("Give KIND NAME, or --all -n NAMESPACE.")
			}
			if err := s.parse(command, args); err != nil {
				return err
			}
			for _, typed := range unpinned {
				names, err := graph.ParseNames([]string{typed})
				if err != nil {
					return fault.Usagef("--unpin: %q is not KIND/NAME", typed)
				}
				request.Unpinned = append(request.Unpinned, names...)
			}
			if s.selection.Direct, err = fleet.direct(); err != nil {
				return err
			}
			request.Selection = s.selection
			if err := cmp.Or(request.Validate(), s.connect(command, true)); err != nil {
				return err
			}
			return a.planAndRun(command.Context(), steps.Place(s.plane, request), "Place them?")
		},
	}
	s.bindObjects(command, "the members to run on")
	s.bindTimeout(command)
	fleet.bind(command)
	flags := command.Flags()
	flags.BoolVar(&request.Split, "split", false, "divide each workload's replicas evenly, instead of running a whole copy on each member")
	flags.StringToIntVar(&request.Weights, "weights", nil, "divide the replicas by these weights, such as eu-1=2,eu-2=1")
	flags.BoolVar(&request.Failover, "failover", false, "move the workloads off a member that is down; needs spec.failover")
	flags.StringSliceVar(&request.Standby, "standby", nil, "with --failover, members that take over only if all the others are down")
	flags.StringSliceVar(&unpinned, "unpin", nil, "place this KIND/NAME like the others, although it has a claim or would run twice; no data is copied")
	flags.BoolVar(&request.Overwrite, "overwrite", false, acceptsConflicts)
	_ = command.RegisterFlagCompletionFunc("standby", s.memberNames(a))
	return command
}

const acceptsConflicts = "accept the plan's conflicts, such as an object of the same name on a member"

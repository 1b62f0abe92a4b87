package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/apps"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/tui"
)

func (a *app) traceCommand() *cobra.Command {
	var flags readingFlags
	command := &cobra.Command{
		Use:   "trace KIND/NAME",
		Short: "Show one object's way to its members, and where it breaks",
		Long: "Show one object's way: its policy, why each member was chosen or not, its overrides and dependencies, its Works, and its pods.\n" +
			"It ends with the fix for the first broken link, and then exits 1. --kubeconfig may be the host's, Karmada's, or that of a user with the view role.",
		Example: "  karmada-install trace deployment/web -n shop\n  karmada-install trace clusterrole/reader -o json",
		RunE: func(command *cobra.Command, args []string) error {
			names, err := graph.ParseNames(args)
			if err == nil && len(names) != 1 {
				err = fault.Usagef("trace needs one object").Hintf("For example: trace deployment/web -n shop")
			}
			if err != nil {
				return err
			}
			target, direct, err := flags.parse(a, command, nil)
			if err != nil {
				return asUnhealthy(err)
			}
			plane, err := target.ConnectToRead(command.Context())
			if err != nil {
				return asUnhealthy(err)
			}
			ofContext, _, _ := target.Source.Loader().Namespace()
			names[0].Namespace = cmp.Or(flags.namespace, ofContext, "default")
			trace, err := apps.Trace(command.Context(), plane, names[0], direct)
			if err != nil {
				return asUnhealthy(err)
			}
			if flags.isJSON() {
				err = printJSON(a.stdout, trace)
			} else {
				err = tui.PrintTrace(a.stdout, trace)
			}
			return cmp.Or(err, exitIf(trace.NeedsAttention))
		},
	}
	flags.bind(a, command, "namespace of the object (default: the namespace of the kubeconfig's context)")
	return command
}

package cli

import (
	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/steps"
)

func (a *app) demoteCommand() *cobra.Command {
	s := &selectionFlags{app: a}
	command := &cobra.Command{
		Use:   "demote [KIND NAME... | KIND/NAME... | --all -n NAMESPACE]",
		Short: "Hand objects back to their members, and remove them from Karmada",
		Long: "Hand objects back to their members without deleting or restarting them, and remove their templates from Karmada. Running it again is always safe.\n" +
			"With no objects, on a terminal, it lists those to pick from. --kubeconfig may be the host's or Karmada's.",
		Example: "  karmada-install demote --all -n shop\n  karmada-install demote --all -n shop -C eu-1 --dry-run\n  karmada-install demote deploy web -n shop -d",
		RunE: func(command *cobra.Command, args []string) error {
			if err := s.parse(command, args); err != nil {
				return err
			}
			if err := s.connect(command, true); err != nil {
				return err
			}
			return a.planAndRun(command.Context(), steps.Demote(s.plane, s.selection), "Demote them?")
		},
	}
	s.bind(command, "the members that get the objects back (default: all that have them)")
	return command
}

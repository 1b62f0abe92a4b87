package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/reconcile"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/engine/printable"
	"github.com/karmada-install/karmada-install/internal/fleet"
)

func (a *app) diffCommand() *cobra.Command {
	var allowUpgrade bool
	command := &cobra.Command{
		Use:   "diff",
		Short: "Show what install would change, drift included",
		Long: "Show what install would change, object by object, and which pods would restart. Secret values are hidden.\n" +
			"It exits with 0 if nothing would change, with 1 if something would, and with 2 or 3 on an error.",
		Example: "  karmada-install diff --config karmada.yaml",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			request, err := a.request(command, controlplane.Settings{})
			var plan engine.Plan
			if err == nil {
				upgrades := allowUpgrade && reconcile.NeedsUpgrade(request)
				plan, err = fleet.Diff(command.Context(), request, either(upgrades, reconcile.Upgrade(false), reconcile.Install))
			}
			if err != nil && fault.From(err).Kind == fault.Failed { // exit code 1 means here that something differs
				return fault.From(err).WithKind(fault.Refused)
			}
			fmt.Fprint(a.stdout, printable.Text(plan.String()))
			if err != nil || plan.NothingToDo {
				return err
			}
			return shown{fault.New("something would change")}
		},
	}
	addSettings(command)
	addAllowUpgrade(command, &allowUpgrade)
	return command
}

func addAllowUpgrade(command *cobra.Command, allow *bool) {
	command.Flags().BoolVar(allow, "allow-upgrade", false, "upgrade if the settings name other versions than the install has")
}

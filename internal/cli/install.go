package cli

import (
	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/reconcile"
	"github.com/karmada-install/karmada-install/steps"
)

func (a *app) installCommand() *cobra.Command {
	var allowUpgrade bool
	command := &cobra.Command{
		Use:   "install",
		Short: "Install Karmada, finish an install, or change its settings",
		Long: "Pull every image with no time limit, then install in timed steps and verify.\n" +
			"On a terminal a wizard asks; with --yes nothing does. Running it again is always safe.",
		Example: "  karmada-install\n  karmada-install --yes --context prod --config karmada.yaml\n  karmada-install --dry-run",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if !a.yes && !a.dryRun && !allowUpgrade {
				return a.wizard(command)
			}
			request, err := a.request(command, controlplane.Settings{})
			if err != nil {
				return err
			}
			switch {
			case allowUpgrade && reconcile.NeedsUpgrade(request):
				return a.planAndRun(command.Context(), steps.Upgrade(request, false, nil), "Upgrade?")
			case !a.yes:
				return a.planAndRun(command.Context(), steps.Install(request), "Install?")
			}
			return a.run(command.Context(), steps.Install(request))
		},
	}
	addSettings(command)
	addAllowUpgrade(command, &allowUpgrade)
	a.addAutomaticBackup(command)
	return command
}

func (a *app) checkCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check",
		Short: "Run the preflight checks, and change nothing",
		Args:  cobra.NoArgs,
		RunE: a.withRequest(func(command *cobra.Command, request controlplane.Request) error {
			return a.execute(command.Context(), steps.Check(request))
		}),
	}
	addSettings(command)
	return command
}

package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/engine/printable"
	"github.com/karmada-install/karmada-install/internal/kube"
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
			request, err := a.request(command)
			if err != nil {
				return err
			}
			switch {
			case allowUpgrade && controlplane.NeedsUpgrade(request):
				return a.planAndRun(command.Context(), steps.Upgrade(request), "Upgrade?")
			case a.dryRun:
				return a.printObjects(command.Context(), request)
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
		RunE: a.withRequest(func(command *cobra.Command, request steps.Request) error {
			return a.execute(command.Context(), steps.Check(request))
		}),
	}
	addSettings(command)
	return command
}

func (a *app) printObjects(ctx context.Context, request steps.Request) error {
	plan, objects, err := controlplane.PlanInstall(ctx, request)
	if err != nil {
		return err
	}
	fmt.Fprint(a.stderr, printable.Text(plan.String()))
	for _, object := range objects {
		manifest, err := kube.Manifest(object)
		if err != nil {
			return err
		}
		if err := printYAML(a.stdout, manifest); err != nil {
			return err
		}
	}
	return nil
}

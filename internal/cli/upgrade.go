package cli

import (
	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/steps"
)

func (a *app) upgradeCommand() *cobra.Command {
	var force bool
	var members fleetFlags
	command := &cobra.Command{
		Use:   "upgrade",
		Short: "Move an install to another version",
		Long: "Show what will change and ask; pull the new images while the old version serves; take a backup; then roll one component at a time.\n" +
			"etcd and Kubernetes move only with --etcd-image and --kube-image-tag. With no version, it finishes an upgrade that was begun.",
		Example: "  karmada-install upgrade --karmada-version " + config.DefaultVersion,
		Args:    cobra.NoArgs,
		RunE: a.withRequest(func(command *cobra.Command, request controlplane.Request) error {
			direct, err := members.direct()
			if err != nil {
				return err
			}
			return a.planAndRun(command.Context(), steps.Upgrade(request, force, direct), "Upgrade?")
		}),
	}
	members.bind(command)
	addSettings(command)
	a.addAutomaticBackup(command)
	command.Flags().BoolVar(&force, "force", false, "allow a downgrade or a skipped minor version")
	return command
}

package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/engine/printable"
	"github.com/karmada-install/karmada-install/internal/kind"
	"github.com/karmada-install/karmada-install/steps"
)

func (a *app) uninstallCommand() *cobra.Command {
	var purge bool
	command := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove an install, keeping its data and keys unless told otherwise",
		Long: "Remove an install, keeping its data and keys unless told otherwise.\n" +
			"With --kind, delete the kind clusters that install --kind created instead, with all their data.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			// Only the flag itself deletes clusters: not a config file, and not a --kind that was given to the wizard.
			if explicit, _ := command.Flags().GetBool("kind"); explicit && !a.asked.guided {
				if done, err := a.deleteKindClusters(command); done || err != nil {
					return err
				}
			}
			request, err := a.request(command, controlplane.Settings{})
			if err != nil {
				return err
			}
			if purge {
				return a.planAndRun(command.Context(), steps.Purge(request), "Remove it and permanently delete its data?")
			}
			return a.planAndRun(command.Context(), steps.Uninstall(request), "Remove it?")
		},
	}
	command.Flags().BoolVar(&purge, "purge-data", false, "also delete etcd's data, the keys and the stored settings; this cannot be undone")
	addSettings(command, "karmada-data", "wait-component-ready-timeout", "etcd-init-image")
	return command
}

// deleteKindClusters returns false if the host exists and karmada-install created no cluster. The caller then removes only Karmada.
func (a *app) deleteKindClusters(command *cobra.Command) (done bool, err error) {
	settings, err := a.hostSettings(command)
	if err != nil {
		return false, err
	}
	set := kind.NewClusterSet(settings.HostCluster)
	if err := set.Inspect(command.Context()); err != nil {
		return false, err
	}
	created := slices.DeleteFunc(slices.Clone(set.Clusters), func(cluster *kind.Cluster) bool { return !cluster.CreatedByInstaller() })
	op := steps.DeleteKindClusters(set, created)
	switch {
	case len(created) == 0 && set.Host().Exists():
		plan, err := op.Plan(command.Context())
		fmt.Fprintln(a.stderr, printable.Text(plan.String()))
		return false, err
	case len(created) == 0:
		return true, a.run(command.Context(), op)
	}
	return true, a.planAndRun(command.Context(), op, "Permanently delete these clusters and their data?")
}

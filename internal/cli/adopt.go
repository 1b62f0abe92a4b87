package cli

import (
	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/adopt/karmadactl"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/steps"
)

func (a *app) adoptCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "adopt",
		Short: "Take over an install that karmadactl init made",
		Long: "Take over an install that karmadactl init made, v1.15 or later. Its data, CAs, tokens, members and addons stay.\n" +
			"It reads the settings from the live objects, shows them and asks, takes a backup, and replaces the pods. Running it again is always safe.",
		Example: "  karmada-install adopt --dry-run\n  karmada-install adopt",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			found, err := a.findAdoptable(command)
			if err != nil {
				return err
			}
			var settings controlplane.Settings
			if found != nil {
				settings.Adopted = &found.Record
			}
			request, err := a.request(command, settings)
			if err != nil {
				return err
			}
			op := steps.Adopt(request, found)
			if stored := request.Stored; stored != nil && stored.Status == state.Verified {
				return a.run(ctx, op.Skipping("karmada-install already manages this install."))
			}
			return a.planAndRun(ctx, op, "Adopt?")
		},
	}
	addSettings(command)
	a.addAutomaticBackup(command)
	return command
}

// findAdoptable returns nil if the host has a record of the install.
func (a *app) findAdoptable(command *cobra.Command) (*karmadactl.Install, error) {
	ctx := command.Context()
	host, namespace, err := a.host(command)
	if err != nil {
		return nil, err
	}
	stored, err := controlplane.LoadState(ctx, host, namespace)
	switch {
	case err != nil:
		return nil, err
	case stored == nil:
		return karmadactl.Read(ctx, host, namespace)
	case stored.Status == state.Uninstalled:
		return nil, state.NotInstalled(ctx, host, namespace, stored)
	}
	return nil, nil
}

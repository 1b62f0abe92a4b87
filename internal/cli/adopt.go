package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/adopt"
	"github.com/karmada-install/karmada-install/internal/controlplane/discover"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/recovery"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/steps"
)

func (a *app) adoptCommand() *cobra.Command {
	var members fleetFlags
	command := &cobra.Command{
		Use:   "adopt",
		Short: "Take over an install from karmadactl, the Helm chart or the operator",
		Long: "Take over an install from karmadactl, the Helm chart or the operator, v1.15 or later. Its data, CA, tokens, address, members and addons stay.\n" +
			"It shows the settings that it has read and asks, takes a backup, and copies the data to a new etcd. Running it again is always safe.",
		Example: "  karmada-install adopt --dry-run\n  karmada-install adopt",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			direct, err := members.direct()
			if err != nil {
				return err
			}
			old, settings, err := a.findAdoptable(command)
			if err != nil {
				return err
			}
			request, err := a.request(command, settings)
			if err != nil {
				return err
			}
			op := steps.Adopt(request, old, recovery.Choice{Direct: direct})
			if stored := request.Stored; stored != nil && stored.Status == state.Verified && !stored.IsBeingAdopted() {
				return a.run(ctx, op.Skipping("karmada-install already manages this install."))
			}
			return a.planAndRun(ctx, op, "Adopt?")
		},
	}
	undo := &cobra.Command{
		Use:   "undo",
		Short: "Go back from an adoption that has not finished",
		Args:  cobra.NoArgs,
		RunE: a.withRequest(func(command *cobra.Command, request controlplane.Request) error {
			direct, err := members.direct()
			if err != nil {
				return err
			}
			return a.planAndRun(command.Context(), steps.UndoAdoption(request, recovery.Choice{Direct: direct}), "Go back?")
		}),
	}
	addSettings(command)
	addSettings(undo, "karmada-data", "wait-component-ready-timeout")
	for _, each := range []*cobra.Command{command, undo} {
		members.bind(each)
		a.addAutomaticBackup(each)
	}
	command.AddCommand(undo)
	return command
}

// findAdoptable returns nil if the host has a record of the install.
func (a *app) findAdoptable(command *cobra.Command) (old *discover.Karmada, settings controlplane.Settings, err error) {
	host, namespace, err := a.host(command)
	if err != nil {
		return nil, settings, err
	}
	stored, err := controlplane.LoadState(command.Context(), host, namespace)
	if err != nil || stored.IsBeingAdopted() {
		return nil, settings, err
	}
	ctx, cancel := context.WithTimeout(command.Context(), 2*kube.RequestTimeout)
	defer cancel()
	switch old, err = discover.Find(ctx, host, namespace); {
	case err != nil || !old.IsForeign():
		return nil, settings, kube.Unreachable(host, err)
	case stored != nil:
		return nil, settings, fault.Refusef("namespace %s also holds an install of karmada-install's, or its data, and can hold only one", namespace)
	}
	adopted, err := adopt.Settings(ctx, host, old)
	return old, controlplane.Settings{Adopted: &adopted}, err
}

package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/discover"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/engine/printable"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/internal/kube"
)

func (a *app) configCommand() *cobra.Command {
	export := &cobra.Command{
		Use:   "export",
		Short: "Print the stored settings as a config file",
		Long: "Print the settings that the host stores, as a config file: what differs from the defaults, the versions, etcd's storage and the members.\n" +
			"The host stores no local path, so each member gets a context of its own name.",
		Example: "  karmada-install config export > karmada.yaml",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			host, namespace, err := a.host(command)
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(command.Context(), kube.RequestTimeout)
			defer cancel()
			stored, err := state.Load(ctx, host, namespace)
			if err != nil {
				return kube.Unreachable(host, err)
			}
			if stored == nil {
				return discover.NotInstalled(ctx, host, namespace, nil)
			}
			if stored.HoldsData && stored.Status != state.Uninstalled {
				a.addJoinedMembers(command.Context(), host, stored)
			}
			text, err := stored.Config.Marshal()
			if err == nil {
				_, err = a.stdout.Write(text)
			}
			return err
		},
	}
	return group("config", "Work with the config file", export)
}

// addJoinedMembers leaves the stored ones if Karmada does not answer, since the settings may be needed to repair it.
func (a *app) addJoinedMembers(ctx context.Context, host *kube.Cluster, stored *state.State) {
	ctx, cancel := context.WithTimeout(ctx, 2*kube.RequestTimeout)
	defer cancel()
	var plane *karmada.ControlPlane
	var joined []config.Member
	install, err := stored.Manifests(ctx, host)
	if err == nil {
		plane, err = karmada.Connect(host, install)
	}
	if err == nil {
		joined, err = member.Entries(ctx, plane)
	}
	if err != nil {
		fmt.Fprintf(a.stderr, "warning: members that join has added are missing from this file: %s\n", printable.Text(fault.Reason(err)))
		return
	}
	stored.Config.Members = joined
}

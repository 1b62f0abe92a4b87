package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/kube"
)

func (a *app) configCommand() *cobra.Command {
	export := &cobra.Command{
		Use:   "export",
		Short: "Print the stored settings as a config file",
		Long: "Print the settings that the host stores, as a config file: what differs from the defaults, the versions and etcd's storage.\n" +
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
				return state.NotInstalled(ctx, host, namespace, nil)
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

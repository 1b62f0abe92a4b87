package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/kube"
)

func (a *app) kubeconfigCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "kubeconfig",
		Short:   "Print Karmada's admin kubeconfig, recovered from the host",
		Example: "  (umask 077; karmada-install kubeconfig > karmada.config)",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			host, namespace, err := a.host(command)
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(command.Context(), kube.RequestTimeout)
			defer cancel()
			stored, err := state.Require(ctx, host, namespace)
			if err != nil {
				return kube.Unreachable(host, err)
			}
			p, err := stored.Manifests(ctx, host)
			if err != nil {
				return kube.Unreachable(host, err)
			}
			if p.Keys[pki.Admin].Cert == nil {
				return karmadaapi.NoCertificates(host, namespace)
			}
			_, err = a.stdout.Write(p.AdminKubeconfig())
			return err
		},
	}
}

package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/discover"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/kube"
)

func (a *app) kubeconfigCommand() *cobra.Command {
	var user userFlags
	command := &cobra.Command{
		Use:   "kubeconfig",
		Short: "Print Karmada's admin kubeconfig, or one for someone else",
		Long: "Print Karmada's admin kubeconfig, recovered from the host.\n" +
			"With --user and --role, print one with a token that expires. --revoke ends a user's tokens at once.",
		Example: "  (umask 077; karmada-install kubeconfig > karmada.config)\n" +
			"  karmada-install kubeconfig --user ci --role edit --namespaces shop --ttl 30d > ci.config\n" +
			"  karmada-install kubeconfig --list\n  karmada-install kubeconfig --user ci --revoke",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := user.validate(command); err != nil {
				return err
			}
			host, namespace, err := a.host(command)
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(command.Context(), kube.RequestTimeout)
			defer cancel()
			found, err := discover.Find(ctx, host, namespace)
			if err != nil {
				return kube.Unreachable(host, err)
			}
			p := found.Manifests
			if p.Keys[pki.Admin].Cert == nil {
				return karmadaapi.NoCertificates(host, namespace)
			}
			if user.Name != "" || user.list {
				// A role needs a request for each namespace.
				ctx, cancel := context.WithTimeout(command.Context(), config.Default().Timeout.Duration())
				defer cancel()
				return a.manageUsers(ctx, host, p, user)
			}
			_, err = a.stdout.Write(p.AdminKubeconfig())
			return err
		},
	}
	user.bind(command)
	return command
}

package cli

import (
	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/steps"
)

func (a *app) certsCommand() *cobra.Command {
	renew := &cobra.Command{
		Use:   "renew",
		Short: "Reissue every leaf certificate under the same CAs",
		Long: "Reissue every leaf certificate under the same CAs, restart what must restart, and rewrite the kubeconfig.\n" +
			"It also works after they have expired. Names given here are added to those that the certificate has.",
		Example: "  karmada-install certs renew --cert-external-dns karmada.example.com",
		Args:    cobra.NoArgs,
		RunE: a.withRequest(func(command *cobra.Command, request steps.Request) error {
			return a.planAndRun(command.Context(), steps.RenewCertificates(request), "Renew the certificates?")
		}),
	}
	addSettings(renew, "cert-external-dns", "cert-external-ip", "cert-validity-period", "karmada-data", "karmada-pki", "wait-component-ready-timeout", "crds", "pull-via", "ignore-checks")
	return group("certs", "Manage the certificates", renew)
}

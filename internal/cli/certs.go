package cli

import (
	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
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
		RunE: func(command *cobra.Command, _ []string) error {
			request, err := a.request(command, controlplane.Settings{Sources: config.Sources{AddsNames: true}})
			if err != nil {
				return err
			}
			return a.planAndRun(command.Context(), steps.RenewCertificates(request), "Renew the certificates?")
		},
	}
	addSettings(renew, append([]string{"cert-external-dns", "cert-external-ip", "cert-validity-period"}, rolloutSettings...)...)
	return group("certs", "Manage the certificates", renew, a.rotateCommand())
}

func (a *app) rotateCommand() *cobra.Command {
	var members fleetFlags
	var complete bool
	command := &cobra.Command{
		Use:   "rotate-ca",
		Short: "Replace the CAs and the service-account key, in two phases",
		Long: "Replace the CAs and the service-account key. After the first run, old and new credentials both work.\n" +
			"--complete then ends trust in the old ones. It refuses while a pull member still depends on them.",
		Example: "  karmada-install certs rotate-ca\n  karmada-install certs rotate-ca --complete",
		Args:    cobra.NoArgs,
		RunE: a.withRequest(func(command *cobra.Command, request controlplane.Request) error {
			direct, err := members.direct()
			if err != nil {
				return err
			}
			if complete {
				return a.planAndRun(command.Context(), steps.CompleteRotation(request, direct), "End trust in the old credentials?")
			}
			return a.planAndRun(command.Context(), steps.RotateCA(request, direct), "Rotate the CAs?")
		}),
	}
	command.Flags().BoolVar(&complete, "complete", false, "end trust in the old CAs and the old service-account key")
	members.bind(command)
	a.addAutomaticBackup(command)
	addSettings(command, append([]string{"ca-cert-file", "ca-key-file"}, rolloutSettings...)...)
	return command
}

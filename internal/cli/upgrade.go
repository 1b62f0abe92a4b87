package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/karmada-install/karmada-install/internal/preflight"
	"github.com/karmada-install/karmada-install/internal/run"
	"github.com/karmada-install/karmada-install/internal/state"
	"github.com/karmada-install/karmada-install/steps"
	"github.com/karmada-install/karmada-install/tui"
)

func (a *app) upgradeCommand() *cobra.Command {
	var force bool
	command := &cobra.Command{
		Use:   "upgrade",
		Short: "Move an install to another version",
		Long: "Show what will change and ask; pull the new images while the old version serves; then roll one component at a time.\n" +
			"etcd and Kubernetes move only with --etcd-image and --kube-image-tag. With no version, it finishes an upgrade that was begun.",
		Example: "  karmada-install upgrade --karmada-version v1.18.2",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			request, err := a.existing(command)
			if err != nil {
				return err
			}
			request.Force = force
			return a.upgrade(command.Context(), request)
		},
	}
	addSettings(command)
	command.Flags().BoolVar(&force, "force", false, "allow a downgrade or a skipped minor version")
	return command
}

func (a *app) upgrade(ctx context.Context, request steps.Request) error {
	// A refusal comes before the question, not after it.
	if request.Unavailable == nil && !request.Force {
		request.Unavailable = preflight.CheckUpgrade(request.Stored.Verified, state.VersionsOf(&request.Config))
	}
	return a.askAndRun(ctx, request, "Upgrade?", describeUpgrade, steps.Upgrade(request))
}

// askAndRun shows what an operation on an install will do, and runs it if the user agrees. With --dry-run it only shows.
// A request that is unavailable runs without a question: it fails at once, and the events say why.
func (a *app) askAndRun(ctx context.Context, request steps.Request, question string, describe func(steps.Request) string, op run.Operation) error {
	if request.Unavailable != nil {
		if a.dryRun {
			return request.Unavailable
		}
		return a.run(ctx, op)
	}
	var detail strings.Builder
	for line := range strings.Lines(describe(request)) {
		fmt.Fprintln(&detail, tui.Harmless(strings.TrimSuffix(line, "\n")))
	}
	if a.dryRun {
		_, err := fmt.Fprint(a.stdout, detail.String())
		return err
	}
	if err := a.confirm(ctx, question, detail.String()); err != nil {
		return err
	}
	return a.run(ctx, op)
}

func describeUpgrade(request steps.Request) string {
	before, after := &request.Stored.Config, &request.Config
	var images []string
	for _, name := range after.Enabled() {
		if was, now := before.Image(name), after.Image(name); was != now {
			images = append(images, fmt.Sprintf("%s: %s -> %s", name, was, now))
		}
	}
	heading := fmt.Sprintf("Karmada on %s/%s goes from %s to %s. The CA, the data and all other settings stay.\n",
		request.Host.Context, after.Namespace(), cmp.Or(request.Stored.Verified.Karmada, before.KarmadaVersion), after.KarmadaVersion)
	return heading + section("Images that change", images) + describeChanges(request)
}

func describeChanges(request steps.Request) string {
	var settings []string
	for _, change := range steps.Changes(request) {
		settings = append(settings, change.String())
	}
	return section("Settings that change", settings)
}

func section(title string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return "\n" + title + ":\n  " + strings.Join(lines, "\n  ") + "\n"
}

func (a *app) certsCommand() *cobra.Command {
	renew := &cobra.Command{
		Use:   "renew",
		Short: "Reissue every leaf certificate under the same CAs",
		Long: "Reissue every leaf certificate under the same CAs, restart what must restart, and rewrite the kubeconfig.\n" +
			"It also works after they have expired. Names given here are added to those that the certificate has.",
		Example: "  karmada-install certs renew --cert-external-dns karmada.example.com",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			request, err := a.existing(command)
			if err != nil {
				return err
			}
			if stored := request.Stored; stored != nil {
				names := &request.Config.Certificates
				names.ExternalDNS = union(stored.Config.Certificates.ExternalDNS, names.ExternalDNS)
				names.ExternalIP = union(stored.Config.Certificates.ExternalIP, names.ExternalIP)
			}
			return a.askAndRun(command.Context(), request, "Renew?", describeRenewal, steps.RenewCertificates(request))
		},
	}
	addSettings(renew, "cert-external-dns", "cert-external-ip", "cert-validity-period", "karmada-data", "karmada-pki", "wait-component-ready-timeout", "crds", "pull-via", "ignore-checks")
	return group("certs", "Look after the certificates", renew)
}

func union(first, second []string) []string {
	return slices.Concat(first, slices.DeleteFunc(slices.Clone(second), func(item string) bool { return slices.Contains(first, item) }))
}

func describeRenewal(request steps.Request) string {
	return fmt.Sprintf("Every leaf certificate of %s/%s is reissued for %s, and all components but etcd restart, new pod first.\n"+
		"The CAs stay, so members, tokens and kubeconfigs that are valid stay valid.\n",
		request.Host.Context, request.Config.Namespace(), duration.HumanDuration(request.Config.Certificates.ValidityPeriod.Duration)) + describeChanges(request)
}

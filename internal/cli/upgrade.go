package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/steps"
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

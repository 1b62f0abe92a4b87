package cli

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/containerd/platforms"
	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/imagepull"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/steps"
)

func (a *app) imagesCommand() *cobra.Command {
	return group("images", "List, pull or save the images of an install, or prune their cache",
		a.imagesListCommand(), a.imagesPullCommand(), a.imagesSaveCommand(), a.imagesPruneCommand())
}

func (a *app) imagesListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "list",
		Short: "Print the images that an install with these settings runs",
		Args:  cobra.NoArgs,
		RunE: a.withRequest(func(command *cobra.Command, request controlplane.Request) error {
			if _, err := imagepull.BundleVersions(request.Config.Images.Bundle); err != nil {
				return err
			}
			return a.printImages(imagesOf(command, &request.Config))
		}),
	}
	addForMembers(command)
	addSettings(command)
	return command
}

func addForMembers(command *cobra.Command) {
	command.Flags().Bool("for-members", false, "also the agent's and the estimator's images, for join --mode pull and --estimator")
}

func imagesOf(command *cobra.Command, c *config.Config) []string {
	images := manifests.Builder{Config: c}.Images()
	if forMembers, _ := command.Flags().GetBool("for-members"); forMembers {
		return append(images, member.Images(c)...)
	}
	return images
}

func (a *app) printImages(images []string) error {
	_, err := fmt.Fprintln(a.stdout, strings.Join(images, "\n"))
	return err
}

func (a *app) imagesPullCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "pull",
		Short: "Bring the images onto the nodes, and install nothing",
		Args:  cobra.NoArgs,
		RunE: a.withRequest(func(command *cobra.Command, request controlplane.Request) error {
			return a.run(command.Context(), steps.PullImages(request))
		}),
	}
	addSettings(command)
	return command
}

func (a *app) imagesSaveCommand() *cobra.Command {
	var wanted []string
	command := &cobra.Command{
		Use:     "save FILE",
		Short:   "Write the images and CRDs to one file, for install --bundle",
		Example: "  karmada-install images save karmada.tar --platform linux/amd64,linux/arm64",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			// No cluster is asked: the one at hand is seldom the one that the bundle is for.
			settings, err := a.settings(command)
			if err != nil {
				return err
			}
			c, err := settings.Resolve(nil)
			if err != nil {
				return err
			}
			architectures, err := architecturesOf(wanted)
			switch {
			case err != nil:
				return err
			case args[0] == "" || args[0] == "-":
				return fault.Usagef("images save needs the name of a file")
			case command.Flags().Changed("bundle"):
				return fault.Usagef("--bundle reads a bundle; images save writes the one in its argument")
			}
			return a.run(command.Context(), steps.SaveImages(c, imagesOf(command, &c), config.ExpandHome(args[0]), architectures))
		},
	}
	command.Flags().StringSliceVar(&wanted, "platform", []string{"linux/" + runtime.GOARCH}, "platforms of the nodes")
	addForMembers(command)
	addSettings(command)
	return command
}

func (a *app) imagesPruneCommand() *cobra.Command {
	var all bool
	command := &cobra.Command{
		Use:   "prune",
		Short: "Delete from this machine's image cache what the install does not need",
		Long:  "Delete from this machine's image cache all but the images that 'images list --for-members' prints. No node loses an image.",
		Args:  cobra.NoArgs,
		RunE: a.withRequest(func(command *cobra.Command, request controlplane.Request) error {
			keep := append(manifests.Builder{Config: &request.Config}.Images(), member.Images(&request.Config)...)
			return a.planAndRun(command.Context(), steps.PruneImages(either(all, nil, keep)), "Delete them?")
		}),
	}
	command.Flags().BoolVar(&all, "all", false, "keep nothing")
	addSettings(command)
	return command
}

func architecturesOf(wanted []string) ([]string, error) {
	var architectures []string
	for _, text := range wanted {
		platform, err := platforms.Parse("linux/" + strings.TrimPrefix(text, "linux/"))
		if err != nil || strings.Contains(text, "/") && !strings.HasPrefix(text, "linux/") {
			return nil, fault.Usagef("--platform: %q is not a Linux platform such as linux/amd64 or linux/arm64", text)
		}
		if !slices.Contains(architectures, platform.Architecture) {
			architectures = append(architectures, platform.Architecture)
		}
	}
	if len(architectures) == 0 {
		return nil, fault.Usagef("--platform is empty")
	}
	return architectures, nil
}

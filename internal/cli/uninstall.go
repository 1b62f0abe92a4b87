package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/controlplane/removal"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kind"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/steps"
	"github.com/karmada-install/karmada-install/tui"
)

func (a *app) uninstallCommand() *cobra.Command {
	var purge bool
	command := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove an install, keeping its data and keys unless told otherwise",
		Long: "Remove an install, keeping its data and keys unless told otherwise.\n" +
			"With --kind, delete the kind clusters that install --kind created instead, with all their data.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			// Only the flag itself deletes clusters: not a config file, and not a --kind that was given to the wizard.
			if explicit, _ := command.Flags().GetBool("kind"); explicit && a.asked.decision == nil {
				if done, err := a.deleteKindClusters(command); done || err != nil {
					return err
				}
			}
			request, err := a.request(command)
			if err != nil {
				return err
			}
			return a.uninstall(command.Context(), request, purge)
		},
	}
	command.Flags().BoolVar(&purge, "purge-data", false, "also delete etcd's data, the keys and the stored settings; this cannot be undone")
	addSettings(command, "karmada-data", "wait-component-ready-timeout", "etcd-init-image")
	return command
}

// deleteKindClusters is not done if the host is the user's own cluster, and none is ours. Only Karmada is then removed.
func (a *app) deleteKindClusters(command *cobra.Command) (done bool, err error) {
	settings, err := a.hostSettings(command)
	if err != nil {
		return false, err
	}
	fleet := kind.NewFleet(settings.HostCluster)
	if err := fleet.Inspect(command.Context()); err != nil {
		return false, err
	}
	var ours []*kind.Cluster
	var deleted, kept []string
	for _, cluster := range fleet.Clusters {
		if cluster.Ours() {
			ours, deleted = append(ours, cluster), append(deleted, cluster.Name+": "+strings.Join(cluster.NodeNames(), ", "))
		} else if cluster.Exists() {
			kept = append(kept, cluster.Name+"; to delete it yourself: "+cluster.RemoveCommand())
		}
	}
	keptSection := section("Kept, because karmada-install has no record of creating them", kept)
	op := steps.DeleteKindClusters(fleet, ours)
	switch {
	case len(ours) > 0:
		describe := func(steps.Request) string {
			return fmt.Sprintf("Deleting kind clusters from %s.\n", fleet.Engine) + section("Deleted, with all their data", deleted) + keptSection
		}
		return true, a.askAndRun(command.Context(), steps.Request{}, "Delete these clusters and their data for good?", describe, op)
	case fleet.Host().Exists():
		fmt.Fprintln(a.stderr, tui.Harmless(keptSection))
		return false, nil
	case a.dryRun:
		_, err := fmt.Fprintln(a.stdout, "There is no kind cluster to delete.")
		return true, err
	default:
		return true, a.run(command.Context(), op)
	}
}

func (a *app) uninstall(ctx context.Context, request steps.Request, purge bool) error {
	var preview removal.Preview
	var target string
	if request.Unavailable == nil {
		reading, cancel := context.WithTimeout(ctx, 2*kube.RequestTimeout)
		defer cancel()
		var err error
		preview, err = removal.Foresee(reading, request.Host, request.Config.Namespace(), request.Stored, purge)
		request.Unavailable = kube.Unreachable(request.Host, err)
		target = request.Host.Context + "/" + request.Config.Namespace()
	}
	if request.Unavailable == nil && len(preview.Removed) == 0 && request.Stored == nil {
		return a.run(ctx, engine.Operation{Command: "uninstall", Target: target, Finish: func(_ context.Context, _ event.Sink, result *event.Result) {
			result.Summary = fmt.Sprintf("There is nothing of ours to remove from %s.", target)
		}})
	}
	describe := func(steps.Request) string {
		return "Uninstalling Karmada from " + target + ".\n" + section("Removed", preview.Removed) +
			section("Kept, unless --purge-data is given", preview.Kept) + section("Warnings", preview.Warnings)
	}
	return a.askAndRun(ctx, request, either(purge, "Remove it and delete its data for good?", "Remove it?"), describe, steps.Uninstall(request, purge))
}

package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/event"
	"github.com/karmada-install/karmada-install/internal/preflight"
	"github.com/karmada-install/karmada-install/internal/removal"
	"github.com/karmada-install/karmada-install/internal/run"
	"github.com/karmada-install/karmada-install/steps"
)

func (a *app) uninstallCommand() *cobra.Command {
	var purge bool
	command := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove an install, keeping its data and keys unless told otherwise",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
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

func (a *app) uninstall(ctx context.Context, request steps.Request, purge bool) error {
	var preview removal.Preview
	var target string
	if request.Unavailable == nil {
		reading, cancel := context.WithTimeout(ctx, 2*preflight.Patience)
		defer cancel()
		var err error
		preview, err = removal.Foresee(reading, request.Host, request.Config.Namespace(), request.Stored, purge)
		request.Unavailable = preflight.Unreachable(request.Host, err)
		target = request.Host.Context + "/" + request.Config.Namespace()
	}
	if request.Unavailable == nil && len(preview.Removed) == 0 && request.Stored == nil {
		return a.run(ctx, run.Operation{Command: "uninstall", Target: target, Finish: func(_ context.Context, _ event.Sink, result *event.Result) {
			result.Summary = fmt.Sprintf("There is nothing of ours to remove from %s.", target)
		}})
	}
	describe := func(steps.Request) string {
		return "Uninstalling Karmada from " + target + ".\n" + section("Removed", preview.Removed) +
			section("Kept, unless --purge-data is given", preview.Kept) + section("Warnings", preview.Warnings)
	}
	return a.askAndRun(ctx, request, either(purge, "Remove it and delete its data for good?", "Remove it?"), describe, steps.Uninstall(request, purge))
}

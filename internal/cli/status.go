package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/controlplane/status"
	"github.com/karmada-install/karmada-install/internal/engine/printable"
	"github.com/karmada-install/karmada-install/internal/fleet/apps"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/report"
)

func (a *app) statusCommand() *cobra.Command {
	var output outputFlags
	command := &cobra.Command{
		Use:   "status",
		Short: "Show components, etcd, the API address, certificates and members",
		Long: "Show components, etcd, the API address, certificates and members. It exits 1 unless the control plane is healthy.\n" +
			"A member that is down, or an application in trouble, is a warning.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := output.check(); err != nil {
				return err
			}
			host, namespace, err := a.host(command)
			if err != nil {
				return asUnhealthy(err)
			}
			if output.watch {
				return a.watchStatus(command, host, namespace, output)
			}
			found, err := apps.Status(command.Context(), host, namespace)
			if err != nil {
				return asUnhealthy(err)
			}
			if output.isJSON() {
				err = printJSON(a.stdout, found)
			} else {
				_, err = fmt.Fprint(a.stdout, statusText(found))
			}
			return cmp.Or(err, exitIf(!found.Healthy))
		},
	}
	output.bind(command)
	output.bindWatch(command, "on a terminal as the home screen; with json, one object a line")
	return command
}

func (a *app) watchStatus(command *cobra.Command, host *kube.Cluster, namespace string, output outputFlags) error {
	ctx := command.Context()
	if _, err := status.NewMonitor(ctx, host, namespace).Report(ctx); err != nil {
		return asUnhealthy(err)
	}
	if !output.isJSON() && interactive() {
		return a.wizard(command)
	}
	printIfNew := printingChanges(a.stdout)
	return apps.FollowStatus(ctx, host, namespace, func(found report.Status, err error) {
		switch {
		case output.isJSON() && err != nil:
			printIfNew(jsonLine(report.Status{Problems: []string{err.Error()}}))
		case output.isJSON():
			printIfNew(jsonLine(found))
		case err != nil:
			printIfNew(printable.Text(err.Error()) + "\n")
		default:
			printIfNew(statusText(found))
		}
	})
}

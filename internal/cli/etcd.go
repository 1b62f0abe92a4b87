package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/steps"
)

func (a *app) etcdCommand() *cobra.Command {
	replace := &cobra.Command{
		Use:   "replace POD",
		Short: "Rebuild a member whose disk or node is gone",
		Long: "Rebuild a member of etcd from the others, while the Karmada API keeps serving. They must have a quorum without it.\n" +
			"To change the number of members, use install --etcd-replicas.",
		Example: "  karmada-install etcd replace etcd-1",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			member, err := manifests.ParseEtcdMember(strings.TrimPrefix(args[0], "pod/"))
			if err != nil {
				return fault.Usagef("%v", err)
			}
			request, err := a.request(command, controlplane.Settings{})
			if err != nil {
				return err
			}
			return a.planAndRun(command.Context(), steps.ReplaceEtcdMember(request, member), "Replace it?")
		},
	}
	defrag := &cobra.Command{
		Use:   "defrag",
		Short: "Free the space of old revisions and deleted objects",
		Long: "Compact etcd, and defragment one member at a time. It also works once etcd has reached its quota, and lets it accept writes again.\n" +
			"To raise the quota, use install --etcd-extra-args=--quota-backend-bytes=BYTES.",
		Example: "  karmada-install etcd defrag",
		Args:    cobra.NoArgs,
		RunE: a.withRequest(func(command *cobra.Command, request controlplane.Request) error {
			return a.planAndRun(command.Context(), steps.DefragmentEtcd(request), "Defragment it?")
		}),
	}
	a.addAutomaticBackup(replace)
	addSettings(replace, rolloutSettings...)
	a.addAutomaticBackup(defrag)
	addSettings(defrag, "karmada-data", "wait-component-ready-timeout")
	return group("etcd", "Repair etcd", replace, defrag)
}

package cli

import (
	"cmp"
	"context"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/printable"
	"github.com/karmada-install/karmada-install/internal/fleet/apps"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
	"github.com/karmada-install/karmada-install/internal/report"
	"github.com/karmada-install/karmada-install/tui"
)

// readingFlags are what apps and trace have in common.
type readingFlags struct {
	outputFlags
	fleet     fleetFlags
	namespace string
}

func (r *readingFlags) bind(a *app, command *cobra.Command, namespaceUsage string) {
	r.outputFlags.bind(command)
	r.fleet.bind(command)
	command.Flags().StringVarP(&r.namespace, "namespace", "n", "", namespaceUsage)
	command.Flags().String("karmada-namespace", config.DefaultNamespace, "namespace of the install")
	_ = command.RegisterFlagCompletionFunc("namespace", completing(func(ctx context.Context, command *cobra.Command) []string {
		if target, err := new(memberFlags).target(a, command); err == nil {
			if plane, err := target.ConnectToRead(ctx); err == nil {
				return namespacesOf(ctx, plane.API)
			}
		}
		return nil
	}))
}

// parse checks the flags, and sends no request.
func (r *readingFlags) parse(a *app, command *cobra.Command, members []string) (karmada.Target, karmada.Direct, error) {
	direct, err := r.fleet.direct()
	if err = cmp.Or(r.check(), graph.Selection{Namespaces: []string{r.namespace}, Members: members}.Validate(), err); err != nil {
		return karmada.Target{}, nil, err
	}
	target, err := new(memberFlags).target(a, command)
	return target, direct, err
}

func (a *app) appsCommand() *cobra.Command {
	var flags readingFlags
	var members []string
	command := &cobra.Command{
		Use:   "apps",
		Short: "Show every workload on its members, and what needs attention",
		Long: "Show every workload with its ready and assigned replicas on each member, and the cause of any trouble. It exits 1 if something needs attention.\n" +
			"--kubeconfig may be the host's, Karmada's, or that of a user with the view role.",
		Example: "  karmada-install apps\n  karmada-install apps -n shop --watch\n  karmada-install apps -C eu-1 -o json",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			target, direct, err := flags.parse(a, command, members)
			if err != nil {
				return asUnhealthy(err)
			}
			// A large fleet's bindings stay in memory, and by default the heap would grow to twice their size.
			debug.SetGCPercent(40)
			ctx, scope := command.Context(), apps.Scope{Namespace: flags.namespace, Members: members, Direct: direct}
			plane, err := target.ConnectToRead(ctx)
			if err != nil {
				return asUnhealthy(err)
			}
			if flags.watch {
				return a.watchApps(ctx, target, scope, flags.isJSON())
			}
			found, err := apps.Read(ctx, plane, scope)
			if err != nil {
				return asUnhealthy(err)
			}
			if flags.isJSON() {
				err = printJSON(a.stdout, found)
			} else {
				err = tui.PrintApps(a.stdout, found, traceOfFirst(found.Findings, plane.Commands, flags.fleet))
			}
			return cmp.Or(err, exitIf(found.NeedsAttention))
		},
	}
	flags.bind(a, command, "only this namespace (default: all that you may read)")
	flags.bindWatch(command, "on a terminal in the whole window; with json, one object a line")
	command.Flags().StringSliceVarP(&members, "cluster", "C", nil, "only these members")
	_ = command.RegisterFlagCompletionFunc("cluster", new(memberFlags).memberNames(a))
	return command
}

// traceOfFirst is empty if all findings are about members and policies.
func traceOfFirst(findings []report.AppFinding, commands cmdline.Target, fleet fleetFlags) string {
	for _, f := range findings {
		if !f.IsKarmadas() {
			return commands.Installer("trace", slices.Concat([]string{f.Argument()}, either(f.Namespace == "", nil, []string{"-n", f.Namespace}),
				either(fleet.kubeconfig == "", nil, []string{"--cluster-kubeconfig", fleet.kubeconfig}))...)
		}
	}
	return ""
}

func (a *app) watchApps(ctx context.Context, target karmada.Target, scope apps.Scope, asJSON bool) error {
	follow := func(ctx context.Context, update func(*report.Apps, error)) { apps.Follow(ctx, target, scope, update) }
	if !asJSON && interactive() {
		return tui.WatchApps(ctx, follow)
	}
	printIfNew := printingChanges(a.stdout)
	follow(ctx, func(found *report.Apps, err error) {
		switch {
		case asJSON && err != nil:
			printIfNew(jsonLine(report.Apps{NeedsAttention: true, Unread: []string{err.Error()}}))
		case asJSON:
			printIfNew(jsonLine(found))
		case err != nil:
			printIfNew(printable.Text(err.Error()) + "\n")
		default:
			var text strings.Builder
			_ = tui.PrintApps(&text, found, "")
			printIfNew(text.String())
		}
	})
	return ctx.Err()
}

package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kind"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/steps"
	"github.com/karmada-install/karmada-install/tui"
)

// wizard asks what to do, and does it. An operation that was chosen on an install's home screen returns there.
func (a *app) wizard(command *cobra.Command) error {
	if !interactive() {
		return needsYes()
	}
	ctx := command.Context()
	var last *tui.Decision
	var outcome event.Notice
	for {
		host, start, err := a.wizardHost(command)
		if err != nil {
			return err
		}
		if start.Monitor, start.Outcome = host, outcome; last != nil {
			start.Selected, start.Namespace = last.Settings.HostCluster.Context, last.Settings.Namespace()
		}
		decision, err := tui.Wizard(ctx, host, start)
		switch {
		case decision.Quit && (last != nil || command.Name() == "status"):
			return nil
		case decision.Quit:
			return a.leftWizard(fault.New("interrupted").WithKind(fault.Interrupted))
		case err != nil && last == nil:
			return a.leftWizard(err)
		case err != nil:
			return err
		}
		summary, err := a.runChosen(command, decision)
		if !decision.FromHome || ctx.Err() != nil || err == nil && slices.Contains(decision.Command, "uninstall") {
			return err
		}
		last, outcome = &decision, event.Notice{Level: event.LevelInfo, Text: summary}
		if err != nil {
			failure := fault.From(err)
			outcome = event.Notice{Level: either(failure.Kind == fault.Interrupted, event.LevelWarning, event.LevelError), Text: failure.Cause, Hint: failure.Hint}
		}
	}
}

// leftWizard treats leaving the wizard as no error, though it keeps the exit code of an interrupt.
func (a *app) leftWizard(err error) error {
	if fault.From(err).Kind != fault.Interrupted {
		return err
	}
	fmt.Fprintln(a.stderr, "Nothing was changed.")
	return shown{err}
}

// wizardHost reads kubeconfigs and sends no request, so that the first frame waits for nothing.
func (a *app) wizardHost(command *cobra.Command) (*clusterHost, tui.Start, error) {
	given, err := a.settings(command, nil)
	if err != nil {
		return nil, tui.Start{}, err
	}
	host := &clusterHost{app: a, command: command, given: given}
	start := tui.Start{Selected: given.HostCluster.Context}
	if !given.HostCluster.Kind {
		if start.Contexts, start.Selected, err = contextsOf(a.source(&given)); err != nil {
			return nil, start, err
		}
	}
	start.Kind = given.Clone()
	start.Kind.HostCluster = given.HostCluster.OnKind()

	// The kind cluster of an earlier run has a kubeconfig of its own.
	if made := start.Kind.Clone(); kind.SetTarget(&made) == nil && (given.HostCluster.Kubeconfig == "" || given.HostCluster.Kind) {
		if contexts, _, err := contextsOf(a.source(&made)); err == nil {
			start.Contexts = slices.DeleteFunc(start.Contexts, func(c tui.Context) bool { return c.Name == made.HostCluster.Context })
			start.Contexts, host.madeKind = append(start.Contexts, contexts...), made.HostCluster.Context
			start.Selected = cmp.Or(start.Selected, host.madeKind)
		}
	}
	return host, start, nil
}

// contextsOf lists a kubeconfig's contexts, and names the one that is asked for or current.
func contextsOf(from kube.Source) (contexts []tui.Context, selected string, err error) {
	kubeconfig, err := from.Loader().RawConfig()
	if err != nil {
		return nil, "", fault.Usagef("cannot use the kubeconfig: %v", err).Hintf("Check --kubeconfig.")
	}
	if from.Context != "" && kubeconfig.Contexts[from.Context] == nil {
		return nil, "", fault.Usagef("the kubeconfig has no context %q", from.Context).Hintf("Leave out --context to choose from a list.")
	}
	selected = cmp.Or(from.Context, kubeconfig.CurrentContext)
	for _, name := range slices.Sorted(maps.Keys(kubeconfig.Contexts)) {
		server := from.Server
		if server != "" && name != selected {
			continue // that server must not be sent the credentials of other clusters
		}
		if cluster := kubeconfig.Clusters[kubeconfig.Contexts[name].Cluster]; cluster != nil {
			server = cmp.Or(server, cluster.Server)
		}
		contexts = append(contexts, tui.Context{Name: name, Server: server})
	}
	return contexts, selected, nil
}

// requestFor is request for a config that is resolved already.
func (a *app) requestFor(ctx context.Context, settings config.Config) steps.Request {
	request := steps.Request{Config: settings.Clone()}
	// As the command that the review shows would do: what differs from the defaults goes over what is stored.
	request.Resolve = func(stored *state.State) (config.Config, error) {
		words, _ := settings.CommandLine()
		flags := new(config.Default()).Flags()
		flags.ParseErrorsAllowlist.UnknownFlags = true // those that say where the install is
		if err := flags.Parse(words); err != nil {
			return settings, err
		}
		return resolve(stored, nil, config.Flags{FlagSet: flags})
	}
	var err error
	if request.BackupKey, err = a.backupKey(); err == nil {
		err = kind.SetTarget(&request.Config)
	}
	if err == nil {
		request.Host, err = a.connect(ctx, &request.Config)
	}
	if err == nil {
		request.Stored, err = loadState(ctx, request.Host, settings.Namespace())
	}
	request.Unavailable = err
	return request
}

package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/karmada-install/karmada-install/internal/cli/wizardhost"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/printable"
	"github.com/karmada-install/karmada-install/internal/kind"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
	"github.com/karmada-install/karmada-install/steps"
	"github.com/karmada-install/karmada-install/tui/wizard"
)

// runChosen carries out the wizard's decision, and returns the summary of its result.
func (a *app) runChosen(from *cobra.Command, host *wizardhost.Host, decision wizard.Decision) (summary string, err error) {
	if decision.Command == nil {
		a.asked = asked{guided: true}
		for err = errRetry; errors.Is(err, errRetry); {
			err = a.run(from.Context(), steps.Install(host.Request(from.Context(), decision.Settings)))
		}
		return a.summary, err
	}
	// Each command starts from flags that no earlier one has set.
	next := &app{stdout: a.stdout, stderr: a.stderr, asked: asked{guided: true}}
	to, err := next.parseChosen(from, decision)
	if err != nil {
		return "", err
	}
	err = retrying(to, to.RunE(to, to.Flags().Args()))
	return next.summary, err
}

// parseChosen gives a command its own arguments, the install, and those of the flags given so far that it also takes. It prints the result.
func (a *app) parseChosen(from *cobra.Command, decision wizard.Decision) (*cobra.Command, error) {
	root := a.root()
	to, arguments, err := root.Find(decision.Command)
	if err != nil {
		return nil, err
	}
	if err := kind.SetTarget(&decision.Settings); err != nil {
		return nil, err
	}
	// Some commands, such as promote, have a --namespace of their own.
	where, namespaceFlag := decision.Settings.HostCluster, either(to.Flags().Lookup("karmada-namespace") == nil, "--namespace=", "--karmada-namespace=")
	target := []string{"--context=" + where.Context, namespaceFlag + decision.Settings.Namespace()}
	if where.Kubeconfig != "" {
		target = append(target, "--kubeconfig="+where.Kubeconfig)
	}
	if err := to.ParseFlags(slices.Concat(arguments, target)); err != nil {
		return nil, fmt.Errorf("%s: %w", to.Name(), err)
	}
	from.Flags().Visit(func(given *pflag.Flag) {
		if taken := to.Flags().Lookup(given.Name); taken != nil && !taken.Changed && !slices.Contains(notPassedOn, given.Name) {
			taken.Changed, err = true, errors.Join(err, config.CopyFlag(taken, given))
		}
	})
	if err != nil {
		return nil, err
	}
	to.SetContext(from.Context())
	// Its plan and questions follow the output of the operation before.
	fmt.Fprintf(a.stderr, "\n\n==> %s\n", to.CommandPath())
	install := cmdline.Target{Source: a.source(&decision.Settings), Namespace: decision.Settings.Namespace()}
	a.printCommand(install.Installer(decision.Command[0], decision.Command[1:]...))
	return to, root.PersistentPreRunE(to, nil)
}

func (a *app) printCommand(commands ...string) {
	fmt.Fprintf(a.stderr, "\nThe command for this is:\n  %s\n\n", printable.Text(strings.Join(commands, "\n  ")))
}

// notPassedOn are the flags that mean something else to another command.
var notPassedOn = []string{"namespace", "output", "failover"}

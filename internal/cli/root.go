// Package cli is the command tree. It is the only package that prints or picks an exit code.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/engine/printable"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// app holds the flags that all commands share.
type app struct {
	stdout, stderr io.Writer

	kubeconfig, context, namespace string
	instance                       string
	yes, dryRun                    bool
	progress, record, configPath   string

	keyFlags

	// started is set once cobra has accepted the command line; any error before that is one of usage.
	started bool
	asked   asked
	// summary is that of the last run.
	summary string
	// loaded is the content of --config.
	loaded *config.File
	// discoveredKind is the kind cluster that stands in for a current context.
	discoveredKind string
}

// Main runs the command line and returns the exit code.
func Main() int {
	// Libraries must not write over a view. What matters in their logs reaches users as errors and events.
	klog.SetLogger(logr.Discard())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	cmdline.SetProgram(os.Args[0])
	a := &app{stdout: os.Stdout, stderr: os.Stderr}
	command, err := a.root().ExecuteContextC(ctx)
	err = retrying(command, err)
	if err == nil {
		return 0
	}
	failure := fault.From(err)
	if !a.started {
		failure = failure.WithKind(fault.Usage).Hintf("See: %s --help", command.CommandPath())
	}
	if _, ok := errors.AsType[shown](err); !ok {
		if ctx.Err() != nil {
			failure = fault.New("interrupted").WithKind(fault.Interrupted)
		}
		a.printFailure(failure)
	}
	return int(failure.Kind)
}

// shown wraps an error that the user has already seen, so that it only sets the exit code.
type shown struct{ error }

func (s shown) Unwrap() error { return s.error }

func (a *app) printFailure(failure *fault.Fault) {
	for line := range strings.Lines(failure.Cause) {
		fmt.Fprintln(a.stderr, "Error:", printable.Text(strings.TrimSuffix(line, "\n")))
	}
	if failure.Hint != "" {
		fmt.Fprintln(a.stderr, "Hint: ", printable.Text(failure.Hint))
	}
}

func (a *app) root() *cobra.Command {
	root := a.installCommand()
	root.Use = "karmada-install"
	root.Short = "Install a Karmada control plane on a Kubernetes cluster, and manage it"
	root.Args = nil // so that cobra suggests the command that was meant
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	switch program := filepath.Base(os.Args[0]); {
	case strings.HasPrefix(program, "kubectl-"):
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl karmada-install"}
	case strings.HasPrefix(program, "kubectl_complete-"): // kubectl runs this name to complete a plugin's words
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
	}
	// The install's many flags work here too, but are listed under install alone.
	root.Flags().VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	root.Long = root.Short + ".\n\nWith no command it installs; 'install --help' lists the settings."

	flags := root.PersistentFlags()
	flags.StringVar(&a.kubeconfig, "kubeconfig", "", "kubeconfig of the host cluster (default: as kubectl)")
	flags.StringVar(&a.context, "context", "", "context in that kubeconfig")
	flags.StringVarP(&a.namespace, "namespace", "n", config.DefaultNamespace, "namespace of the install")
	flags.StringVar(&a.configPath, "config", "", "KarmadaInitConfig file; for install and upgrade it replaces the stored settings, and flags override it")
	scratch := config.Default()
	for _, name := range sharedSettings {
		flags.AddFlag(scratch.Flags().Lookup(name))
	}
	flags.BoolVarP(&a.yes, "yes", "y", false, "ask no questions")
	flags.BoolVar(&a.dryRun, "dry-run", false, "show what would be done, and change nothing")
	flags.StringVar(&a.progress, "progress", progressAuto, "how to show progress: auto, tty, plain or json")
	flags.StringVar(&a.record, "record", "", "save the run's events to this file, for replay")
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error {
		err := errors.Join(a.checkProgress(), command.ValidateRequiredFlags(), command.ValidateFlagGroups())
		a.started = err == nil
		a.kubeconfig, a.record = config.ExpandHome(a.kubeconfig), config.ExpandHome(a.record)
		return err
	}

	root.AddCommand(
		a.installCommand(),
		a.checkCommand(),
		a.diffCommand(),
		a.configCommand(),
		a.imagesCommand(),
		a.statusCommand(),
		a.appsCommand(),
		a.traceCommand(),
		a.kubeconfigCommand(),
		a.upgradeCommand(),
		a.adoptCommand(),
		a.certsCommand(),
		a.backupCommand(),
		a.restoreCommand(),
		a.resumeCommand(),
		a.etcdCommand(),
		a.uninstallCommand(),
		a.joinCommand(),
		a.unjoinCommand(),
		a.promoteCommand(),
		a.demoteCommand(),
		a.placeCommand(),
		a.drainCommand(),
		a.uncordonCommand(),
		a.demoCommand(),
		a.replayCommand(),
		a.versionCommand(),
	)
	for _, command := range root.Commands() {
		if cmdline.WorksOnAnyKarmada(command.Name()) {
			command.Flags().StringVar(&a.instance, "instance", "", "the Helm release or Karmada resource, if the namespace has several")
		}
	}
	a.addCompletions(root)
	return root
}

// group is a command that only holds others. Without Args and RunE, cobra would exit 0 on a mistyped one.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	parent := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error {
		return fault.Usagef("%s needs a command", command.CommandPath()).Hintf("See: %s --help", command.CommandPath())
	}}
	parent.AddCommand(commands...)
	return parent
}

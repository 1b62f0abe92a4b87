package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/cli/wizardhost"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/tui/wizard"
)

// wizard asks what to do, and does it. An operation that was chosen on an install's home screen returns there.
func (a *app) wizard(command *cobra.Command) error {
	if !interactive() {
		return needsYes()
	}
	ctx := command.Context()
	var last *wizard.Decision
	var outcome event.Notice
	for {
		host, start, err := a.wizardHost(command)
		if err != nil {
			return err
		}
		start.Monitor, start.Outcome = host, outcome
		if last != nil {
			start.Selected, start.Namespace = last.Settings.HostCluster.Context, last.Settings.Namespace()
		}
		decision, err := wizard.Run(ctx, host, start)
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
		summary, err := a.runChosen(command, host, decision)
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

func (a *app) wizardHost(command *cobra.Command) (*wizardhost.Host, wizard.Start, error) {
	settings, err := a.settings(command)
	if err != nil {
		return nil, wizard.Start{}, err
	}
	key, err := a.backupKey()
	if err != nil {
		return nil, wizard.Start{}, err
	}
	return wizardhost.New(settings, key)
}

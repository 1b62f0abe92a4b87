package cli

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/tui"
)

// asked is what the user has already said, so that a retry does not ask again.
type asked struct {
	retrying bool
	// agreed is the text of the last confirmation.
	agreed string
	// guided is set if the wizard has started the run.
	guided bool
}

var errRetry = errors.New("the user asked for a retry")

// retrying runs a command again for as long as the user asks for that. The whole command, not
// just its operation, because what the failed run left in the cluster is part of the next one's request.
func retrying(command *cobra.Command, err error) error {
	for errors.Is(err, errRetry) {
		err = command.RunE(command, command.Flags().Args())
	}
	return err
}

// usesLiveView reports whether progress is shown in the live views.
func (a *app) usesLiveView() bool {
	return a.progress == progressTTY ||
		a.progress == progressAuto && term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb"
}

func (a *app) view() tui.View {
	return tui.View{Keys: !a.yes && interactive(), Guided: a.asked.guided}
}

func (a *app) runLive(ctx context.Context, runner *engine.Runner, events iter.Seq[event.Event]) error {
	view, outcome := a.view(), make(chan error, 1)
	runner.AskWhenOverdue = view.Keys
	again, viewErr := tui.Live(ctx, view, func(ctx context.Context) (iter.Seq[event.Event], event.Controls) {
		go func() { outcome <- runner.Run(ctx) }()
		return events, runner
	})
	err := <-outcome
	a.asked.retrying = again
	if again {
		a.loaded = nil // the user may have fixed the file before the retry
		return errRetry
	}
	if err != nil {
		err = shown{err}
	}
	return cmp.Or(viewErr, err)
}

// openRecording empties the file, except for a retry, which is added to it.
func (a *app) openRecording() (*os.File, error) {
	if a.asked.retrying {
		return os.OpenFile(a.record, os.O_WRONLY|os.O_APPEND, 0)
	}
	return os.Create(a.record)
}

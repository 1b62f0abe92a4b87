package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"sync"

	"golang.org/x/term"
	"k8s.io/client-go/rest"

	"github.com/karmada-install/karmada-install/internal/event"
	"github.com/karmada-install/karmada-install/internal/fault"
	"github.com/karmada-install/karmada-install/internal/run"
	"github.com/karmada-install/karmada-install/tui"
)

const (
	progressAuto  = "auto"
	progressTTY   = "tty"
	progressPlain = "plain"
	progressJSON  = "json"
)

var progressModes = []string{progressAuto, progressTTY, progressPlain, progressJSON}

func (a *app) checkProgress() error {
	if !slices.Contains(progressModes, a.progress) {
		return fmt.Errorf("--progress: %q is not one of auto, tty, plain, json", a.progress)
	}
	return nil
}

// interactive reports whether a person can answer a question.
func interactive() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb"
}

// needsYes is the error of a command that would have to ask, with nobody there to answer.
func needsYes() error {
	return fault.Usagef("there is no terminal to ask on").Hintf("Pass --yes to go ahead without questions.")
}

// confirm shows what is about to happen and, unless --yes was given, asks. Declining counts as an interrupt.
func (a *app) confirm(ctx context.Context, question, detail string) error {
	if a.yes || !interactive() {
		fmt.Fprint(a.stderr, detail)
		if a.yes {
			return nil
		}
		return needsYes()
	}
	agreed, err := tui.Confirm(ctx, question, detail)
	if err == nil && !agreed {
		return fault.New("cancelled; nothing was changed").WithKind(fault.Interrupted)
	}
	return err
}

// run runs an operation under the chosen view, and records it if asked to.
func (a *app) run(ctx context.Context, op run.Operation) error {
	stream := event.NewStream()
	events := stream.All()
	if a.record != "" {
		file, err := os.Create(a.record)
		if err != nil {
			return fault.Usagef("--record: %v", err)
		}
		defer file.Close()
		events = a.copying(events, file)
	}
	rest.SetDefaultWarningHandler(&warnings{emit: stream.Emit})

	outcome := make(chan error, 1)
	go func() { outcome <- run.New(op, stream.Emit).Run(ctx) }()
	if a.progress == progressJSON {
		for range a.copying(events, a.stdout) { //nolint:revive // reading the events is what writes them
		}
	} else {
		tui.Plain(a.stderr, events)
	}
	if err := <-outcome; err != nil {
		return shown{err}
	}
	return nil
}

// copying writes each event as a line of JSON as it passes. A failed write is reported once, and does not stop the run.
func (a *app) copying(events iter.Seq[event.Event], to io.Writer) iter.Seq[event.Event] {
	return func(yield func(event.Event) bool) {
		encoder := json.NewEncoder(to)
		var err error
		for e := range events {
			if err == nil {
				err = encoder.Encode(e)
			}
			if !yield(e) {
				break
			}
		}
		if err != nil {
			fmt.Fprintln(a.stderr, "Warning: the events could not all be written:", err)
		}
	}
}

// warnings turns the API server's warnings into notices, each text once.
type warnings struct {
	emit event.Sink
	seen sync.Map
}

func (w *warnings) HandleWarningHeader(_ int, _, text string) {
	if _, repeated := w.seen.LoadOrStore(text, true); !repeated {
		w.emit.Warnf("The cluster warns: %s", text)
	}
}

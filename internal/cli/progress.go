package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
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

// execute runs an operation under the chosen view, and records it if asked to.
func (a *app) execute(ctx context.Context, op engine.Operation) error {
	stream := event.NewStream()
	events := stream.All()
	if a.record != "" {
		file, err := a.openRecording()
		if err != nil {
			return fault.Usagef("--record: %v", err)
		}
		defer file.Close()
		events = a.writingJSON(events, file)
	}
	var warned sync.Map
	ctx = kube.OnWarning(ctx, func(text string) {
		if _, repeated := warned.LoadOrStore(text, true); !repeated {
			event.Sink(stream.Emit).Warnf("The API server warns: %s", text)
		}
	})

	op = op.Then(engine.Operation{Finish: func(_ context.Context, _ event.Sink, result *event.Result) { a.summary = result.Summary }})
	runner := engine.New(op, stream.Emit)
	if a.usesLiveView() {
		return a.runLive(ctx, runner, events)
	}
	outcome := make(chan error, 1)
	go func() { outcome <- runner.Run(ctx) }()
	a.print(events)
	if err := <-outcome; err != nil {
		return shown{err}
	}
	return nil
}

// print writes events as JSON or as plain lines, until they end.
func (a *app) print(events iter.Seq[event.Event]) {
	if a.progress != progressJSON {
		tui.Plain(a.stderr, events)
		return
	}
	for range a.writingJSON(events, a.stdout) { //nolint:revive // reading the events is what writes them
	}
}

// writingJSON writes each event as a line of JSON as it passes. A failed write is reported once, and does not stop the run.
func (a *app) writingJSON(events iter.Seq[event.Event], to io.Writer) iter.Seq[event.Event] {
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

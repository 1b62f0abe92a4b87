package tui

import (
	"context"
	"iter"

	"github.com/karmada-install/karmada-install/internal/event"
	"github.com/karmada-install/karmada-install/tui/internal/live"
)

// View says who watches a run: Keys if someone can answer, Guided if they came through the wizard.
type View = live.Options

// Live draws an operation on stderr, and leaves its summary or its error in the scrollback.
// start begins the operation, whose events must end with a Result; Live returns only after that.
// again is set if the user asked for a retry. The error is about the terminal, never about the operation.
func Live(ctx context.Context, view View, start func(context.Context) (iter.Seq[event.Event], event.Controls)) (again bool, err error) {
	return live.Run(ctx, start, view)
}

// The range of a replay's speed.
const (
	MinSpeed = live.MinSpeed
	MaxSpeed = live.MaxSpeed
)

// Replay plays what event.ReadRecording returned through the live views, labelled as a recording.
func Replay(ctx context.Context, view View, recording []event.Event, speed float64) error {
	return live.Replay(ctx, recording, speed, view)
}

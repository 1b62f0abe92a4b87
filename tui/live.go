package tui

import (
	"context"
	"iter"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/tui/internal/live"
)

// View holds the options of a live view: Keys if the user can answer, Guided if the wizard started the run.
type View = live.Options

// Live draws an operation on stderr, and leaves its summary or its error in the scrollback.
// start begins the operation, whose events must end with a Result; Live returns only after that.
// again is set if the user asked for a retry. The error is about the terminal, never about the operation.
func Live(ctx context.Context, view View, start func(context.Context) (iter.Seq[event.Event], event.Controls)) (again bool, err error) {
	return live.Run(ctx, start, view)
}

// ErrQuit is the error of Play if the user wants none of the recordings that follow.
var ErrQuit = live.ErrQuit

// The range of a replay's speed.
const (
	MinSpeed = live.MinSpeed
	MaxSpeed = live.MaxSpeed
)

// Play shows recorded events through the live views, labelled as a recording. It reads them as they are due.
func Play(ctx context.Context, view View, recording iter.Seq[event.Event], speed float64) error {
	return live.Replay(ctx, recording, speed, view)
}

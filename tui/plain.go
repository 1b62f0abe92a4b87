// Package tui is everything that karmada-install draws: the wizard, and every view of the event stream.
// It uses only the config, events and reports, and never connects to a cluster.
package tui

import (
	"io"
	"iter"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/tui/internal/plain"
)

// Plain prints a run as lines of text, and ends with its summary or its error. It reads all events.
func Plain(w io.Writer, events iter.Seq[event.Event]) { plain.Print(w, events) }

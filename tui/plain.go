// Package tui is everything that karmada-install draws: the wizard, and every view of the event stream.
// It knows config and events, never a cluster.
package tui

import (
	"io"
	"iter"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/tui/internal/plain"
	"github.com/karmada-install/karmada-install/tui/internal/text"
)

// Plain tells a run line by line, and ends with its summary or its error. It reads events to their end.
func Plain(w io.Writer, events iter.Seq[event.Event]) { plain.Print(w, events) }

// Harmless spells out control characters and escape codes. Line breaks and tabs stay.
func Harmless(s string) string { return text.Harmless(s) }

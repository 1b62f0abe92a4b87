// Package theme holds what all screens share: colours, symbols, layout and the frame around them.
// Views draw in 256 colours and Unicode; Terminal.Adapt converts that for simpler terminals.
package theme

import (
	"io"
	"strings"
	"time"

	"github.com/charmbracelet/bubbles/spinner"
	"github.com/charmbracelet/huh"
	"github.com/charmbracelet/lipgloss"
	"github.com/muesli/termenv"
)

var renderer = func() *lipgloss.Renderer {
	r := lipgloss.NewRenderer(io.Discard)
	r.SetColorProfile(termenv.ANSI256)
	return r
}()

// Every colour is readable on light and dark backgrounds, so the terminal is never queried for its background.
var (
	Plain  = renderer.NewStyle()
	Bold   = Plain.Bold(true)
	Accent = Plain.Foreground(lipgloss.Color("33"))
	Good   = Plain.Foreground(lipgloss.Color("35"))
	Warn   = Plain.Foreground(lipgloss.Color("172"))
	Bad    = Plain.Foreground(lipgloss.Color("203"))
	Muted  = Plain.Foreground(lipgloss.Color("244"))
	Faint  = Muted.Faint(true)
	Strong = Accent.Bold(true)
)

// Each state has a mark of its own, so that none depends on colour.
var (
	MarkDone    = Good.Render("✓")
	MarkFailed  = Bad.Render("✗")
	MarkWarning = Warn.Render("!")
	MarkPaused  = Warn.Render("‖")
	MarkWaiting = Muted.Render("○")
	MarkSkipped = Muted.Render("–")
	markInfo    = Accent.Render("•")
)

// Dot separates the items of a line.
const Dot = " · "

// FrameInterval is the time between two frames of an animation.
const FrameInterval = 100 * time.Millisecond

// Spinner is the mark of running work.
func Spinner(now time.Time) string {
	return Accent.Render(spinner.MiniDot.Frames[now.Nanosecond()/int(FrameInterval)])
}

// Cursor is the two cells before a row of a list.
func Cursor(here bool) string {
	if here {
		return Strong.Render("›") + " "
	}
	return "  "
}

// Badge is a highlighted label.
func Badge(style lipgloss.Style, label string) string {
	return style.Reverse(true).Bold(true).Render(" " + label + " ")
}

// Bar draws a fraction from 0 to 1. It is full only at 1.
func Bar(style lipgloss.Style, share float64, width int) string {
	halves := int(min(max(share, 0), 1) * float64(2*width))
	filled := strings.Repeat("━", halves/2) + strings.Repeat("╸", halves%2)
	return style.Render(filled) + Track(width-(halves+1)/2)
}

// Track is the empty part of a bar.
func Track(width int) string { return Faint.Render(strings.Repeat("┄", max(width, 0))) }

// Form styles huh's fields like the other screens.
func Form() *huh.Theme {
	theme := huh.ThemeBase()
	theme.Focused = huh.FieldStyles{
		Title: Bold, Description: Muted, ErrorMessage: Bad.SetString("✗"),
		SelectSelector: Strong.SetString("› "), MultiSelectSelector: Strong.SetString("› "),
		SelectedOption: Strong, SelectedPrefix: Good.SetString("[✓] "), UnselectedPrefix: Muted.SetString("[ ] "),
		FocusedButton: Strong.Reverse(true).Padding(0, 2).MarginRight(1), BlurredButton: Muted.Padding(0, 2).MarginRight(1),
		TextInput: huh.TextInputStyles{Cursor: Accent, CursorText: Plain, Placeholder: Muted, Prompt: Strong, Text: Plain},
	}
	theme.Blurred = theme.Focused
	theme.Help.ShortKey, theme.Help.ShortDesc, theme.Help.ShortSeparator, theme.Help.Ellipsis = Bold, Muted, Faint, Faint
	return theme
}

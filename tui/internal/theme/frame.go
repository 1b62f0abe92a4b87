package theme

import (
	"slices"
	"strings"

	"github.com/charmbracelet/lipgloss"
)

// Frame is what surrounds every full screen: a title, a row of stages, and the key help.
type Frame struct {
	Title  string
	Target string
	// Badge, if set, follows the title.
	Badge  string
	Stages []string
	// At is the index of the current stage; those before it are done.
	At     int
	Failed bool
	Keys   []Key
}

// Key is one item of the key help. If the line is too short, the first items are left out.
type Key struct{ Press, Does string }

// Keys that many screens have.
var (
	KeySelect = Key{Press: "↑↓", Does: "select"}
	KeyScroll = Key{Press: "↑↓", Does: "scroll"}
	KeyBack   = Key{Press: "esc", Does: "back"}
	KeyQuit   = Key{Press: "q", Does: "quit"}
)

// WizardStages are the stages of the wizard and of the install that it starts.
var WizardStages = []string{"Cluster", "Setup", "Review", "Pull", "Install", "Done"}

const (
	margin = 1
	// Rows that are wider than this are hard to read.
	widest = 132
)

// Draw fills the window exactly. body gets the size that is left for it.
func (f Frame) Draw(window Size, body func(Size) []string) string {
	width := max(min(window.Width, widest)-2*margin, 1)
	rule := Faint.Render(strings.Repeat("─", width))
	head := append(f.head(width), rule)
	foot := []string{rule, f.keys(width)}
	room := Size{Width: width, Height: max(window.Height-len(head)-len(foot), 0)}

	content := Clip(body(room), room)
	lines := slices.Concat(head, content, make([]string, room.Height-len(content)), foot)
	lines = lines[max(len(lines)-window.Height, 0):]
	for i, line := range lines {
		line, continued := strings.CutPrefix(line, noMargin)
		if !continued {
			line = spaces(margin) + line
		}
		lines[i] = Truncate(strings.TrimRight(line, " "), window.Width)
	}
	return strings.Join(lines, "\n")
}

func (f Frame) head(width int) []string {
	title := Strong.Render("karmada-install")
	if f.Title != "" {
		title += " " + Bold.Render(f.Title)
	}
	if f.Badge != "" {
		title += "  " + f.Badge
	}
	head := []string{LeftAndRight(title, Muted.Render(TruncateMiddle(f.Target, width-lipgloss.Width(title)-2)), width)}
	if len(f.Stages) == 0 {
		return head
	}
	stages := f.stageRow(Faint.Render(" ── "))
	if lipgloss.Width(stages) > width {
		stages = f.stageRow(" ")
	}
	return append(head, stages)
}

func (f Frame) stageRow(separator string) string {
	stages := make([]string, len(f.Stages))
	for i, name := range f.Stages {
		switch {
		case i < f.At:
			stages[i] = MarkDone + " " + name
		case i > f.At:
			stages[i] = MarkWaiting + " " + Muted.Render(name)
		case f.Failed:
			stages[i] = MarkFailed + " " + Bad.Bold(true).Render(name)
		default:
			stages[i] = Strong.Render("● " + name)
		}
	}
	return strings.Join(stages, separator)
}

func (f Frame) keys(width int) string {
	items := make([]string, len(f.Keys))
	for i, key := range f.Keys {
		items[i] = Bold.Render(key.Press) + " " + Muted.Render(key.Does)
	}
	for len(items) > 1 && lipgloss.Width(strings.Join(items, Dot)) > width {
		items = items[1:]
	}
	return strings.Join(items, Faint.Render(Dot))
}

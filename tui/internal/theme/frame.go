package theme

import (
	"slices"
	"strings"
)

// Frame is what surrounds every full screen: a title, a rail of stages, and the keys.
type Frame struct {
	Title  string
	Target string
	// Badge, if set, follows the title.
	Badge string
	Rail  []string
	// At is the index of the current stage; those before it are done.
	At     int
	Failed bool
	Keys   []Key
}

// Key is one item of the key help. If the line is too short, the first items go first.
type Key struct{ Press, Does string }

// Stages is the rail of the wizard and of the install that it starts.
var Stages = []string{"Cluster", "Setup", "Review", "Pull", "Install", "Done"}

const (
	margin = 1
	// Beyond this width, the eye loses a row between its name and its figures.
	widest = 132
)

// Draw fills the window exactly. The body is told how much room it has.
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
		lines[i] = Cut(strings.TrimRight(line, " "), window.Width)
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
	head := []string{Spread(title, Muted.Render(CutMiddle(f.Target, width-Width(title)-2)), width)}
	if len(f.Rail) == 0 {
		return head
	}
	rail := f.rail(Faint.Render(" ── "))
	if Width(rail) > width {
		rail = f.rail(" ")
	}
	return append(head, rail)
}

func (f Frame) rail(link string) string {
	stages := make([]string, len(f.Rail))
	for i, name := range f.Rail {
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
	return strings.Join(stages, link)
}

func (f Frame) keys(width int) string {
	items := make([]string, len(f.Keys))
	for i, key := range f.Keys {
		items[i] = Bold.Render(key.Press) + " " + Muted.Render(key.Does)
	}
	for len(items) > 1 && Width(strings.Join(items, Dot)) > width {
		items = items[1:]
	}
	return strings.Join(items, Faint.Render(Dot))
}

package live

import (
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/printable"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// Inspection draws a component's events and log tail.
type Inspection struct {
	Fetching bool
	Scroll   theme.Scroll
	found    event.Inspection
	err      error
}

// Set ends the fetching, and scrolls to the end of the log.
func (i *Inspection) Set(found event.Inspection, err error) {
	*i = Inspection{found: found, err: err, Scroll: theme.Scroll(theme.RowsForKey("end"))}
}

// View keeps the newest events visible, and scrolls the log below them.
func (i *Inspection) View(heading string, room theme.Size) []string {
	lines := []string{heading, ""}
	switch {
	case i.Fetching:
		return append(lines, theme.Muted.Render("Reading events and logs…"))
	case i.err != nil:
		return append(lines, theme.Wrap(theme.MarkFailed+" ", theme.Plain, printable.Text(i.err.Error()), room.Width)...)
	case len(i.found.Events)+len(i.found.Log) == 0:
		return append(lines, theme.Muted.Render("There are no events and no log to show."))
	}
	events := quote(i.found.Events, room.Width)
	most := room.Height / 3
	if len(i.found.Log) == 0 {
		most = room.Height - len(lines) - 4
	}
	lines = append(append(lines, theme.Strong.Render("Events")), theme.Window(events, len(events), max(most, 1))...)
	lines = append(lines, "", theme.Strong.Render("Log"))
	return append(lines, i.Scroll.Show(quote(i.found.Log, room.Width), room.Height-len(lines))...)
}

func quote(untrusted []string, width int) []string {
	const longest = 2000
	if len(untrusted) == 0 {
		return []string{theme.Muted.Render("none")}
	}
	var lines []string
	for _, line := range untrusted {
		wrapped := theme.Wrap("  ", theme.Plain, theme.Truncate(printable.Text(line), longest), width)
		wrapped[0] = theme.Faint.Render("│") + wrapped[0][1:]
		lines = append(lines, wrapped...)
	}
	return lines
}

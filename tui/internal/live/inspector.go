package live

import (
	"context"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/printable"
	"github.com/karmada-install/karmada-install/tui/internal/model"
	"github.com/karmada-install/karmada-install/tui/internal/text"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

const inspectTimeout = 20 * time.Second

// inspector shows the events and the log tail of one step's component.
type inspector struct {
	ctx      context.Context
	controls event.Controls
	step     *model.Step

	fetching bool
	found    event.Inspection
	err      error
	scroll   theme.Scroll
}

// inspected carries an answer back to the inspector that asked, which may have been closed since.
type inspected struct {
	to    *inspector
	found event.Inspection
	err   error
}

func (i *inspector) fetch() tea.Cmd {
	i.fetching = true
	return func() tea.Msg {
		ctx, cancel := context.WithTimeout(i.ctx, inspectTimeout)
		defer cancel()
		found, err := i.controls.Inspect(ctx, i.step.ID)
		return inspected{to: i, found: found, err: err}
	}
}

func (i *inspector) press(key string) tea.Cmd {
	if key == "r" && !i.fetching {
		return i.fetch()
	}
	i.scroll += theme.Scroll(theme.RowsForKey(key))
	return nil
}

// view keeps the newest events visible, and scrolls the log below them.
func (i *inspector) view(room theme.Size, now time.Time, overdue bool) []string {
	status := theme.Muted.Render(text.Join(theme.Dot, string(i.step.State), replicasOf(i.step)))
	if overdue {
		status = theme.Warn.Render("a step has exceeded its timeout")
	}
	lines := []string{theme.LeftAndRight(stepMark(i.step, now)+" "+theme.Bold.Render(i.step.Title), status, room.Width), ""}
	switch {
	case i.fetching:
		return append(lines, theme.Muted.Render("Reading events and logs…"))
	case i.err != nil:
		return append(lines, theme.Wrap(theme.MarkFailed+" ", theme.Plain, printable.Text(i.err.Error()), room.Width)...)
	case len(i.found.Events)+len(i.found.Log) == 0:
		return append(lines, theme.Muted.Render("This step has no events and no log to show."))
	}
	events := quote(i.found.Events, room.Width)
	most := room.Height / 3
	if len(i.found.Log) == 0 {
		most = room.Height - len(lines) - 4
	}
	lines = append(append(lines, theme.Strong.Render("Events")), theme.Window(events, len(events), max(most, 1))...)
	lines = append(lines, "", theme.Strong.Render("Log"))
	return append(lines, i.scroll.Show(quote(i.found.Log, room.Width), room.Height-len(lines))...)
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

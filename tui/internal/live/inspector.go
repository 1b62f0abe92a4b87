package live

import (
	"context"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/karmada-install/karmada-install/internal/engine/event"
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

	Inspection
}

// inspected carries an answer back to the inspector that asked, which may have been closed since.
type inspected struct {
	to    *inspector
	found event.Inspection
	err   error
}

func (i *inspector) fetch() tea.Cmd {
	i.Fetching = true
	return func() tea.Msg {
		ctx, cancel := context.WithTimeout(i.ctx, inspectTimeout)
		defer cancel()
		found, err := i.controls.Inspect(ctx, i.step.ID)
		return inspected{to: i, found: found, err: err}
	}
}

func (i *inspector) press(key string) tea.Cmd {
	if key == "r" && !i.Fetching {
		return i.fetch()
	}
	i.Scroll += theme.Scroll(theme.RowsForKey(key))
	return nil
}

func (i *inspector) view(room theme.Size, now time.Time, overdue bool) []string {
	status := theme.Muted.Render(text.Join(theme.Dot, string(i.step.State), replicasOf(i.step)))
	if overdue {
		status = theme.Warn.Render("a step has exceeded its timeout")
	}
	return i.View(theme.LeftAndRight(stepMark(i.step, now)+" "+theme.Bold.Render(i.step.Title), status, room.Width), room)
}

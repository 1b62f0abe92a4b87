package wizard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/engine/printable"
	"github.com/karmada-install/karmada-install/internal/report"
	"github.com/karmada-install/karmada-install/tui/internal/fleetview"
	"github.com/karmada-install/karmada-install/tui/internal/text"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

func (h *home) target() string { return h.cluster.label() + "/" + text.Line(h.install().Namespace) }

func (h *home) frame() theme.Frame {
	if h.filter.Focused() {
		return theme.Frame{Target: h.target(), Keys: []theme.Key{theme.KeySelect, {Press: "enter", Does: "keep the filter"}, {Press: "esc", Does: "clear"}}}
	}
	if h.unreadable != nil {
		return theme.Frame{Target: h.target(), Keys: []theme.Key{{Press: "esc", Does: "choose a cluster"}, {Press: "?", Does: "all keys"}, theme.KeyQuit}}
	}
	keys, selected := []theme.Key{{Press: "b", Does: "back up"}, {Press: "a", Does: "join"}}, h.selected()
	if selected.member != "" {
		keys = append(keys, theme.Key{Press: "x", Does: "unjoin"}, theme.Key{Press: "D", Does: "drain"}, theme.Key{Press: "p", Does: "promote"})
	}
	if selected.workload != nil {
		keys = append(keys, theme.Key{Press: "m", Does: "place"})
	}
	if selected.open != nil {
		keys = append(keys, theme.Key{Press: "enter", Does: text.Line(selected.does)})
	}
	if len(h.cluster.facts.Installs) > 1 {
		keys = append(keys, theme.Key{Press: "tab", Does: "other install"})
	}
	return theme.Frame{Target: h.target(), Keys: append(keys, theme.Key{Press: "/", Does: "filter"}, theme.Key{Press: "?", Does: "all keys"}, theme.KeyQuit)}
}

func (h *home) body(room theme.Size) []string {
	head := h.heading(room.Width)
	if h.outcome.Text != "" {
		outcome := event.Notice{Level: h.outcome.Level, Text: printable.Text(h.outcome.Text), Hint: printable.Text(h.outcome.Hint)}
		head = append(head, theme.Clip(theme.Notice(outcome, room.Width), theme.Size{Width: room.Width, Height: room.Height / 3})...)
	}
	if h.filter.Focused() || h.filter.Value() != "" {
		head = append(head, h.filter.View())
	}
	if h.height != room.Height-len(head)+2 { // the limits count the heading's two lines
		h.height = room.Height - len(head) + 2
		h.keepCursor()
	}
	return append(head, h.list(theme.Size{Width: room.Width, Height: room.Height - len(head)})...)
}

// rowIndent is the width of the cursor and the mark.
const rowIndent = 4

// list draws only the rows near the cursor, since there may be ten thousand.
func (h *home) list(room theme.Size) []string {
	rows := h.rows()
	if len(rows) == 0 && h.filter.Value() != "" {
		return []string{"", theme.Muted.Render("Nothing matches.")}
	}
	labels := len(h.title(applicationsTitle))
	for _, r := range rows {
		if r.workload != nil {
			labels = max(labels, rowIndent+len(r.text))
		}
	}
	table := fleetview.NewTable(h.status.Members, labels, room.Width)
	lines, cursor := make([]string, 0, len(rows)), theme.Clamp(h.cursor, len(rows))
	var focus int
	var title, selectedTitle string
	for i, r := range rows {
		if i == 0 || r.section != rows[i-1].section {
			if title = theme.Bold.Render(h.title(r.section)); r.section == applicationsTitle {
				title = table.Header(title)
			}
			lines = append(lines, "", title)
		}
		label := theme.Cursor(i == cursor) + r.mark + " "
		if i == cursor {
			focus, selectedTitle = len(lines), title
		}
		switch {
		case i < cursor-room.Height || i > cursor+room.Height:
			lines = append(lines, "")
		case r.workload != nil:
			lines = append(lines, table.Row(label+styledLabel(r.workload), *r.workload))
		case i != cursor || !r.wraps:
			lines = append(lines, label+strings.ReplaceAll(r.text, "\n", " "))
		default:
			lines = append(lines, theme.Wrap(label, theme.Plain, r.text, room.Width)...)
			if r.hint != "" {
				lines = append(lines, theme.Hint("    ", theme.Muted, r.hint, room.Width)...)
			}
		}
	}
	shown := theme.Window(lines, focus, room.Height)
	if len(shown) > 3 && len(lines) > len(shown) && !slices.Contains(shown, selectedTitle) { // it has the names of the grid's columns
		shown[1] = selectedTitle
	}
	return shown
}

func styledLabel(w *report.Workload) string {
	return text.Join(" ", theme.Muted.Render(text.Line(w.Namespace)), text.Line(w.Argument()))
}

func (h *home) title(section string) string {
	if section == membersTitle {
		return fmt.Sprintf("%s (%d of %d ready)", section, len(h.status.Members)-h.membersDown(), len(h.status.Members))
	}
	return section
}

func (h *home) membersDown() (down int) {
	for _, m := range h.status.Members {
		if !m.Ready {
			down++
		}
	}
	return down
}

// heading says "healthy" by itself only if the control plane, the members and the applications all are.
func (h *home) heading(width int) []string {
	s := h.status
	if h.unreadable != nil {
		return theme.Wrap(theme.MarkFailed+" ", theme.Plain, printable.Text(h.unreadable.Error()), width)
	}
	name := "Karmada " + text.Line(s.Version)
	if !h.live {
		return []string{theme.Spinner(h.now) + " " + theme.Bold.Render(name), theme.Muted.Render("  Checking its health…")}
	}
	var troubles []string
	if down := h.membersDown(); down == 1 {
		troubles = append(troubles, "1 member is down")
	} else if down > 1 {
		troubles = append(troubles, fmt.Sprintf("%d members are down", down))
	}
	workloads := ""
	if s.Applications != nil {
		workloads = fault.Counted(s.Applications.Workloads, "workload")
		if s.Applications.Findings > 0 {
			troubles = append(troubles, fault.Counted(s.Applications.Findings, "problem")+" in applications")
		}
	}
	mark, headline, plane := theme.MarkDone, name+" is healthy", ""
	switch {
	case s.Held:
		mark, headline = theme.MarkPaused, name+" is held after a restore"
	case !s.Healthy:
		mark, headline = theme.MarkFailed, text.Join(theme.Dot, slices.Insert(troubles, 0, name+" is not healthy")...)
	case len(troubles) > 0:
		mark, headline, plane = theme.MarkFailed, text.Join(theme.Dot, troubles...), name+" itself is fine"
	case s.Applications == nil && len(s.Members) > 0:
		mark, headline, workloads = theme.MarkWaiting, "The control plane of "+name+" is healthy", "Applications not read yet"
	}
	backup := "No backup yet"
	if !s.LastBackup.IsZero() {
		backup = "Last backup " + humanize.RelTime(s.LastBackup, cmp.Or(h.now, s.LastBackup), "ago", "from now")
	}
	return []string{
		mark + " " + theme.Bold.Render(headline),
		theme.Muted.Render("  " + text.Join(theme.Dot, plane, workloads, fault.Counted(len(s.Members), "member"), strings.Replace(backup, "backup now", "backup just now", 1))),
	}
}

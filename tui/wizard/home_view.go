package wizard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/printable"
	"github.com/karmada-install/karmada-install/internal/report"
	"github.com/karmada-install/karmada-install/tui/internal/text"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// row is one line of the home screen that the cursor can be on.
type row struct {
	id, section, mark, text string
	// wraps is set for a sentence, which is shown whole while it is selected.
	wraps bool
	// What the keys act on.
	component, member string
	fix               []string
}

func markOf(good bool) string {
	if good {
		return theme.MarkDone
	}
	return theme.MarkFailed
}

// rows are those that the filter lets through.
func (h *home) rows() []row {
	o, wanted := h.status, strings.ToLower(h.filter.Value())
	rows := slices.Concat(problemRows(o.Findings), componentRows(o.Components, o.Etcd), memberRows(o.Members), certificateRows(o.Certificates))
	return slices.DeleteFunc(rows, func(r row) bool {
		return wanted != "" && !strings.Contains(strings.ToLower(ansi.Strip(r.text)), wanted)
	})
}

// problemRows has the warnings last.
func problemRows(findings []*report.Finding) []row {
	var problems, warnings []row
	for _, f := range findings {
		r := row{id: f.Text, section: "Problems", mark: theme.MarkFailed, text: printable.Text(strings.TrimSpace(f.Text + "\n" + f.Hint)), wraps: true, fix: f.Fix}
		if f.IsWarning {
			r.mark = theme.MarkWarning
			warnings = append(warnings, r)
		} else {
			problems = append(problems, r)
		}
	}
	return append(problems, warnings...)
}

func componentRows(components []report.Component, etcd []report.EtcdMember) (rows []row) {
	names := theme.Widest(components, func(c report.Component) string { return text.Line(c.Name) })
	for _, c := range components {
		r, restarts := row{id: "component " + c.Name, section: "Components", mark: markOf(c.Healthy), component: c.Name}, ""
		if c.Held {
			r.mark = theme.MarkPaused
		}
		if c.Restarts > 0 {
			restarts = text.Count(c.Restarts, "restart")
		}
		size := ""
		if c.Name == string(config.NameEtcd) && len(etcd) > 0 {
			size = etcd[0].DatabaseSize()
		}
		r.text = theme.Left(text.Line(c.Name), names) + fmt.Sprintf("  %d/%d  ", c.Ready, c.Desired) +
			theme.Muted.Render(text.Line(text.Join(theme.Dot, c.Version, restarts, size)))
		rows = append(rows, r)
	}
	return rows
}

func memberRows(members []report.Member) (rows []row) {
	names, ready := theme.Widest(members, func(m report.Member) string { return text.Line(m.Name) }), 0
	for _, m := range members {
		if m.Ready {
			ready++
		}
	}
	section := fmt.Sprintf("Members (%d of %d ready)", ready, len(members))
	for _, m := range members {
		state := "not ready"
		if m.Ready {
			state = ""
		}
		details := theme.Muted.Render(text.Line(text.Join(theme.Dot, strings.ToLower(m.Mode), m.Version, state)))
		rows = append(rows, row{id: "member " + m.Name, section: section, mark: markOf(m.Ready), text: theme.Left(text.Line(m.Name),
			names) + "  " + details, member: m.Name})
	}
	return rows
}

// certificateRows has one for all that expire on the same day.
func certificateRows(certificates []report.Certificate) (rows []row) {
	for i, c := range certificates {
		if i > 0 && c.DaysLeft == certificates[i-1].DaysLeft {
			rows[len(rows)-1].text += ", " + text.Line(c.Name)
			continue
		}
		left := text.Count(c.DaysLeft, "day") + " left"
		if c.DaysLeft < 0 {
			left = "Expired"
		}
		rows = append(rows, row{id: "certificate " + c.Name, section: "Certificates", mark: markOf(c.DaysLeft >= 0), text: left + ": " + text.Line(c.Name), wraps: true})
	}
	return rows
}

func (h *home) target() string { return h.cluster.label() + "/" + text.Line(h.install().Namespace) }

func (h *home) frame() theme.Frame {
	if h.filter.Focused() {
		return theme.Frame{Target: h.target(), Keys: []theme.Key{theme.KeySelect, {Press: "enter", Does: "keep the filter"}, {Press: "esc", Does: "clear"}}}
	}
	keys := []theme.Key{{Press: "b", Does: "back up"}, {Press: "a", Does: "join"}}
	switch selected := h.selected(); {
	case h.unreadable != nil:
		return theme.Frame{Target: h.target(), Keys: []theme.Key{{Press: "esc", Does: "choose a cluster"}, {Press: "?", Does: "all keys"}, theme.KeyQuit}}
	case selected.fix != nil:
		keys = append(keys, theme.Key{Press: "enter", Does: "fix"})
	case selected.component != "":
		keys = append(keys, theme.Key{Press: "enter", Does: "events and log"})
	case selected.member != "":
		keys = append(keys, theme.Key{Press: "x", Does: "unjoin"}, theme.Key{Press: "p", Does: "promote"})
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
	var lines []string
	rows, focus := h.rows(), 0
	for i, r := range rows {
		if i == 0 || r.section != rows[i-1].section {
			lines = append(lines, "", theme.Bold.Render(r.section))
		}
		here := i == theme.Clamp(h.cursor, len(rows))
		label := theme.Cursor(here) + r.mark + " "
		if here {
			focus = len(lines)
		}
		if !here || !r.wraps {
			lines = append(lines, label+strings.Join(strings.Split(r.text, "\n"), " "))
			continue
		}
		lines = append(lines, theme.Wrap(label, theme.Plain, r.text, room.Width)...)
		if r.fix != nil {
			lines = append(lines, "    "+theme.Strong.Render("Enter: "+text.Line(fixTitle(r.fix))))
		}
	}
	if len(rows) == 0 && h.filter.Value() != "" {
		lines = []string{"", theme.Muted.Render("Nothing matches.")}
	}
	return append(head, theme.Window(lines, focus, room.Height-len(head))...)
}

func (h *home) heading(width int) []string {
	o := h.status
	if h.unreadable != nil {
		return theme.Wrap(theme.MarkFailed+" ", theme.Plain, printable.Text(h.unreadable.Error()), width)
	}
	name := "Karmada " + text.Line(o.Version)
	if !h.live {
		return []string{theme.Spinner(h.now) + " " + theme.Bold.Render(name), theme.Muted.Render("  Checking its health…")}
	}
	mark, state := theme.MarkFailed, " is not healthy"
	if o.Healthy {
		mark, state = theme.MarkDone, " is healthy"
	} else if o.Held {
		mark, state = theme.MarkPaused, " is held after a restore"
	}
	backup := "No backup yet"
	if !o.LastBackup.IsZero() {
		backup = "Last backup " + humanize.RelTime(o.LastBackup, cmp.Or(h.now, o.LastBackup), "ago", "from now")
	}
	return []string{
		mark + " " + theme.Bold.Render(name+state),
		theme.Muted.Render("  " + text.Join(theme.Dot, text.Line(o.API.Address),
			text.Count(len(o.Members), "member"), strings.Replace(backup, "backup now", "backup just now", 1))),
	}
}

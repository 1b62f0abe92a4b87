package wizard

import (
	"cmp"
	"context"
	"slices"

	"github.com/charmbracelet/bubbles/textinput"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/report"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// home is the live view of an install, from which one key starts each operation.
type home struct {
	*wizard
	cluster *cluster
	// shown is the index of the install in view.
	shown   int
	outcome event.Notice
	// status is from the probe until live is set. If unreadable is set, nothing else is known.
	status     report.Status
	unreadable error
	live       bool
	stop       context.CancelFunc

	// sections are made from the status. expanded names those that show all their rows, and height is the room for them.
	sections []section
	expanded map[string]bool
	height   int

	filter textinput.Model
	// cursor is an index into rows, and at the ID of that row, which the cursor follows as others come and go.
	cursor int
	at     string
}

func newHome(w *wizard, c *cluster, namespace string, outcome event.Notice) *home {
	asked := slices.IndexFunc(c.facts.Installs, func(i Install) bool { return i.Namespace == cmp.Or(namespace, c.facts.Settings.Namespace()) })
	return &home{wizard: w, cluster: c, shown: max(asked, 0), outcome: outcome, filter: newFilter(), stop: func() {}, expanded: map[string]bool{}}
}

func (h *home) install() *Install { return &h.cluster.facts.Installs[h.shown] }

// follow shows what the probe found at once, and then each status as it arrives.
func (h *home) follow() tea.Cmd {
	h.stop()
	install := h.install()
	h.status, h.live, h.cursor, h.at = report.Status{Version: install.Version}, false, 0, ""
	h.unreadable = nil
	for _, workload := range install.Workloads {
		h.status.Components = append(h.status.Components,
			report.Component{Name: workload.Name, Ready: workload.Ready, Desired: workload.Desired, Healthy: !notReady(workload)})
	}
	h.sections = h.sectionsOf(h.status)
	if h.monitor == nil {
		return nil
	}
	var ctx context.Context
	ctx, h.stop = context.WithCancel(h.ctx)
	updates := make(chan func())
	go h.monitor.Follow(ctx, install.Settings, func(status report.Status, err error) {
		select {
		case updates <- func() { h.show(status, err) }:
		case <-ctx.Done():
		}
	})
	var receive tea.Cmd
	receive = func() tea.Msg {
		select {
		case update := <-updates:
			return answer(func() tea.Cmd {
				if ctx.Err() == nil {
					update()
				}
				return receive
			})
		case <-ctx.Done():
			return nil
		}
	}
	return receive
}

func (h *home) show(status report.Status, unreadable error) {
	h.status, h.unreadable, h.live = status, unreadable, true
	h.sections = h.sectionsOf(status)
	h.keepCursor()
}

// keepCursor follows the selected row to its new place.
func (h *home) keepCursor() {
	if i := slices.IndexFunc(h.rows(), func(r *row) bool { return r.id == h.at }); i >= 0 {
		h.cursor = i
	}
}

// expand shows all the rows of a section, or as few as before.
func (h *home) expand(title string) tea.Cmd {
	if h.expanded[title] {
		delete(h.expanded, title)
	} else {
		h.expanded[title] = true
	}
	h.at = h.selected().id
	return nil
}

func notReady(w Workload) bool { return w.Ready < max(w.Desired, 1) }

// selected is the zero value if there are no rows.
func (h *home) selected() *row {
	if rows := h.rows(); len(rows) > 0 {
		return rows[theme.Clamp(h.cursor, len(rows))]
	}
	return &row{}
}

func (h *home) update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case opened:
		return h.follow()
	case tea.KeyMsg:
		h.outcome = event.Notice{}
		if len(msg.Runes) > 1 && msg.Runes[0] == '/' && !h.filter.Focused() { // keys that are typed quickly arrive as one
			msg.Runes = msg.Runes[1:]
			return tea.Batch(h.filter.Focus(), h.press(msg))
		}
		return h.press(msg)
	}
	return nil
}

func (h *home) press(key tea.KeyMsg) tea.Cmd {
	typing := h.filter.Focused()
	switch name := key.String(); {
	case name == "enter" && typing:
		h.filter.Blur()
	case name == "esc" && (typing || h.filter.Value() != ""):
		h.filter.Reset()
		h.filter.Blur()
		h.keepCursor()
	case theme.RowsForKey(name) != 0 && (!typing || key.Type != tea.KeyRunes):
		h.cursor = theme.Clamp(theme.Clamp(h.cursor, len(h.rows()))+theme.RowsForKey(name), len(h.rows()))
		h.at = h.selected().id
	case typing:
		h.filter, _ = h.filter.Update(key)
		h.cursor = 0
		h.at = h.selected().id
	case name == "/":
		return h.filter.Focus()
	case name == "?":
		return h.open(&keyList{home: h})
	case name == "enter" && h.selected().open != nil, name == "l" && h.selected().does == showsLog:
		return h.selected().open()
	case name == "left" || name == "right":
		h.jump(name == "right")
	case name == "tab":
		h.shown = (h.shown + 1) % len(h.cluster.facts.Installs)
		return h.follow()
	case name == "esc" && len(h.expanded) > 0:
		clear(h.expanded)
		h.keepCursor()
	case name == "esc":
		h.stop()
		return h.back()
	case name == "q":
		return h.decide(Decision{Quit: true})
	default:
		operations := h.operations()
		if i := slices.IndexFunc(operations, func(o operation) bool { return o.key == name }); i >= 0 {
			return operations[i].start(h)
		}
	}
	return nil
}

// jump moves the cursor to the first row of the next section, or of the one before.
func (h *home) jump(forward bool) {
	rows := h.rows()
	from := theme.Clamp(h.cursor, len(rows))
	for i := range rows {
		if isFirst := i == 0 || rows[i].section != rows[i-1].section; isFirst && forward && i > from {
			h.cursor = i
			break
		} else if isFirst && !forward && i < from {
			h.cursor = i
		}
	}
	h.at = h.selected().id
}

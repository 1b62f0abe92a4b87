package wizard

import (
	tea "github.com/charmbracelet/bubbletea"

	"github.com/karmada-install/karmada-install/tui/internal/live"
	"github.com/karmada-install/karmada-install/tui/internal/text"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// keyList shows every key of the home screen. Enter, or the key itself, starts an operation.
type keyList struct {
	home   *home
	cursor int
}

func (k *keyList) update(msg tea.Msg) tea.Cmd {
	key, pressed := msg.(tea.KeyMsg)
	if !pressed {
		return nil
	}
	switch name := key.String(); {
	case theme.RowsForKey(name) != 0:
		k.cursor = theme.Clamp(k.cursor+theme.RowsForKey(name), len(k.home.operations()))
		return nil
	case name == "esc" || name == "?" || name == "q":
		return k.home.back()
	case name == "enter":
		k.home.back()
		return k.home.operations()[k.cursor].start(k.home)
	}
	k.home.back()
	return k.home.press(key)
}

func (k *keyList) frame() theme.Frame {
	return theme.Frame{Title: "keys", Target: k.home.target(), Keys: []theme.Key{theme.KeySelect, {Press: "enter", Does: "start"}, theme.KeyBack}}
}

func (k *keyList) body(room theme.Size) (lines []string) {
	titles := theme.Widest(k.home.operations(), func(o operation) string { return o.title })
	for i, o := range k.home.operations() {
		lines = append(lines, theme.Cursor(i == k.cursor)+theme.Strong.Render(o.key)+"  "+theme.Left(o.title, titles+2)+theme.Muted.Render(o.note))
	}
	lines = append(lines, "")
	for _, key := range [][2]string{
		{"↑↓ j k", "Select; also Page Up, Page Down, Home and End"}, {"← →", "Go to the section before, or to the next"},
		{"enter", "Fix a problem, trace a workload, or show a member or a component"},
		{"/", "Filter the rows"}, {"tab", "Show the next install on this cluster"}, {"esc", "Go back, or choose another cluster"},
	} {
		lines = append(lines, "  "+theme.Bold.Render(theme.Left(key[0], 8))+theme.Muted.Render(key[1]))
	}
	return theme.Window(lines, k.cursor, room.Height)
}

// inspection shows a component's events and log tail.
type inspection struct {
	home      *home
	component string
	live.Inspection
}

func (i *inspection) update(msg tea.Msg) tea.Cmd {
	name := keyOrRefresh(msg)
	switch {
	case name == "esc" || name == "q" || name == "l":
		return i.home.back()
	case name == "r" && !i.Fetching:
		i.Fetching = true
		settings := i.home.install().Settings
		return func() tea.Msg {
			found, err := i.home.monitor.Inspect(i.home.ctx, settings, i.component)
			return answer(func() tea.Cmd { i.Set(found, err); return nil })
		}
	}
	i.Scroll += theme.Scroll(theme.RowsForKey(name))
	return nil
}

func (i *inspection) frame() theme.Frame {
	return theme.Frame{Target: i.home.target(), Keys: []theme.Key{theme.KeyScroll, {Press: "r", Does: "refresh"}, theme.KeyBack}}
}

func (i *inspection) body(room theme.Size) []string {
	return i.View(theme.Bold.Render(text.Line(i.component)), room)
}

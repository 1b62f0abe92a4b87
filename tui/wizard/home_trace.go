package wizard

import (
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/karmada-install/karmada-install/internal/engine/printable"
	"github.com/karmada-install/karmada-install/internal/report"
	"github.com/karmada-install/karmada-install/tui/internal/fleetview"
	"github.com/karmada-install/karmada-install/tui/internal/text"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// tracePage shows one object's way. Its conclusion stays in view below the tree.
type tracePage struct {
	home    *home
	object  report.Object
	trace   *report.Trace
	err     error
	reading bool
	scroll  theme.Scroll
	// findBroken scrolls to the first broken link at the next frame.
	findBroken bool
}

func (h *home) trace(object report.Object) tea.Cmd {
	return h.open(&tracePage{home: h, object: object})
}

func (p *tracePage) update(msg tea.Msg) tea.Cmd {
	switch name := keyOrRefresh(msg); {
	case name == "esc" || name == "q":
		return p.home.back()
	case name == "r" && !p.reading:
		p.reading = true
		settings := p.home.install().Settings
		return func() tea.Msg {
			trace, err := p.home.monitor.Trace(p.home.ctx, settings, p.object)
			return answer(func() tea.Cmd {
				p.trace, p.err, p.reading, p.findBroken = trace, err, false, p.trace == nil
				return nil
			})
		}
	default:
		p.scroll += theme.Scroll(theme.RowsForKey(name))
		return nil
	}
}

// keyOrRefresh makes the opening of a page its first refresh. It is empty for any other message.
func keyOrRefresh(msg tea.Msg) string {
	switch msg := msg.(type) {
	case tea.KeyMsg:
		return msg.String()
	case opened:
		return "r"
	}
	return ""
}

func (p *tracePage) frame() theme.Frame {
	frame := theme.Frame{Title: "trace", Target: p.home.target(), Keys: []theme.Key{theme.KeyScroll, {Press: "r", Does: "refresh"}, theme.KeyBack}}
	if p.reading {
		frame.Badge = theme.Spinner(p.home.now)
	}
	return frame
}

func (p *tracePage) body(room theme.Size) []string {
	switch {
	case p.err != nil:
		return theme.Wrap(theme.MarkFailed+" ", theme.Plain, printable.Text(p.err.Error()), room.Width)
	case p.trace == nil:
		return []string{theme.Bold.Render(text.Line(p.object.String())), theme.Muted.Render("Following it to its members…")}
	}
	tree, conclusion := fleetview.Tree(p.trace, room.Width), fleetview.Conclusion(p.trace, room.Width)
	height := room.Height - len(conclusion) - 1
	if height < room.Height/3 {
		return p.scroll.Show(theme.Paragraphs(tree, conclusion), room.Height)
	}
	if p.findBroken {
		broken := slices.IndexFunc(tree, func(line string) bool { return strings.Contains(line, fleetview.BrokenMarker) })
		p.scroll, p.findBroken = theme.Scroll(broken+2-height), false
	}
	return theme.Paragraphs(p.scroll.Show(tree, height), conclusion)
}

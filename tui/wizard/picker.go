package wizard

import (
	"slices"
	"strings"
	"unicode/utf8"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/engine/printable"
	"github.com/karmada-install/karmada-install/tui/internal/text"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// picker is a list that is read in the background, and that typing narrows.
type picker struct {
	home            *home
	title, question string
	// empty is shown if there is nothing to choose from.
	empty string
	load  func() ([]option, error)
	// picksMany lets the space bar mark several. If none is marked, Enter takes the one under the cursor.
	picksMany bool
	finish    func(values []string) tea.Cmd

	options []option
	loaded  bool
	err     error
	typed   string
	cursor  int
	marked  map[string]bool
}

// pickObjects asks for a namespace and then for its objects, and starts promote or demote. member is empty for demote.
func (h *home) pickObjects(command, member string) tea.Cmd {
	if h.monitor == nil {
		return nil
	}
	settings := h.install().Settings
	objectsIn := func(namespace string) *picker {
		const whole = "--all"
		return &picker{
			home: h, title: command, question: text.Title(command) + " which objects?", picksMany: true, empty: "Nothing there is left to " + command + ".",
			load: func() (options []option, err error) {
				found, err := h.monitor.Objects(h.ctx, settings, member, namespace)
				if namespace != "" && len(found) > 0 {
					options = append(options, option{whole, namespace, "the whole namespace"})
				}
				for _, object := range found {
					options = append(options, option{object, object, ""})
				}
				return options, err
			},
			finish: func(selection []string) tea.Cmd {
				if slices.Contains(selection, whole) {
					selection = []string{whole}
				} else {
					selection = append(selection, "-d")
				}
				if namespace != "" {
					selection = append(selection, "-n", namespace)
				}
				if member != "" {
					selection = append(selection, "-C", member)
				}
				return h.run(slices.Insert(selection, 0, command)...)
			},
		}
	}
	return h.open(&picker{
		home: h, title: command, question: "Look in which namespace?",
		load: func() (options []option, err error) {
			found, err := h.monitor.Namespaces(h.ctx, settings, member)
			for _, namespace := range found {
				options = append(options, option{namespace, namespace, ""})
			}
			return append(options, option{"", "(cluster-scoped objects)", ""}), err
		},
		finish: func(namespaces []string) tea.Cmd { return h.open(objectsIn(namespaces[0])) },
	})
}

func (p *picker) shown() []option {
	return slices.DeleteFunc(slices.Clone(p.options), func(o option) bool { return !strings.Contains(strings.ToLower(o.label), strings.ToLower(p.typed)) })
}

func (p *picker) update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case opened:
		p.marked = map[string]bool{}
		return func() tea.Msg {
			options, err := p.load()
			return answer(func() tea.Cmd {
				if p.loaded, p.err = true, err; err == nil {
					p.options = options
				}
				return nil
			})
		}
	case tea.KeyMsg:
		return p.press(msg)
	}
	return nil
}

func (p *picker) press(key tea.KeyMsg) tea.Cmd {
	shown := p.shown()
	switch {
	case key.Type == tea.KeyEsc && p.typed == "":
		return p.home.back()
	case key.Type == tea.KeyEsc:
		p.typed, p.cursor = "", 0
	case key.Type == tea.KeyBackspace:
		_, size := utf8.DecodeLastRuneInString(p.typed)
		p.typed, p.cursor = p.typed[:len(p.typed)-size], 0
	case key.Type == tea.KeyRunes:
		p.typed, p.cursor = p.typed+string(key.Runes), 0
	case key.Type == tea.KeySpace && p.picksMany && len(shown) > 0:
		p.marked[shown[p.cursor].value] = !p.marked[shown[p.cursor].value]
	case key.Type == tea.KeyEnter:
		var values []string
		for _, o := range p.options {
			if p.marked[o.value] {
				values = append(values, o.value)
			}
		}
		if values == nil && len(shown) > 0 {
			values = []string{shown[p.cursor].value}
		}
		if values != nil {
			return p.finish(values)
		}
	default:
		p.cursor = theme.Clamp(p.cursor+theme.RowsForKey(key.String()), len(shown))
	}
	return nil
}

func (p *picker) frame() theme.Frame {
	keys := []theme.Key{{Press: "type", Does: "to filter"}, theme.KeySelect}
	if p.picksMany {
		keys = append(keys, theme.Key{Press: "space", Does: "mark"})
	}
	return theme.Frame{Title: p.title, Target: p.home.target(), Keys: append(keys, keyNext, theme.KeyBack)}
}

func (p *picker) body(room theme.Size) []string {
	head := []string{"", text.Join("  ", theme.Bold.Render(p.question), theme.Accent.Render(text.Line(p.typed))), ""}
	shown := p.shown()
	switch {
	case !p.loaded:
		return append(head, theme.Spinner(p.home.now)+theme.Muted.Render(" Reading…"))
	case p.err != nil:
		failure := fault.From(p.err)
		return append(head, theme.Notice(event.Notice{Level: event.LevelError, Text: printable.Text(failure.Cause), Hint: printable.Text(failure.Hint)}, room.Width)...)
	case len(p.options) == 0:
		return append(head, theme.Muted.Render(p.empty))
	case len(shown) == 0:
		return append(head, theme.Muted.Render("Nothing matches."))
	}
	lines := make([]string, len(shown))
	for i := max(p.cursor-room.Height, 0); i < min(p.cursor+room.Height, len(shown)); i++ {
		box := ""
		if p.marked[shown[i].value] {
			box = theme.Good.Render("[✓] ")
		} else if p.picksMany {
			box = theme.Muted.Render("[ ] ")
		}
		lines[i] = theme.Cursor(i == p.cursor) + box + text.Line(shown[i].label) + "  " + theme.Muted.Render(shown[i].note)
	}
	return append(head, theme.Window(lines, p.cursor, room.Height-len(head))...)
}

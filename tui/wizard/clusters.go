package wizard

import (
	"io"
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/cursor"
	"github.com/charmbracelet/bubbles/textinput"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/tui/internal/text"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// cluster is a context, or the kind cluster that could be created.
type cluster struct {
	Context
	isNew   bool
	probing bool
	facts   Facts
	err     error
	// setups keeps the answers given so far, by the namespace of the install they change.
	setups map[string]*setup
}

func (c *cluster) label() string { return text.Line(c.Name) }

// clusters is the first view: the list of contexts, each probed on its own.
type clusters struct {
	*wizard
	all    []*cluster
	cursor int
	filter textinput.Model
	// awaited is a cluster that was chosen before it had answered.
	awaited *cluster
	// opening is the start, until a key is pressed. Meanwhile an install on its context opens by itself.
	opening *Start
}

func newClusters(w *wizard, start Start) *clusters {
	v := &clusters{wizard: w, filter: newFilter(), opening: &start}
	for _, context := range start.Contexts {
		v.all = append(v.all, &cluster{Context: context, setups: map[string]*setup{}})
	}
	kind := Facts{Nodes: 1, Settings: start.Kind}
	v.all = append(v.all, &cluster{Context: Context{Name: "A new kind cluster"}, isNew: true, facts: kind, setups: map[string]*setup{}})
	v.cursor = slices.IndexFunc(v.all, func(c *cluster) bool { return c.Name == start.Selected || c.isNew })
	return v
}

func newFilter() textinput.Model {
	filter := textinput.New()
	filter.Prompt, filter.PromptStyle, filter.Cursor.Style = "/ ", theme.Strong, theme.Accent
	filter.Cursor.SetMode(cursor.CursorStatic)
	return filter
}

func (v *clusters) shown() []*cluster {
	wanted := strings.ToLower(v.filter.Value())
	return slices.DeleteFunc(slices.Clone(v.all), func(c *cluster) bool { return !strings.Contains(strings.ToLower(c.Name), wanted) })
}

func (v *clusters) selected() *cluster {
	shown := v.shown()
	if len(shown) == 0 {
		return nil
	}
	return shown[theme.Clamp(v.cursor, len(shown))]
}

func (v *clusters) update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case opened:
		var probes []tea.Cmd
		for _, c := range v.all {
			probes = append(probes, v.probe(c))
		}
		return tea.Batch(probes...)
	case tea.KeyMsg:
		return v.press(msg)
	}
	return nil
}

func (v *clusters) press(key tea.KeyMsg) tea.Cmd {
	v.awaited, v.opening = nil, nil
	typing := v.filter.Focused()
	switch name := key.String(); {
	case name == "enter":
		return v.choose(v.selected())
	case name == "esc":
		selected := v.selected()
		v.filter.Reset()
		v.filter.Blur()
		v.cursor = slices.Index(v.all, selected)
	case theme.RowsForKey(name) != 0 && (!typing || key.Type != tea.KeyRunes):
		v.cursor = theme.Clamp(v.cursor+theme.RowsForKey(name), len(v.shown()))
	case typing:
		v.filter, _ = v.filter.Update(key)
		v.cursor = 0
	case name == "/":
		return v.filter.Focus()
	case name == "q":
		return tea.Quit
	}
	return nil
}

func (v *clusters) probe(c *cluster) tea.Cmd {
	if c.isNew || c.probing {
		return nil
	}
	c.probing = true
	return func() tea.Msg {
		facts, err := v.host.Probe(v.ctx, c.Name)
		return answer(func() tea.Cmd {
			c.probing, c.facts, c.err = false, facts, err
			if start := v.opening; start != nil && c.Name == start.Selected && err == nil && len(facts.Installs) > 0 {
				v.opening = nil
				return v.open(newHome(v.wizard, c, start.Namespace, start.Outcome))
			}
			if v.awaited != c {
				return nil
			}
			v.awaited = nil
			if err != nil {
				return nil
			}
			return v.choose(c)
		})
	}
}

func (v *clusters) choose(c *cluster) tea.Cmd {
	switch {
	case c == nil:
		return nil
	case c.probing || c.err != nil:
		v.awaited = c
		return v.probe(c)
	case c.facts.Login != "":
		return v.signIn(c)
	case len(c.facts.Installs) > 0:
		return v.open(newHome(v.wizard, c, "", event.Notice{}))
	default:
		return v.open(c.setup(v.wizard, nil))
	}
}

func (v *clusters) signIn(c *cluster) tea.Cmd {
	return tea.Exec(withTerminal(func() error { return v.host.SignIn(v.ctx, c.Name) }), func(err error) tea.Msg {
		return answer(func() tea.Cmd {
			c.err = err
			if err != nil {
				return nil
			}
			v.awaited = c
			return v.probe(c)
		})
	})
}

// withTerminal is work during which bubbletea releases the terminal.
type withTerminal func() error

func (work withTerminal) Run() error     { return work() }
func (withTerminal) SetStdin(io.Reader)  {}
func (withTerminal) SetStdout(io.Writer) {}
func (withTerminal) SetStderr(io.Writer) {}

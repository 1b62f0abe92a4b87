package wizard

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/tui/internal/model"
	"github.com/karmada-install/karmada-install/tui/internal/text"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// review is the last view before anything changes.
type review struct {
	*wizard
	cluster  *cluster
	settings config.Config
	existing bool

	// found is nil while the checks run.
	found  *Review
	cancel context.CancelFunc
	saved  string
	scroll theme.Scroll
}

func (r *review) update(msg tea.Msg) tea.Cmd {
	if _, first := msg.(opened); first {
		return r.check()
	}
	key, pressed := msg.(tea.KeyMsg)
	if !pressed {
		return nil
	}
	switch name := key.String(); {
	case name == "esc", name == "shift+tab":
		r.cancel()
		return r.back()
	case name == "q":
		return tea.Quit
	case name == "s" && !r.demo:
		return r.open(r.saveForm())
	case name == "r" && r.found != nil:
		return r.check()
	case name == "enter" && r.found != nil && !r.refused():
		return r.decide(Decision{Settings: r.settings})
	default:
		r.scroll += theme.Scroll(theme.RowsForKey(name))
		return nil
	}
}

func (r *review) check() tea.Cmd {
	ctx, cancel := context.WithCancel(r.ctx)
	r.found, r.cancel = nil, cancel
	return func() tea.Msg {
		defer cancel()
		found := r.host.Review(ctx, r.settings)
		return answer(func() tea.Cmd {
			r.found = &found
			return nil
		})
	}
}

func (r *review) refused() bool {
	return r.found != nil && slices.ContainsFunc(r.found.Findings, func(n event.Notice) bool { return n.Level == event.LevelError })
}

func (r *review) saveForm() *form {
	path := "karmada-install.yaml"
	failures := map[string]error{}
	f := &form{wizard: r.wizard, header: theme.Frame{Target: r.cluster.label(), Stages: theme.WizardStages, At: atReview}}
	f.questions = []*question{{
		title: "Which file should the answers be saved to?", help: "Use it with: karmada-install install --config FILE", value: &path,
		check: func(typed string) error { return cmp.Or(checkGiven(typed), failures[typed]) },
	}}
	f.finish = func() tea.Cmd {
		typed := strings.TrimSpace(path)
		failures[typed] = r.host.Save(r.settings, typed)
		if failures[typed] != nil {
			return nil
		}
		r.saved = typed
		return r.back()
	}
	return f
}

func (r *review) frame() theme.Frame {
	keys := []theme.Key{theme.KeyScroll}
	if !r.demo {
		keys = append(keys, theme.Key{Press: "s", Does: "save"})
	}
	if r.refused() {
		keys = append(keys, theme.Key{Press: "r", Does: "check again"})
	} else if r.found != nil {
		keys = append(keys, theme.Key{Press: "enter", Does: strings.ToLower(r.verb())})
	}
	keys = append(keys, theme.KeyBack, theme.KeyQuit)
	return theme.Frame{Target: r.cluster.label(), Stages: theme.WizardStages, At: atReview, Failed: r.refused(), Keys: keys}
}

func (r *review) verb() string {
	switch {
	case r.demo:
		return "Play"
	case r.existing:
		return "Apply"
	default:
		return "Install"
	}
}

const sectionWidth = len("Command  ")

// body keeps the cluster at the top and the status line at the bottom, and scrolls the rest between them.
func (r *review) body(room theme.Size) []string {
	target, statusLine := r.target(room.Width), r.statusLine()
	sections := [][]string{reviewSection("Checks", r.findings(room.Width-sectionWidth))}
	if r.found != nil {
		sections = append(sections, r.plan(room.Width-sectionWidth)...)
	}
	height := max(room.Height-len(target)-3, 1)
	lines := slices.Concat(sections...)
	if len(lines)+len(sections)-1 <= height {
		lines = theme.Paragraphs(sections...)
	}
	lines = r.scroll.Show(lines, height)
	return slices.Concat(target, []string{""}, lines, make([]string, height-len(lines)+1), []string{statusLine})
}

func (r *review) target(width int) []string {
	c, width := r.cluster, width-sectionWidth
	lines := theme.Wrap("", theme.Strong.Reverse(true), " "+c.label()+" ", width)
	about := "namespace " + text.Line(r.settings.Namespace())
	if !c.isNew {
		server := theme.Muted.Render(text.Line(c.Server))
		if beside := lines[len(lines)-1] + "  " + server; lipgloss.Width(beside) <= width {
			lines[len(lines)-1] = beside
		} else {
			lines = append(lines, server)
		}
		about = text.Join(theme.Dot, "Kubernetes "+text.Line(c.facts.Version), fault.Counted(c.facts.Nodes, "node"), about)
	}
	return reviewSection("Cluster", append(lines, about))
}

func (r *review) findings(width int) []string {
	if r.found == nil {
		return []string{theme.Spinner(r.now) + " Running the preflight checks…"}
	}
	var lines []string
	if !r.refused() {
		lines = []string{theme.MarkDone + " The preflight checks passed."}
	}
	for _, level := range []event.Level{event.LevelError, event.LevelWarning, event.LevelInfo} {
		for _, finding := range r.found.Findings {
			if finding.Level == level {
				lines = append(lines, theme.Notice(model.EscapeNotice(finding), width)...)
			}
		}
	}
	return lines
}

func (r *review) plan(width int) [][]string {
	var components []string
	for _, name := range r.settings.Enabled() {
		component := strings.TrimPrefix(string(name), "karmada-")
		if replicas := r.settings.Component(name).Replicas; replicas > 1 {
			component += fmt.Sprintf("×%d", replicas)
		}
		components = append(components, component)
	}
	wrap := func(style lipgloss.Style, paragraph string) []string {
		if paragraph == "" {
			return nil
		}
		return theme.Wrap("", style, text.Line(paragraph), width)
	}
	karmada := "Karmada " + r.settings.KarmadaVersion + ": " + strings.Join(components, ", ")
	sections := [][]string{
		reviewSection("Creates", append(wrap(theme.Plain, karmada), wrap(theme.Muted, strings.Join(r.found.Creates, ", "))...)),
		reviewSection("Pull", append(wrap(theme.Plain, r.found.Pull), wrap(theme.Muted, strings.Join(r.found.Route, " "))...)),
		commandSection(text.Line(r.found.Command), width),
	}
	return slices.DeleteFunc(sections, func(lines []string) bool { return len(lines) == 0 })
}

func (r *review) statusLine() string {
	note := theme.Muted.Render("Nothing has changed yet.")
	switch {
	case r.demo:
		note = theme.Muted.Render("This is a real install, recorded with the default answers.")
	case r.saved != "":
		note = theme.MarkDone + " Saved as " + text.Line(r.saved)
	}
	switch {
	case r.found == nil:
		return note
	case r.refused():
		return theme.MarkFailed + " " + theme.Bad.Bold(true).Render("Fix the errors above first.") + "  " + note
	default:
		return theme.Badge(theme.Good, "Enter: "+r.verb()) + "  " + note
	}
}

func reviewSection(label string, lines []string) []string {
	labelled := make([]string, len(lines))
	for i, line := range lines {
		labelled[i], label = theme.Bold.Render(theme.Left(label, sectionWidth))+line, ""
	}
	return labelled
}

// commandSection puts its label into the first line's indent, because a command's lines cannot be moved.
func commandSection(command string, width int) []string {
	lines := theme.Command(command, sectionWidth, sectionWidth+width)
	if len(lines) > 0 {
		lines[0] = theme.Bold.Render(theme.Left("Command", sectionWidth)) + strings.TrimLeft(lines[0], " ")
	}
	return lines
}

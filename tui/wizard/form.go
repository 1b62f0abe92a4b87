package wizard

import (
	"cmp"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/huh"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/tui/internal/text"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// question is a text input, a single choice if it has options, or a multiple choice if it also has values.
// It writes directly to its value, so going back keeps even an unfinished answer.
type question struct {
	label, title, help string
	// when, if set, says whether the question applies.
	when    func() bool
	value   *string
	values  *[]string
	options []option
	// list, if set, gives the options when the question is reached.
	list  func() []option
	check func(string) error
	// accept, if set, runs on Enter, for work that is too slow for each key. Its error is shown as that of check is.
	accept func() error
	// isPath lets Tab complete the answer.
	isPath bool
}

type option struct{ value, label, note string }

func (q *question) applies() bool { return q.when == nil || q.when() }

func (q *question) problem() error {
	if q.check == nil {
		return nil
	}
	return q.check(strings.TrimSpace(*q.value))
}

func (q *question) summary() string {
	switch {
	case q.values != nil:
		return cmp.Or(strings.Join(*q.values, ", "), "none")
	case q.list != nil:
		return text.Line(*q.value)
	case q.options != nil:
		return q.options[max(slices.IndexFunc(q.options, func(o option) bool { return o.value == *q.value }), 0)].label
	default:
		return text.Line(*q.value)
	}
}

// form asks its questions one at a time, and lists the others above and below.
// huh draws and edits the field; form moves between fields itself, because huh cannot leave an invalid one.
type form struct {
	*wizard
	// header is the frame without its keys.
	header    theme.Frame
	questions []*question
	finish    func() tea.Cmd

	at    int
	field huh.Field
	width int
	// refusal is set once Enter was pressed on an invalid answer. Until then, an empty field shows no error.
	refusal error
	// matches are the ways in which a path could go on.
	matches []string
}

func (f *form) update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case opened:
		f.at = -1
		return f.move(+1)
	case tea.KeyMsg:
		q := f.questions[f.at]
		f.refusal, f.matches = nil, nil
		if q.isPath && msg.Type == tea.KeyTab {
			*q.value, f.matches = completePath(*q.value)
			return f.move(0)
		}
		switch msg.String() {
		case "enter", "tab":
			f.refusal = q.problem()
			if f.refusal == nil && q.accept != nil {
				f.refusal = q.accept()
			}
			if f.refusal != nil {
				return nil
			}
			return f.move(+1)
		case "esc", "shift+tab":
			return f.move(-1)
		}
	}
	_, cmd := f.field.Update(msg)
	return cmd
}

// move by zero draws the same question anew.
func (f *form) move(by int) tea.Cmd {
	for at := f.at + by; at >= 0 && at < len(f.questions); at += by {
		if q := f.questions[at]; q.applies() {
			if q.list != nil {
				q.options = q.list()
			}
			f.at, f.width, f.field = at, 0, newField(q)
			return f.field.Focus()
		}
	}
	if by < 0 {
		return f.back()
	}
	return f.finish()
}

// unbounded is a width at which huh wraps no option, so that a note is cut instead.
const unbounded = 400

func newField(q *question) huh.Field {
	labels := theme.Widest(q.options, func(o option) string { return o.label })
	var options []huh.Option[string]
	for _, o := range q.options {
		options = append(options, huh.NewOption(theme.Left(o.label, labels)+"  "+theme.Muted.Render(o.note), o.value))
	}
	var field huh.Field
	switch {
	case q.values != nil:
		field = huh.NewMultiSelect[string]().Options(options...).Value(q.values).Height(len(options) + 2)
	case q.options != nil:
		// With no option selected yet, huh does not scroll the first ones out of view.
		field = huh.NewSelect[string]().Options(options...).Value(q.value)
	default:
		field = huh.NewInput().Prompt("› ").Value(q.value)
	}
	keys := huh.NewDefaultKeyMap()
	keys.Select.Filter.SetEnabled(false)
	keys.Select.GotoBottom.SetEnabled(false) // this key would move the cursor without changing the value
	keys.MultiSelect.Filter.SetEnabled(false)
	return field.WithTheme(theme.Form()).WithKeyMap(keys).WithWidth(unbounded)
}

func (f *form) frame() theme.Frame {
	frame := f.header
	switch q := f.questions[f.at]; {
	case q.values != nil:
		frame.Keys = []theme.Key{theme.KeySelect, {Press: "space", Does: "toggle"}}
	case q.options != nil:
		frame.Keys = []theme.Key{theme.KeySelect}
	case q.isPath:
		frame.Keys = []theme.Key{{Press: "tab", Does: "complete"}}
	}
	frame.Keys = append(frame.Keys, keyNext, theme.KeyBack, keyCtrlC)
	return frame
}

func (f *form) body(room theme.Size) []string {
	labels := theme.Widest(f.questions, func(q *question) string { return q.label }) + 2
	var before, after []string
	for i, q := range f.questions {
		switch {
		case !q.applies():
		case i < f.at:
			before = append(before, theme.MarkDone+" "+theme.Muted.Render(theme.Left(q.label, labels))+cmp.Or(q.summary(), theme.Muted.Render("(empty)")))
		case i > f.at:
			after = append(after, theme.MarkWaiting+" "+theme.Muted.Render(theme.Left(q.label, labels)+q.summary()))
		}
	}
	current := f.current(theme.Size{Width: room.Width, Height: room.Height - 2})
	spare := max(room.Height-len(current)-2, 0)
	before = before[max(len(before)-spare, 0):]
	after = after[:min(len(after), spare-len(before))]
	if len(before) > 0 && len(before)+len(after) < spare {
		before = append([]string{""}, before...)
	}
	return slices.Concat(before, []string{""}, current, []string{""}, after)
}

func (f *form) current(room theme.Size) []string {
	q, width := f.questions[f.at], room.Width-2
	lines := theme.Wrap("", theme.Bold, q.title, width)
	if q.help != "" {
		lines = append(lines, theme.Wrap("", theme.Muted, q.help, width)...)
	}
	lines = append(lines, "")
	if q.options == nil && f.width != width {
		f.width, f.field = width, f.field.WithWidth(width)
	}
	rows := strings.Split(f.field.View(), "\n")[:max(len(q.options), 1)]
	for i := range q.options {
		rows[i] = theme.Truncate(theme.TrimRight(rows[i]), width)
	}
	chosen := slices.IndexFunc(q.options, func(o option) bool { return q.value != nil && o.value == *q.value })
	lines = append(lines, theme.Window(rows, chosen, room.Height-len(lines))...)
	err := f.refusal
	if err == nil && !q.isPath && q.value != nil && *q.value != "" { // a path is wrong until it is typed to its end
		err = q.problem()
	}
	if len(f.matches) > 0 {
		lines = append(lines, theme.Clip(theme.Wrap("", theme.Muted, text.Line(strings.Join(f.matches, "  ")), width), theme.Size{Width: width, Height: 4})...)
	}
	if err != nil {
		lines = append(lines, theme.Wrap(theme.MarkFailed+" ", theme.Bad, text.Line(fault.From(err).Cause), width)...)
	}
	for i, line := range lines {
		lines[i] = theme.Accent.Render("┃") + " " + line
	}
	return lines
}

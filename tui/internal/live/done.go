package live

import (
	"math"
	"slices"
	"strings"

	"github.com/charmbracelet/lipgloss"

	"github.com/karmada-install/karmada-install/internal/event"
	"github.com/karmada-install/karmada-install/tui/internal/look"
	"github.com/karmada-install/karmada-install/tui/internal/tally"
)

// doneView puts what the user needs first, since a small window shows only its top.
func doneView(run *tally.Run, width int) []string {
	return look.Paragraphs(
		slices.Concat(look.Hang(look.MarkDone+" ", look.Good.Bold(true), run.Headline(), width), times(run), outputs(run, width)),
		next(run, width),
		remarks(run, width, event.LevelWarning, event.LevelError),
		timeline(run, width),
	)
}

// summary is what stays in the scrollback. It puts what the user needs last, next to the prompt,
// and leaves the wrapping of paths, commands and errors to the terminal, so that they copy whole.
func summary(run *tally.Run, width int) string {
	const unwrapped, widest = math.MaxInt32, 100
	width = min(width, widest) - 1
	ending := []string{look.MarkWarning + " " + run.Headline()}
	switch result := run.Result; {
	case result == nil:
	case result.OK:
		ending = []string{look.MarkDone + " " + look.Good.Bold(true).Render(run.Headline())}
	case result.Interrupted:
		ending = append(ending, "  "+result.Error.Hint)
	default:
		ending = explain(look.Bad, look.MarkFailed, run.Headline(), result.Error, unwrapped)
	}
	return strings.Join(look.Paragraphs(
		[]string{look.Strong.Render("karmada-install") + " " + look.Bold.Render(run.Command) + "  " + look.Muted.Render(run.Target)},
		timeline(run, width),
		remarks(run, unwrapped, event.LevelInfo, event.LevelWarning, event.LevelError),
		slices.Concat(ending, times(run), outputs(run, unwrapped)),
		next(run, unwrapped),
	), "\n")
}

func explain(style lipgloss.Style, mark, headline string, problem *event.Error, width int) []string {
	lines := look.Hang(mark+" ", style.Bold(true), headline, width)
	lines = append(lines, look.Hang(look.Muted.Render("  Cause  "), look.Plain, problem.Cause, width)...)
	if problem.Hint != "" {
		lines = append(lines, look.Hang(look.Muted.Render("  Hint   "), look.Plain, problem.Hint, width)...)
	}
	return lines
}

func times(run *tally.Run) []string {
	var parts []string
	for _, fact := range run.Times() {
		parts = append(parts, look.Muted.Render(fact.Label+" ")+look.Bold.Render(fact.Value))
	}
	if parts == nil {
		return nil
	}
	return []string{"  " + strings.Join(parts, look.Faint.Render(look.Dot))}
}

func outputs(run *tally.Run, width int) []string {
	var lines []string
	facts := run.Outputs()
	labels := look.Widest(facts, func(f tally.Fact) string { return f.Label })
	for _, fact := range facts {
		lines = append(lines, look.Hang("  "+look.Muted.Render(look.Left(fact.Label, labels))+"  ", look.Plain, fact.Value, width)...)
	}
	return lines
}

func next(run *tally.Run, width int) []string {
	if run.Result == nil || len(run.Result.Next) == 0 {
		return nil
	}
	lines := []string{look.Bold.Render("Next")}
	for _, command := range run.Result.Next {
		lines = append(lines, indented(look.Command(command, width-2))...)
	}
	return lines
}

// remarks leaves out a finding that the error repeats.
func remarks(run *tally.Run, width int, levels ...event.Level) []string {
	var lines []string
	for _, notice := range run.Notices {
		repeated := run.Result != nil && run.Result.Error != nil && strings.Contains(run.Result.Error.Cause, notice.Text)
		if slices.Contains(levels, notice.Level) && !repeated {
			lines = append(lines, look.Notice(notice.Notice, width)...)
		}
	}
	return lines
}

func timeline(run *tally.Run, width int) []string {
	steps := slices.DeleteFunc(timedSteps(run), func(s *tally.Step) bool { return s.Began.IsZero() })
	if len(steps) == 0 {
		return nil
	}
	chart := newChart(steps, run.Latest, width-2)
	lines := []string{look.Bold.Render("Timeline")}
	for _, step := range steps {
		lines = append(lines, "  "+chart.row(step))
	}
	return lines
}

func indented(lines []string) []string {
	for i, line := range lines {
		lines[i] = "  " + line
	}
	return lines
}

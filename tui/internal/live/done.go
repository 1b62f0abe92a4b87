package live

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/charmbracelet/lipgloss"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/tui/internal/model"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// doneView puts what the user needs first, since a small window shows only its top.
func doneView(run *model.Run, room theme.Size) []string {
	const fewestSteps = 5
	lines := theme.Paragraphs(
		slices.Concat(theme.Wrap(theme.MarkDone+" ", theme.Good.Bold(true), run.Headline(), room.Width), times(run), outputs(run, room.Width)),
		next(run, room.Width),
		notices(run, room.Width, func(n model.Notice) bool { return n.Level != event.LevelInfo }),
	)
	return theme.Paragraphs(lines, timeline(run, room.Width, max(room.Height-len(lines)-2, fewestSteps)))
}

// summary is what stays in the scrollback. It puts what the user needs last, next to the prompt,
// and leaves the wrapping of paths and commands to the terminal, so that they can be copied in one piece.
func summary(run *model.Run, width int) string {
	const unwrapped, widest = math.MaxInt32, 100
	width--
	ending := []string{theme.MarkWarning + " " + run.Headline()}
	switch result := run.Result; {
	case result == nil:
	case result.OK:
		ending = theme.Wrap(theme.MarkDone+" ", theme.Good.Bold(true), run.Headline(), width)
	case result.Interrupted:
		ending = append(ending, "  "+result.Error.Hint)
	default:
		ending = explain(theme.Bad, theme.MarkFailed, run.Headline(), result.Error, width)
	}
	return strings.Join(theme.Paragraphs(
		[]string{theme.Strong.Render("karmada-install") + " " + theme.Bold.Render(run.Command) + "  " + theme.Muted.Render(run.Target)},
		timeline(run, min(width, widest), len(run.Steps)),
		notices(run, width, func(n model.Notice) bool { return n.Level != event.LevelInfo || !isFromEndedPull(run, n) }),
		slices.Concat(ending, times(run), outputs(run, unwrapped)),
		next(run, unwrapped),
	), "\n")
}

// isFromEndedPull reports a notice of a pull phase that has already ended.
func isFromEndedPull(run *model.Run, notice model.Notice) bool {
	return notice.Phase != nil && notice.Phase.Name == event.PhasePull && notice.Phase != run.Phase
}

func explain(style lipgloss.Style, mark, headline string, problem *event.Error, width int) []string {
	lines := theme.Wrap(mark+" ", style.Bold(true), headline, width)
	lines = append(lines, theme.Wrap(theme.Muted.Render("  Cause  "), theme.Plain, problem.Cause, width)...)
	if problem.Hint != "" {
		lines = append(lines, theme.Hint(theme.Muted.Render("  Hint   "), theme.Plain, problem.Hint, width)...)
	}
	return lines
}

func times(run *model.Run) []string {
	var parts []string
	for _, field := range run.Times() {
		parts = append(parts, theme.Muted.Render(field.Label+" ")+theme.Bold.Render(field.Value))
	}
	if parts == nil {
		return nil
	}
	return []string{"  " + strings.Join(parts, theme.Faint.Render(theme.Dot))}
}

func outputs(run *model.Run, width int) []string {
	var lines []string
	fields := run.Outputs()
	labels := theme.Widest(fields, func(f model.Field) string { return f.Label })
	for _, field := range fields {
		lines = append(lines, theme.Wrap("  "+theme.Muted.Render(theme.Left(field.Label, labels))+"  ", theme.Plain, field.Value, width)...)
	}
	return lines
}

func next(run *model.Run, width int) []string {
	if run.Result == nil || len(run.Result.Next) == 0 {
		return nil
	}
	lines := []string{theme.Bold.Render("Next")}
	for _, command := range run.Result.Next {
		lines = append(lines, theme.Command(command, 2, width)...)
	}
	return lines
}

// notices leaves out a notice that the error repeats.
func notices(run *model.Run, width int, wanted func(model.Notice) bool) []string {
	var lines []string
	for _, notice := range run.Notices {
		repeated := run.Result != nil && run.Result.Error != nil && strings.Contains(run.Result.Error.Cause, notice.Text)
		if wanted(notice) && !repeated {
			lines = append(lines, theme.Notice(notice.Notice, width)...)
		}
	}
	return lines
}

// timeline keeps the longest steps, if there are more steps than limit.
func timeline(run *model.Run, width, limit int) []string {
	steps := slices.DeleteFunc(timedSteps(run), func(s *model.Step) bool { return s.Began.IsZero() })
	if len(steps) == 0 {
		return nil
	}
	chart := newChart(steps, run.Latest, width-2)
	lines := []string{theme.Bold.Render("Timeline")}
	longest := slices.SortedStableFunc(slices.Values(steps), func(a, b *model.Step) int {
		return cmp.Compare(b.Elapsed(run.Latest), a.Elapsed(run.Latest))
	})
	if len(steps) > limit {
		longest = longest[:limit]
		lines[0] += theme.Muted.Render(fmt.Sprintf("  the %d longest of %d steps", limit, len(steps)))
	}
	for _, step := range steps {
		if slices.Contains(longest, step) {
			lines = append(lines, "  "+chart.row(step))
		}
	}
	return lines
}

package live

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/charmbracelet/lipgloss"

	"github.com/karmada-install/karmada-install/internal/event"
	"github.com/karmada-install/karmada-install/tui/internal/look"
	"github.com/karmada-install/karmada-install/tui/internal/tally"
)

// doneView puts what the user needs first, since a small window shows only its top.
func doneView(run *tally.Run, room look.Size) []string {
	const fewestSteps = 5
	lines := look.Paragraphs(
		slices.Concat(look.Hang(look.MarkDone+" ", look.Good.Bold(true), run.Headline(), room.Width), times(run), outputs(run, room.Width)),
		next(run, room.Width),
		remarks(run, room.Width, func(n tally.Notice) bool { return n.Level != event.LevelInfo }),
	)
	return look.Paragraphs(lines, timeline(run, room.Width, max(room.Height-len(lines)-2, fewestSteps)))
}

// summary is what stays in the scrollback. It puts what the user needs last, next to the prompt,
// and leaves the wrapping of paths and commands to the terminal, so that they copy whole.
func summary(run *tally.Run, width int) string {
	const unwrapped, widest = math.MaxInt32, 100
	width--
	ending := []string{look.MarkWarning + " " + run.Headline()}
	switch result := run.Result; {
	case result == nil:
	case result.OK:
		ending = look.Hang(look.MarkDone+" ", look.Good.Bold(true), run.Headline(), width)
	case result.Interrupted:
		ending = append(ending, "  "+result.Error.Hint)
	default:
		ending = explain(look.Bad, look.MarkFailed, run.Headline(), result.Error, width)
	}
	return strings.Join(look.Paragraphs(
		[]string{look.Strong.Render("karmada-install") + " " + look.Bold.Render(run.Command) + "  " + look.Muted.Render(run.Target)},
		timeline(run, min(width, widest), len(run.Steps)),
		remarks(run, width, func(n tally.Notice) bool { return n.Level != event.LevelInfo || !isPullBehind(run, n) }),
		slices.Concat(ending, times(run), outputs(run, unwrapped)),
		next(run, unwrapped),
	), "\n")
}

// isPullBehind reports a notice of a pull phase that the run went on from.
func isPullBehind(run *tally.Run, notice tally.Notice) bool {
	return notice.Phase != nil && notice.Phase.Name == event.PhasePull && notice.Phase != run.Phase
}

func explain(style lipgloss.Style, mark, headline string, problem *event.Error, width int) []string {
	lines := look.Hang(mark+" ", style.Bold(true), headline, width)
	lines = append(lines, look.Hang(look.Muted.Render("  Cause  "), look.Plain, problem.Cause, width)...)
	if problem.Hint != "" {
		lines = append(lines, look.Hint(look.Muted.Render("  Hint   "), look.Plain, problem.Hint, width)...)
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
		lines = append(lines, look.Command(command, 2, width)...)
	}
	return lines
}

// remarks leaves out a finding that the error repeats.
func remarks(run *tally.Run, width int, wanted func(tally.Notice) bool) []string {
	var lines []string
	for _, notice := range run.Notices {
		repeated := run.Result != nil && run.Result.Error != nil && strings.Contains(run.Result.Error.Cause, notice.Text)
		if wanted(notice) && !repeated {
			lines = append(lines, look.Notice(notice.Notice, width)...)
		}
	}
	return lines
}

// timeline keeps the longest steps, if there are more than most.
func timeline(run *tally.Run, width, most int) []string {
	steps := slices.DeleteFunc(timedSteps(run), func(s *tally.Step) bool { return s.Began.IsZero() })
	if len(steps) == 0 {
		return nil
	}
	chart := newChart(steps, run.Latest, width-2)
	lines := []string{look.Bold.Render("Timeline")}
	longest := slices.SortedStableFunc(slices.Values(steps), func(a, b *tally.Step) int {
		return cmp.Compare(b.Elapsed(run.Latest), a.Elapsed(run.Latest))
	})
	if len(steps) > most {
		longest = longest[:most]
		lines[0] += look.Muted.Render(fmt.Sprintf("  the %d longest of %d steps", most, len(steps)))
	}
	for _, step := range steps {
		if slices.Contains(longest, step) {
			lines = append(lines, "  "+chart.row(step))
		}
	}
	return lines
}

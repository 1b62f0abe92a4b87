package live

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/karmada-install/karmada-install/internal/event"
	"github.com/karmada-install/karmada-install/tui/internal/look"
	"github.com/karmada-install/karmada-install/tui/internal/tally"
	"github.com/karmada-install/karmada-install/tui/internal/text"
)

// stepList is the cursor among the steps. It follows the work until the user moves it.
type stepList struct {
	cursor int
	moved  bool
}

func (l *stepList) index(steps []*tally.Step) int {
	if l.moved {
		return look.Clamp(l.cursor, len(steps))
	}
	for _, wanted := range []func(*tally.Step) bool{
		func(s *tally.Step) bool { return s.State == event.StepFailed },
		func(s *tally.Step) bool { return s.Overdue != nil },
		(*tally.Step).Active,
		func(s *tally.Step) bool { return !s.Passed() },
	} {
		if i := slices.IndexFunc(steps, wanted); i >= 0 {
			return i
		}
	}
	return len(steps) - 1
}

func (l *stepList) selected(steps []*tally.Step) *tally.Step {
	if len(steps) == 0 {
		return nil
	}
	return steps[l.index(steps)]
}

func (l *stepList) move(by int, steps []*tally.Step) {
	if by != 0 {
		l.cursor, l.moved = look.Clamp(l.index(steps)+by, len(steps)), true
	}
}

func (p *page) stepsView(room look.Size) []string {
	steps := p.shownSteps()
	chart := newChart(steps, p.now, room.Width-2)
	cursor := p.steps.index(steps)
	list := func(height int) []string {
		rows := make([]string, len(steps))
		for i, step := range steps {
			rows[i] = look.Cursor(p.Keys && i == cursor) + chart.row(step)
		}
		return look.Window(rows, cursor, height)
	}
	heading := []string{p.stepsHeading(steps, room.Width)}
	if room.Height > len(steps)+6 {
		heading = append(heading, "")
	}
	if alert := p.alert(room.Width); alert != nil {
		return stack(room, heading, list, alert, len(alert))
	}
	const reserve = 3
	return stack(room, heading, list, append(p.reasons(steps, room.Width), p.recentNotices(room.Width)...), reserve)
}

func (p *page) stepsHeading(steps []*tally.Step, width int) string {
	passed, active := 0, 0
	for _, step := range steps {
		if step.Passed() {
			passed++
		} else if step.Active() {
			active++
		}
	}
	title := look.Bold.Render(text.Title(p.run.Phase.Name))
	if len(steps) == 0 {
		title = look.Spinner(p.now) + " " + title
	} else {
		title += look.Muted.Render(fmt.Sprintf("  %d of %s done", passed, text.Count(len(steps), "step")))
	}
	if active > 1 {
		title += look.Muted.Render(fmt.Sprintf("%s%d at once", look.Dot, active))
	}
	return look.Spread(title, p.phaseClocks(), width)
}

// phaseClocks keeps the time spent pulling apart from the time of the work itself.
func (p *page) phaseClocks() string {
	var pulling, working time.Duration
	for _, phase := range p.run.Phases {
		if phase.Name == event.PhasePull {
			pulling += phase.Elapsed(p.now)
		} else if tally.Timed(phase.Name) {
			working += phase.Elapsed(p.now)
		}
	}
	if p.run.In(event.PhasePull) {
		return look.Accent.Render("no time limit") + look.Muted.Render(look.Dot+text.Elapsed(pulling)+" so far")
	}
	clocks := look.Muted.Render(p.run.Work()+" ") + look.Bold.Render(text.Elapsed(working))
	if pulling > 0 {
		clocks = look.Muted.Render("pull "+text.Elapsed(pulling)+look.Dot) + clocks
	}
	return clocks
}

// reasons says why steps wait: first the one that the user selected, then every other that has a reason.
func (p *page) reasons(steps []*tally.Step, width int) []string {
	var lines []string
	selected := p.steps.selected(steps)
	for _, step := range steps {
		reason := reasonOf(step)
		if step.Hint != "" && step.Active() {
			reason = strings.TrimSuffix(reason, ".") + ". " + step.Hint
		}
		switch label := stepMark(step, p.now) + " " + step.Title + "  "; {
		case reason == "":
		case step == selected && (p.steps.moved || step.Active()):
			lines = append(look.Hint(look.Cut(label, width/2), look.Muted, reason, width), lines...)
		case step.Active():
			lines = append(lines, look.Hint(look.Cut(label, width/2), look.Muted, reason, width)...)
		}
	}
	return lines
}

func reasonOf(step *tally.Step) string {
	switch step.State {
	case event.StepPaused:
		return "clock paused: " + cmp.Or(step.Detail, "waiting for an image")
	case event.StepWaiting:
		var needs []string
		for _, need := range step.Needs {
			if !need.Passed() {
				needs = append(needs, need.Title)
			}
		}
		if len(needs) > 0 {
			return "starts after: " + strings.Join(needs, ", ")
		}
		return ""
	default:
		return step.Detail
	}
}

func stepMark(step *tally.Step, now time.Time) string {
	switch {
	case step.State == event.StepDone:
		return look.MarkDone
	case step.State == event.StepFailed:
		return look.MarkFailed
	case step.State == event.StepSkipped:
		return look.MarkSkipped
	case step.Overdue != nil:
		return look.MarkWarning
	case step.State == event.StepPaused:
		return look.MarkPaused
	case step.State == event.StepRunning:
		return look.Spinner(now)
	default:
		return look.MarkWaiting
	}
}

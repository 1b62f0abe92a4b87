package live

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/tui/internal/model"
	"github.com/karmada-install/karmada-install/tui/internal/text"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// stepList is the cursor among the steps. It follows the running steps until the user moves it.
type stepList struct {
	cursor int
	moved  bool
}

func (l *stepList) index(steps []*model.Step) int {
	if l.moved {
		return theme.Clamp(l.cursor, len(steps))
	}
	for _, wanted := range []func(*model.Step) bool{
		func(s *model.Step) bool { return s.State == event.StepFailed },
		(*model.Step).IsOverdue,
		(*model.Step).Active,
		func(s *model.Step) bool { return !s.Passed() },
	} {
		if i := slices.IndexFunc(steps, wanted); i >= 0 {
			return i
		}
	}
	return len(steps) - 1
}

func (l *stepList) selected(steps []*model.Step) *model.Step {
	if len(steps) == 0 {
		return nil
	}
	return steps[l.index(steps)]
}

func (l *stepList) move(by int, steps []*model.Step) {
	if by != 0 {
		l.cursor, l.moved = theme.Clamp(l.index(steps)+by, len(steps)), true
	}
}

func (p *page) stepsView(room theme.Size) []string {
	steps := p.shownSteps()
	chart := newChart(steps, p.now, room.Width-2)
	cursor := p.steps.index(steps)
	list := func(height int) []string {
		rows := make([]string, len(steps))
		for i, step := range steps {
			rows[i] = theme.Cursor(p.Keys && i == cursor) + chart.row(step)
		}
		return theme.Window(rows, cursor, height)
	}
	heading := []string{p.stepsHeading(steps, room.Width)}
	if room.Height > len(steps)+6 {
		heading = append(heading, "")
	}
	const reserve = 3
	replicas := replicaBars(steps, room.Width)
	return p.stack(room, heading, list, slices.Concat(replicas, p.reasons(steps, room.Width), p.recentNotices(room.Width)), reserve+len(replicas))
}

func (p *page) stepsHeading(steps []*model.Step, width int) string {
	passed, active := 0, 0
	for _, step := range steps {
		if step.Passed() {
			passed++
		} else if step.Active() {
			active++
		}
	}
	title := theme.Bold.Render(text.Title(p.run.Phase.Name))
	if len(steps) == 0 {
		title = theme.Spinner(p.now) + " " + title
	} else {
		title += theme.Muted.Render(fmt.Sprintf("  %d of %s done", passed, fault.Counted(len(steps), "step")))
	}
	if active > 1 {
		title += theme.Muted.Render(fmt.Sprintf("%s%d running", theme.Dot, active))
	}
	return theme.LeftAndRight(title, p.phaseClocks(), width)
}

// phaseClocks shows the pull time separately from the time of the work itself.
func (p *page) phaseClocks() string {
	var pulling, working time.Duration
	for _, phase := range p.run.Phases {
		if phase.Name == event.PhasePull {
			pulling += phase.Elapsed(p.now)
		} else if model.Timed(phase.Name) {
			working += phase.Elapsed(p.now)
		}
	}
	if p.run.In(event.PhasePull) {
		return theme.Accent.Render("no time limit") + theme.Muted.Render(theme.Dot+text.Elapsed(pulling)+" so far")
	}
	clocks := theme.Muted.Render(p.run.Work()+" ") + theme.Bold.Render(text.Elapsed(working))
	if pulling > 0 {
		clocks = theme.Muted.Render("pull "+text.Elapsed(pulling)+theme.Dot) + clocks
	}
	return clocks
}

// reasons says why steps wait: first the one that the user selected, then every other that has a reason.
func (p *page) reasons(steps []*model.Step, width int) []string {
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
			lines = append(theme.Hint(theme.Truncate(label, width/2), theme.Muted, reason, width), lines...)
		case step.Active():
			lines = append(lines, theme.Hint(theme.Truncate(label, width/2), theme.Muted, reason, width)...)
		}
	}
	return lines
}

func reasonOf(step *model.Step) string {
	if step.State == event.StepPaused {
		return "timeout paused: " + cmp.Or(step.Detail, "waiting for an image")
	}
	if step.State != event.StepWaiting {
		return step.Detail
	}
	var needs []string
	for _, need := range step.Needs {
		if !need.Passed() {
			needs = append(needs, need.Title)
		}
	}
	if needs == nil {
		return ""
	}
	return "starts after: " + strings.Join(needs, ", ")
}

func stepMark(step *model.Step, now time.Time) string {
	switch {
	case step.IsOverdue():
		return theme.MarkWarning
	case step.State == event.StepRunning:
		return theme.Spinner(now)
	default:
		return cmp.Or(stepMarks[step.State], theme.MarkWaiting)
	}
}

var stepMarks = map[event.StepState]string{
	event.StepDone: theme.MarkDone, event.StepFailed: theme.MarkFailed, event.StepSkipped: theme.MarkSkipped, event.StepPaused: theme.MarkPaused,
}

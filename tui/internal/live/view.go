package live

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/tui/internal/model"
	"github.com/karmada-install/karmada-install/tui/internal/text"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

func (p *page) View(window theme.Size) string {
	frame := theme.Frame{Title: p.run.Command, Target: p.run.Target, Badge: p.badge(), Failed: p.failed(), Keys: p.keys()}
	if p.followsWizard() {
		frame.Title = ""
	}
	frame.Stages, frame.At = p.stages()
	return frame.Draw(window, p.body)
}

func (p *page) followsWizard() bool { return p.Guided && cmp.Or(p.run.Command, "install") == "install" }

func (p *page) body(room theme.Size) []string {
	switch {
	case p.inspector != nil:
		return p.inspector.view(room, p.now, len(p.overdue()) > 0)
	case p.succeeded():
		return p.scroll.Show(doneView(&p.run, room), room.Height)
	case p.run.Preparing():
		return p.checkView(room)
	case p.showsImages():
		return p.pullView(room)
	default:
		return p.stepsView(room)
	}
}

func (p *page) badge() string {
	if p.player == nil {
		return ""
	}
	badge := theme.Badge(theme.Warn, "RECORDING")
	switch {
	case p.ended:
	case p.player.paused:
		badge += theme.Warn.Render(" paused")
	case p.player.speed != 1:
		badge += theme.Warn.Render(fmt.Sprintf(" %.4g× speed", p.player.speed))
	}
	return badge
}

// stages returns the run's own phases, or the wizard's stages for the install that it started.
func (p *page) stages() (stages []string, at int) {
	if p.followsWizard() {
		stages, at = theme.WizardStages, slices.Index(theme.WizardStages, "Install")
		switch {
		case p.run.Preparing():
			at = slices.Index(stages, "Review")
		case p.run.In(event.PhasePull):
			at = slices.Index(stages, "Pull")
		}
	} else {
		for _, phase := range p.run.Phases {
			stages = append(stages, text.Title(phase.Name))
		}
		stages, at = append(stages, "Done"), max(slices.Index(p.run.Phases, p.run.Phase), 0)
	}
	if p.succeeded() {
		at = len(stages)
	}
	return stages, at
}

func (p *page) checkView(room theme.Size) []string {
	doing := "Running checks before making any change"
	if p.run.In(event.PhaseKind) {
		doing = "Creating or starting the kind clusters"
	}
	lines := []string{theme.Spinner(p.now) + " " + theme.Bold.Render(doing), ""}
	if p.ended {
		lines = nil
	}
	if alert := p.alert(room.Width); alert != nil {
		lines = slices.Concat(lines, alert, []string{""})
	}
	steps := p.shownSteps()
	titles := theme.Widest(steps, func(step *model.Step) string { return step.Title })
	for _, step := range steps {
		elapsed := ""
		if step.Active() || step.State == event.StepDone {
			elapsed = text.Elapsed(step.Elapsed(p.now))
		}
		label := stepMark(step, p.now) + " " + theme.Left(step.Title, titles) + " " + theme.Muted.Render(theme.Right(elapsed, 6)) + "  "
		lines = append(lines, theme.Wrap(label, theme.Muted, step.Detail, room.Width)...)
	}
	if len(steps) > 0 {
		lines = append(lines, "")
	}
	lines = append(lines, notices(&p.run, room.Width, func(model.Notice) bool { return true })...)
	return p.scroll.Show(lines, room.Height)
}

// alert is what needs the user's attention more than anything else on screen, or nil.
func (p *page) alert(width int) []string {
	switch late := p.overdue(); {
	case p.failed():
		return explain(theme.Bad, theme.MarkFailed, p.run.Headline(), p.run.Result.Error, width)
	case p.ended && p.run.Result == nil:
		return []string{theme.MarkWarning + " " + theme.Bold.Render("The recording ends here, before the run has finished.")}
	case p.afterEnd != stay:
		return []string{theme.Spinner(p.now) + " " + theme.Bold.Render("Stopping and cleaning up…")}
	case len(late) > 0:
		headline := fmt.Sprintf("Timeout exceeded, still waiting: %s", late[0].Title)
		if len(late) > 1 {
			headline += fmt.Sprintf(" and %d more", len(late)-1)
		}
		return explain(theme.Warn, theme.MarkWarning, headline, late[0].Overdue, width)
	default:
		return nil
	}
}

// recentNotices returns the last notices of the current phase, the newest last.
func (p *page) recentNotices(width int) []string {
	const most = 3
	var lines []string
	for _, notice := range p.run.Notices[max(len(p.run.Notices)-most, 0):] {
		if notice.Phase == p.run.Phase {
			lines = append(lines, theme.Notice(event.Notice{Level: notice.Level, Text: notice.Text}, width)...)
		}
	}
	return lines
}

// stack lays out a heading, a list that scrolls, and a panel below it. An alert replaces the panel.
// The panel has at least reserve lines, so that the list does not move when the panel's text changes.
func (p *page) stack(room theme.Size, heading []string, list func(height int) []string, panel []string, reserve int) []string {
	const shortestList = 3
	if alert := p.alert(room.Width); alert != nil {
		panel, reserve = alert, len(alert)
	}
	free := room.Height - len(heading) - 1
	rows := list(max(free-reserve, min(shortestList, free)))
	panel = theme.Clip(panel, theme.Size{Width: room.Width, Height: free - len(rows)})
	return slices.Concat(heading, rows, []string{""}, panel)
}

package live

import (
	tea "github.com/charmbracelet/bubbletea"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/tui/internal/model"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

func (p *page) press(key string) tea.Cmd {
	if p.inspector != nil {
		if key == "esc" || key == "q" || key == "l" {
			p.inspector = nil
			return nil
		}
		return p.inspector.press(key)
	}
	if p.player != nil {
		p.player.press(key)
	}
	switch {
	case key == "q" && (p.ended || p.player != nil), key == "enter" && p.ended && p.succeeded():
		p.quit = key == "q"
		return tea.Quit
	case key == "q" && p.canAct():
		p.giveUp(leave)
	case key == "r" && p.canAct() && p.failed():
		p.afterEnd = retry
	case key == "r" && p.canAct():
		p.giveUp(retry)
	case key == "w" && p.canAct():
		for _, step := range p.overdue() {
			p.attempt.controls.WaitLonger(step.ID)
		}
	default:
		return p.navigate(key)
	}
	return nil
}

func (p *page) navigate(key string) tea.Cmd {
	switch {
	case p.succeeded() || p.run.Preparing():
		p.scroll += theme.Scroll(theme.RowsForKey(key))
	case p.showsImages():
		p.images.press(key, &p.run.Pulls)
	case key == "l" || key == "enter":
		if step := p.steps.selected(p.shownSteps()); step != nil && p.canAct() {
			p.inspector = &inspector{ctx: p.ctx, controls: p.attempt.controls, step: step}
			return p.inspector.fetch()
		}
	default:
		p.steps.move(theme.RowsForKey(key), p.shownSteps())
	}
	return nil
}

// giveUp ends an overdue run, and records what to do next.
func (p *page) giveUp(then choice) {
	for _, step := range p.overdue() {
		p.afterEnd = then
		p.attempt.controls.GiveUp(step.ID)
	}
}

func (p *page) canAct() bool { return p.Keys && p.attempt != nil }

func (p *page) keys() []theme.Key {
	switch {
	case !p.Keys, p.afterEnd != stay:
		return []theme.Key{{Press: "ctrl+c", Does: "stop"}}
	case p.inspector != nil:
		return []theme.Key{theme.KeyScroll, {Press: "r", Does: "refresh"}, theme.KeyBack}
	case p.ended && p.Next != "":
		return []theme.Key{theme.KeyScroll, {Press: "enter", Does: "play " + p.Next}, theme.KeyQuit}
	case p.ended && p.succeeded():
		return []theme.Key{theme.KeyScroll, {Press: "enter", Does: "finish"}}
	}
	return append(p.navigationKeys(), p.actionKeys()...)
}

func (p *page) navigationKeys() []theme.Key {
	switch {
	case p.run.Preparing() || p.succeeded():
		return []theme.Key{theme.KeyScroll}
	case p.showsImages():
		return []theme.Key{theme.KeySelect, {Press: "enter", Does: "show nodes"}}
	case p.player != nil:
		return []theme.Key{theme.KeySelect}
	default:
		return []theme.Key{theme.KeySelect, {Press: "l", Does: "events and log"}}
	}
}

func (p *page) actionKeys() []theme.Key {
	again := theme.Key{Press: "r", Does: "retry"}
	switch {
	case p.player != nil && p.ended:
		return []theme.Key{theme.KeyQuit}
	case p.player != nil:
		pause := theme.Key{Press: "space", Does: "pause"}
		if p.player.paused {
			pause.Does = "play"
		}
		return []theme.Key{{Press: "+/-", Does: "speed"}, {Press: "s", Does: "skip"}, pause, theme.KeyQuit}
	case p.failed():
		return []theme.Key{again, theme.KeyQuit}
	case len(p.overdue()) > 0:
		return []theme.Key{{Press: "w", Does: "wait longer"}, again, theme.KeyQuit}
	default:
		return []theme.Key{{Press: "ctrl+c", Does: "stop"}}
	}
}

// showsImages is false in a pull phase that has only steps to show, such as creating a kind cluster.
func (p *page) showsImages() bool {
	return p.run.In(event.PhasePull) && (len(p.run.Pulls.Images) > 0 || len(p.shownSteps()) == 0)
}

// shownSteps are those of the check or of the pull during those phases, and all other steps afterwards.
func (p *page) shownSteps() []*model.Step {
	if p.run.Phase != nil && !model.Timed(p.run.Phase.Name) {
		return p.run.StepsWhere(func(s *model.Step) bool { return s.Phase == p.run.Phase.Name })
	}
	return timedSteps(&p.run)
}

func timedSteps(run *model.Run) []*model.Step {
	return run.StepsWhere(func(s *model.Step) bool { return model.Timed(s.Phase) })
}

// Package live draws a run as it happens, or as it was recorded.
package live

import (
	"context"
	"iter"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/tui/internal/model"
	"github.com/karmada-install/karmada-install/tui/internal/screen"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// Options say who is watching.
type Options struct {
	// Keys is set if someone can answer.
	Keys bool
	// Guided continues the wizard: it keeps its rail, and stays on the last screen.
	Guided bool
}

// page is the state of the view. Run and Replay differ only in their feed.
type page struct {
	Options
	ctx     context.Context
	attempt *attempt // nil in a replay
	player  *player  // nil in a real run

	run   model.Run
	now   time.Time
	ended bool

	images    imageList
	steps     stepList
	scroll    theme.Scroll
	inspector *inspector
	// afterEnd is what the user chose while the run was still winding down.
	afterEnd    choice
	interrupted bool
}

type choice int

const (
	stay choice = iota
	retry
	leave
)

// Run shows an operation until it has ended, and leaves its summary in the scrollback unless the user wants a retry.
func Run(ctx context.Context, start Start, options Options) (again bool, err error) {
	p := &page{Options: options, ctx: ctx, attempt: begin(ctx, start)}
	err = screen.Run(ctx, p, p.mode())
	p.attempt.cancel()
	if !p.ended {
		screen.Print(theme.Muted.Render("Stopping and cleaning up…"))
	}
	<-p.attempt.drained
	p.advance(time.Now())
	if p.afterEnd == retry && p.failed() && err == nil {
		return true, nil
	}
	screen.Print(summary(&p.run, screen.Size().Width))
	return false, err
}

// Replay plays a recording, which opens with a Run event.
func Replay(ctx context.Context, recording iter.Seq[event.Event], speed float64, options Options) error {
	p := replayPage(recording, speed, options)
	defer p.player.stop()
	if err := screen.Run(ctx, p, p.mode()); err != nil {
		return err
	}
	if p.ended {
		screen.Print(summary(&p.run, screen.Size().Width))
		screen.Print(theme.Muted.Render("That was a recording, made on " + p.run.Began.Format(time.DateOnly) + ". Nothing was changed."))
	} else if p.interrupted {
		return screen.ErrInterrupted
	}
	return nil
}

func replayPage(recording iter.Seq[event.Event], speed float64, options Options) *page {
	p := &page{Options: options, player: newPlayer(recording, speed)}
	p.advance(time.Time{})
	return p
}

func (p *page) mode() screen.Mode {
	if p.Keys {
		return screen.Full
	}
	return screen.Passive
}

func (p *page) feed() feed {
	if p.player != nil {
		return p.player
	}
	return p.attempt
}

func (p *page) Init() tea.Cmd { return func() tea.Msg { return screen.Tick(time.Now()) } }

func (p *page) Update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case screen.Tick:
		p.advance(time.Time(msg))
		if p.ended && !p.lingers() {
			return tea.Quit
		}
		return screen.NextTick()
	case screen.Interrupt:
		// The terminal goes back before the clean-up, during which a second signal ends the process at once.
		p.interrupted, p.afterEnd = true, leave
		return tea.Quit
	case inspected:
		msg.deliver()
	case tea.KeyMsg:
		return p.press(msg.String())
	}
	return nil
}

func (p *page) advance(wall time.Time) {
	var events []event.Event
	events, p.now, p.ended = p.feed().poll(wall)
	for _, e := range events {
		p.run.Apply(e)
	}
	if p.ended || p.run.Result != nil {
		p.now = p.run.Latest
	}
}

// lingers reports whether a run that has ended stays on screen until a key is pressed.
func (p *page) lingers() bool {
	switch result := p.run.Result; {
	case !p.Keys || p.afterEnd != stay:
		return false
	case p.player != nil || p.Guided:
		return true
	default:
		// A refusal has no progress to keep, and a success has nothing to decide.
		return result != nil && !result.OK && !p.run.Preparing()
	}
}

func (p *page) failed() bool { return p.run.Result != nil && !p.run.Result.OK }

func (p *page) succeeded() bool { return p.run.Result != nil && p.run.Result.OK }

// overdue lists the steps that are past their timeout and wait for the user's word.
func (p *page) overdue() []*model.Step {
	return p.run.StepsWhere(func(s *model.Step) bool { return s.Overdue != nil && s.Active() })
}

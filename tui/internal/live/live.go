// Package live draws a run as it happens, or as it was recorded.
package live

import (
	"context"
	"errors"
	"iter"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/tui/internal/model"
	"github.com/karmada-install/karmada-install/tui/internal/screen"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// Options configure a live view.
type Options struct {
	// Keys is set if the user can answer with the keyboard.
	Keys bool
	// Guided is set if the wizard started the run. The view keeps the wizard's stages, and stays on the last screen.
	Guided bool
	// Next, if set, names the recording that follows this one. Leaving it with q then gives ErrQuit.
	Next string
}

// page is the state of the view. Run and Replay differ only in the source of the events.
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
	// afterEnd is what the user chose while the run was still stopping.
	afterEnd    choice
	interrupted bool
	quit        bool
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
	err = screen.Run(ctx, p, screen.FullWindow(p.Keys))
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
	if err := screen.Run(ctx, p, screen.FullWindow(p.Keys)); err != nil {
		return err
	}
	if p.ended {
		screen.Print(summary(&p.run, screen.Size().Width))
		screen.Print(theme.Muted.Render("That was a recording, made on " + p.run.Began.Format(time.DateOnly) + ". Nothing was changed."))
	} else if p.interrupted {
		return screen.ErrInterrupted
	}
	if p.Next != "" && (p.quit || p.interrupted) {
		return ErrQuit
	}
	return nil
}

// ErrQuit ends a series of recordings early.
var ErrQuit = errors.New("the user has quit")

func replayPage(recording iter.Seq[event.Event], speed float64, options Options) *page {
	p := &page{Options: options, player: newPlayer(recording, speed)}
	p.advance(time.Time{})
	return p
}

func (p *page) Init() tea.Cmd { return func() tea.Msg { return screen.Tick(time.Now()) } }

func (p *page) Update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case screen.Tick:
		p.advance(time.Time(msg))
		if p.ended && !p.staysOpen() {
			return tea.Quit
		}
		return screen.NextTick()
	case screen.Interrupt:
		// The terminal is restored before the clean-up, during which a second signal ends the process at once.
		p.interrupted, p.afterEnd = true, leave
		return tea.Quit
	case inspected:
		msg.to.Set(msg.found, msg.err)
	case tea.KeyMsg:
		return p.press(msg.String())
	}
	return nil
}

func (p *page) advance(wall time.Time) {
	var events []event.Event
	if p.player != nil {
		events, p.now, p.ended = p.player.poll(wall)
	} else {
		p.now = wall
		events, p.ended = p.attempt.poll()
	}
	for _, e := range events {
		p.run.Apply(e)
	}
	if p.ended || p.run.Result != nil {
		p.now = p.run.Latest
	}
}

// staysOpen reports whether a run that has ended stays on screen until a key is pressed.
func (p *page) staysOpen() bool {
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

func (p *page) overdue() []*model.Step { return p.run.StepsWhere((*model.Step).IsOverdue) }

// Package wizard asks what to install and where, or shows an install and asks what to do with it. It changes nothing, and returns a Decision.
package wizard

import (
	"context"
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/karmada-install/karmada-install/tui/internal/screen"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// view is one screen of the wizard.
type view interface {
	update(tea.Msg) tea.Cmd
	frame() theme.Frame
	body(theme.Size) []string
}

// wizard is a stack of views: Esc closes the top view and returns to the previous one, which keeps its state.
type wizard struct {
	ctx      context.Context
	host     Host
	monitor  Monitor
	demo     bool
	now      time.Time
	views    []view
	autoplay *autoplay
	decision *Decision
}

// Run returns screen.ErrInterrupted if the user leaves without deciding.
func Run(ctx context.Context, host Host, start Start) (Decision, error) {
	probing, stop := context.WithCancel(ctx)
	defer stop()
	w := newWizard(probing, host, start)
	if err := screen.Run(ctx, w, screen.FullWindow(!start.Passive)); err != nil {
		return Decision{}, err
	}
	if w.decision == nil || ctx.Err() != nil {
		return Decision{}, screen.ErrInterrupted
	}
	return *w.decision, nil
}

func newWizard(ctx context.Context, host Host, start Start) *wizard {
	w := &wizard{ctx: ctx, host: host, monitor: start.Monitor, demo: start.Demo}
	if start.Demo {
		w.autoplay = &autoplay{}
	}
	w.views = []view{newClusters(w, start)}
	return w
}

func (w *wizard) Init() tea.Cmd { return tea.Batch(screen.NextTick(), w.views[0].update(opened{})) }

// opened is the first message that a view gets.
type opened struct{}

// answer is the result of background work. It is applied even if the user has moved to another view.
type answer func() tea.Cmd

func (w *wizard) Update(msg tea.Msg) tea.Cmd {
	if w.decision != nil {
		return nil
	}
	switch msg := msg.(type) {
	case screen.Interrupt:
		return tea.Quit
	case screen.Tick:
		w.now = time.Time(msg)
		if w.autoplay != nil && w.autoplay.due(w.top(), w.now) {
			return tea.Batch(screen.NextTick(), w.top().update(tea.KeyMsg{Type: tea.KeyEnter}))
		}
		return screen.NextTick()
	case answer:
		return msg()
	case tea.KeyMsg:
		w.autoplay = nil
	}
	return w.top().update(msg)
}

func (w *wizard) View(window theme.Size) string {
	frame := w.top().frame()
	if w.demo {
		frame.Badge = theme.Badge(theme.Warn, "RECORDING")
	}
	if w.autoplay != nil {
		frame.Badge += theme.Muted.Render(" press any key to take control")
	}
	return frame.Draw(window, w.top().body)
}

func (w *wizard) top() view { return w.views[len(w.views)-1] }

func (w *wizard) open(v view) tea.Cmd {
	w.views = append(w.views, v)
	return v.update(opened{})
}

func (w *wizard) back() tea.Cmd {
	w.views = w.views[:len(w.views)-1]
	return nil
}

func (w *wizard) decide(decision Decision) tea.Cmd {
	decision.FromHome = slices.ContainsFunc(w.views, func(v view) bool { _, isHome := v.(*home); return isHome })
	w.decision = &decision
	return tea.Quit
}

// Indexes into theme.WizardStages.
const (
	atCluster = iota
	atSetup
	atReview
)

var (
	keyNext  = theme.Key{Press: "enter", Does: "next"}
	keyCtrlC = theme.Key{Press: "ctrl+c", Does: "quit"}
)

// autoplay presses Enter for the viewer of a demo, once there has been time to read.
type autoplay struct{ since time.Time }

func (a *autoplay) due(on view, now time.Time) bool {
	pause := 1300 * time.Millisecond
	switch on.(type) {
	case *clusters:
		pause *= 2
	case *review:
		pause *= 4
	}
	if a.since.IsZero() {
		a.since = now
	}
	if now.Sub(a.since) < pause {
		return false
	}
	a.since = now
	return true
}

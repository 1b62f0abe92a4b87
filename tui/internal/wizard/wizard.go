// Package wizard asks what to install and where. It changes nothing: it ends in a Decision.
package wizard

import (
	"context"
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

// wizard is a stack of views: Esc takes the top one off, and finds the one below as it was left.
type wizard struct {
	ctx      context.Context
	host     Host
	demo     bool
	now      time.Time
	views    []view
	tour     *tour
	decision *Decision
}

// Run returns screen.ErrInterrupted if the user leaves without deciding.
func Run(ctx context.Context, host Host, start Start) (Decision, error) {
	probing, stop := context.WithCancel(ctx)
	defer stop()
	w, mode := newWizard(probing, host, start), screen.Full
	if start.Passive {
		mode = screen.Passive
	}
	if err := screen.Run(ctx, w, mode); err != nil {
		return Decision{}, err
	}
	if w.decision == nil || ctx.Err() != nil {
		return Decision{}, screen.ErrInterrupted
	}
	return *w.decision, nil
}

func newWizard(ctx context.Context, host Host, start Start) *wizard {
	w := &wizard{ctx: ctx, host: host, demo: start.Demo}
	if start.Demo {
		w.tour = &tour{}
	}
	w.views = []view{newClusters(w, start)}
	return w
}

func (w *wizard) Init() tea.Cmd { return tea.Batch(screen.NextTick(), w.views[0].update(opened{})) }

// opened is the first message that a view gets.
type opened struct{}

// answer is the outcome of slow work. It is delivered wherever the user has gone meanwhile.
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
		if w.tour != nil && w.tour.due(w.top(), w.now) {
			return tea.Batch(screen.NextTick(), w.top().update(tea.KeyMsg{Type: tea.KeyEnter}))
		}
		return screen.NextTick()
	case answer:
		return msg()
	case tea.KeyMsg:
		w.tour = nil
	}
	return w.top().update(msg)
}

func (w *wizard) View(window theme.Size) string {
	frame := w.top().frame()
	if w.demo {
		frame.Badge = theme.Badge(theme.Warn, "RECORDING")
	}
	if w.tour != nil {
		frame.Badge += theme.Muted.Render(" any key takes over")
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
	w.decision = &decision
	return tea.Quit
}

// The places on the rail.
const (
	atCluster = iota
	atSetup
	atReview
)

var (
	keyMove = theme.Key{Press: "↑↓", Does: "select"}
	keyNext = theme.Key{Press: "enter", Does: "next"}
	keyBack = theme.Key{Press: "esc", Does: "back"}
	keyQuit = theme.Key{Press: "ctrl+c", Does: "quit"}
)

// tour presses Enter for the viewer of a demo, once there has been time to read.
type tour struct{ since time.Time }

func (t *tour) due(on view, now time.Time) bool {
	pause := 1300 * time.Millisecond
	switch on.(type) {
	case *clusters:
		pause *= 2
	case *review:
		pause *= 4
	}
	if t.since.IsZero() {
		t.since = now
	}
	if now.Sub(t.since) < pause {
		return false
	}
	t.since = now
	return true
}

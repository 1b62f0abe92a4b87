package live

import (
	"context"
	"iter"
	"sync"
	"time"

	"github.com/karmada-install/karmada-install/internal/engine/event"
)

// Start begins an operation. Its events end with a Result, also when ctx is cancelled.
type Start func(ctx context.Context) (iter.Seq[event.Event], event.Controls)

// attempt collects an operation's events as they come, so that the operation never waits for a frame.
type attempt struct {
	controls event.Controls
	cancel   context.CancelFunc
	drained  chan struct{}

	mu      sync.Mutex
	pending []event.Event
	ended   bool
}

func begin(ctx context.Context, start Start) *attempt {
	ctx, cancel := context.WithCancel(ctx)
	events, controls := start(ctx)
	a := &attempt{controls: controls, cancel: cancel, drained: make(chan struct{})}
	go func() {
		defer close(a.drained)
		for e := range events {
			a.mu.Lock()
			a.pending = append(a.pending, e)
			a.mu.Unlock()
		}
		a.mu.Lock()
		a.ended = true
		a.mu.Unlock()
	}()
	return a
}

// poll returns the events since the last poll.
func (a *attempt) poll() (events []event.Event, ended bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	events, a.pending = a.pending, nil
	return events, a.ended
}

// The range of a replay's speed.
const (
	MinSpeed = 0.1
	MaxSpeed = 1000
)

// player returns a recording's events as its own clock passes them.
type player struct {
	read func() (event.Event, bool)
	stop func()
	// next is the first event that is not yet returned, if there is more.
	next event.Event
	more bool

	now              time.Time
	speed            float64
	paused, skipping bool
	polled           time.Time
}

func newPlayer(recording iter.Seq[event.Event], speed float64) *player {
	p := &player{speed: speed}
	p.read, p.stop = iter.Pull(recording)
	p.next, p.more = p.read()
	p.now = p.next.Time
	return p
}

// maxEventsPerFrame limits memory use and the delay of key presses when very many events are due at once.
const maxEventsPerFrame = 10_000

// poll returns the events that have become due, and the time within the recording.
func (p *player) poll(wall time.Time) (events []event.Event, now time.Time, ended bool) {
	if !p.paused && !p.polled.IsZero() {
		p.now = p.now.Add(time.Duration(float64(wall.Sub(p.polled)) * p.speed))
	}
	p.polled = wall
	for ; p.more && len(events) < maxEventsPerFrame; p.next, p.more = p.read() {
		if p.next.Time.After(p.now) {
			if !p.skipping {
				break
			}
			p.now = p.next.Time
		}
		if _, begins := p.next.Body.(event.Phase); begins {
			p.skipping = false
		}
		events = append(events, p.next)
	}
	return events, p.now, !p.more
}

func (p *player) press(key string) {
	switch key {
	case " ":
		p.paused = !p.paused
	case "+", "=":
		p.speed = min(p.speed*2, MaxSpeed)
	case "-":
		p.speed = max(p.speed/2, MinSpeed)
	case "s":
		p.skipping = true
	}
}

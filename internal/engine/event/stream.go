package event

import (
	"iter"
	"sync"
	"time"
)

// Stream stamps events and queues them for one reader, so that a slow view never slows a step.
type Stream struct {
	mu      sync.Mutex
	arrived sync.Cond
	queue   []Event
	// pulls finds a queued progress update, which a newer one replaces, so a slow reader catches up.
	pulls  map[pullKey]int
	closed bool
}

type pullKey struct{ node, image string }

// NewStream returns an open stream.
func NewStream() *Stream {
	s := &Stream{pulls: map[pullKey]int{}}
	s.arrived.L = &s.mu
	return s
}

// Emit is the stream's Sink. A Result closes the stream, and anything later is dropped.
func (s *Stream) Emit(body Body) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	_, s.closed = body.(Result)
	if pull, ok := body.(Pull); ok {
		key := pullKey{pull.Node, pull.Image}
		if i, queued := s.pulls[key]; queued && s.queue[i].Body.(Pull).State == pull.State {
			s.queue[i].Body = nil
		}
		s.pulls[key] = len(s.queue)
	}
	s.queue = append(s.queue, Event{Time: time.Now().UTC(), Body: body})
	s.arrived.Signal()
}

// All yields the events in order, up to and including the Result.
func (s *Stream) All() iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for batch := s.take(); len(batch) > 0; batch = s.take() {
			for _, e := range batch {
				if e.Body != nil && !yield(e) {
					return
				}
			}
		}
	}
}

func (s *Stream) take() []Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queue) == 0 && !s.closed {
		s.arrived.Wait()
	}
	batch := s.queue
	s.queue = nil
	clear(s.pulls)
	return batch
}

package cri

import (
	"context"
	"slices"
	"sync"

	"github.com/karmada-install/karmada-install/imagepull/internal/transfer"
)

// queue says which of a node's images may download. They go in the order of joining, and the last waits until
// only one other is left. So only the last still has to be unpacked once the link is idle.
type queue struct {
	mu      sync.Mutex
	entries []*queueEntry
}

// queueEntry is one image's position.
type queueEntry struct {
	queue *queue
	turn  bool
	// changed is signalled when the turn comes or goes.
	changed chan struct{}
}

func (q *queue) join() *queueEntry {
	e := &queueEntry{queue: q, changed: make(chan struct{}, 1)}
	q.change(func() { q.entries = append(q.entries, e) })
	return e
}

func (q *queue) change(update func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	update()
	turns := min(transfer.ImagesAtOnce, max(len(q.entries)-1, 2))
	for rank, e := range q.entries {
		if turn := rank < turns; turn != e.turn {
			e.turn = turn
			select {
			case e.changed <- struct{}{}:
			default:
			}
		}
	}
}

// leave frees the link for another image. One that has left never waits again.
func (e *queueEntry) leave() {
	e.queue.change(func() {
		e.queue.entries, e.turn = slices.DeleteFunc(e.queue.entries, func(other *queueEntry) bool { return other == e }), true
	})
}

func (e *queueEntry) hasTurn() bool {
	e.queue.mu.Lock()
	defer e.queue.mu.Unlock()
	return e.turn
}

func (e *queueEntry) awaitTurn(ctx context.Context) error {
	for !e.hasTurn() {
		select {
		case <-e.changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

package fleet

import (
	"context"
	"sync"
)

// A milestone is a point inside one step that other steps can wait for.
type milestone struct {
	reached chan struct{}
	reach   func()
}

func newMilestone() milestone {
	reached := make(chan struct{})
	return milestone{reached, sync.OnceFunc(func() { close(reached) })}
}

func (m milestone) await(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case <-m.reached:
	}
	return ctx.Err()
}

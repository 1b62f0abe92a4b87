package kindfleet

import (
	"context"
	"sync"
)

// A signal is a point inside one step that other steps can wait for.
type signal struct {
	reached chan struct{}
	reach   func()
}

func newSignal() signal {
	reached := make(chan struct{})
	return signal{reached, sync.OnceFunc(func() { close(reached) })}
}

func (s signal) await(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case <-s.reached:
	}
	return ctx.Err()
}

package engine

import (
	"context"
	"sync"
)

// InBackground runs work while a step does its own. stop cancels the work, and waits for it to end.
func InBackground(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var working sync.WaitGroup
	working.Go(func() { work(ctx) })
	return func() {
		cancel()
		working.Wait()
	}
}

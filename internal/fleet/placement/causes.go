package placement

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/report"
)

// traceInterval is also how long a step waits before it looks for a cause.
const traceInterval = 3 * time.Second

// causes traces the objects that a step waits for, one at a time, until it finds one in trouble.
type causes struct {
	trace func(context.Context, *item) (*report.Trace, error)

	mu      sync.Mutex
	late    []*item
	about   *item
	verdict report.Verdict
}

func (c *causes) search(ctx context.Context) {
	for n := 0; ; n++ {
		select {
		case <-time.After(traceInterval):
		case <-ctx.Done():
			return
		}
		c.mu.Lock()
		next := c.about
		if !slices.Contains(c.late, next) || !c.verdict.State.NeedsAttention() && c.verdict.Reason != report.Pulling {
			if next = nil; len(c.late) > 0 {
				next = c.late[n%len(c.late)]
			}
		}
		c.mu.Unlock()
		if next == nil {
			continue
		}
		if trace, err := c.trace(ctx, next); err == nil {
			c.mu.Lock()
			c.about, c.verdict = next, trace.Verdict
			c.mu.Unlock()
		}
	}
}

// explain takes the objects that are late now, and adds to the status what is known of them.
func (c *causes) explain(late []*item, status *engine.Status) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.late = late
	if !slices.Contains(late, c.about) || c.verdict.Cause == "" {
		return
	}
	status.Problem = fmt.Sprintf("%s: %s", c.about.Ref, c.verdict.Cause)
	status.Abnormal, status.Paused = c.verdict.State.NeedsAttention(), c.verdict.Reason == report.Pulling
	status.Hint = cmp.Or(c.verdict.Fix, status.Hint)
	if status.Paused {
		status.Detail = status.Problem
	}
}

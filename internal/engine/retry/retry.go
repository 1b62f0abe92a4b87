// Package retry holds the one loop that repeats an attempt.
package retry

import (
	"cmp"
	"context"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Do calls try until that no longer asks to be called again, or until ctx ends. Attempts count from 1.
// The pause between them doubles from first to longest. The error is that of the last attempt, or else that of ctx.
func Do(ctx context.Context, first, longest time.Duration, try func(attempt int) (again bool, err error)) error {
	var last error
	attempt := 0
	pauses := wait.Backoff{Duration: first, Cap: longest, Factor: 2, Jitter: 0.1, Steps: math.MaxInt32}
	stopped := pauses.DelayFunc().Until(ctx, true, true, func(context.Context) (done bool, _ error) {
		attempt++
		again, err := try(attempt)
		last = err
		return !again, nil
	})
	return cmp.Or(last, stopped)
}

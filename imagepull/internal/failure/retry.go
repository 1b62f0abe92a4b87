// Package failure retries the pulls that can still succeed, and explains those that cannot.
package failure

import (
	"context"
	"errors"
	"time"

	"github.com/karmada-install/karmada-install/internal/engine/retry"
	"github.com/karmada-install/karmada-install/internal/kube/pullerror"
)

const firstPause, longestPause = 500 * time.Millisecond, 30 * time.Second

// ErrSilent ends a download that has received nothing for too long.
var ErrSilent = pullerror.Mark(pullerror.Dropped, errors.New("the registry stopped sending"))

// Retry repeats a pull. A registry that has answered is retried without limit.
// One that never has may be a typing mistake, so it gets only a few attempts.
type Retry struct {
	// Show is called before each pause.
	Show func(detail string)
	// LeftToCaller, if set, selects the errors that Do returns at once.
	LeftToCaller func(pullerror.Class) bool
	// Answered is set once the registry has sent any part of the image.
	Answered bool

	progressed, dropped bool
}

// Progressed restarts the back-off. An attempt calls it if it received new bytes.
func (r *Retry) Progressed() { r.Answered, r.progressed = true, true }

// Do calls attempt until it succeeds, or until another attempt is of no use.
func (r *Retry) Do(ctx context.Context, attempt func() error) error {
	err := attempt()
	// Each round is one back-off, which begins with the failure that ended the round before.
	for again := true; again && err != nil; {
		r.progressed = false
		_ = retry.Do(ctx, firstPause, longestPause, func(failures int) (bool, error) {
			if failures > 1 {
				if err = attempt(); err == nil || r.progressed {
					return false, nil
				}
			}
			again = ctx.Err() == nil && r.shouldRetry(pullerror.Of(err), failures)
			if again {
				r.Show(retryDetail(err))
			}
			return again, nil
		})
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return err
}

func (r *Retry) shouldRetry(class pullerror.Class, failures int) bool {
	const few, several = 3, 8
	switch {
	case class.Permanent() || r.LeftToCaller != nil && r.LeftToCaller(class):
		return false
	case class == pullerror.Busy || class == pullerror.RateLimited:
		r.Answered = true
		return true
	case class == pullerror.Dropped || class == pullerror.Unreachable:
		r.dropped = r.dropped || class == pullerror.Dropped
		return r.Answered || failures < few || r.dropped && failures < several
	default:
		return failures < few
	}
}

func retryDetail(err error) string {
	detail := "retrying after: " + pullerror.Message(err)
	if pullerror.Of(err) == pullerror.RateLimited { // the advice comes first, because a row shows only the start
		return "rate limit: run `docker login`, or use --image-pull-secrets or --private-image-registry; " + detail
	}
	return detail
}

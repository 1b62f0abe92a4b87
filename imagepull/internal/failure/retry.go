package failure

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const firstPause, longestPause = 500 * time.Millisecond, 30 * time.Second

// Retry decides whether a failed attempt is worth another, and waits for it.
//
// A registry that has answered is retried for as long as it takes. One that never has may be
// a typing mistake, so it gets a few tries only.
type Retry struct {
	// Answered is set once the registry has sent anything of the image.
	Answered bool

	failures int
	dropped  bool
}

// Progressed starts the back-off afresh, after an attempt that got somewhere.
func (r *Retry) Progressed() { r.Answered, r.failures = true, 0 }

// Wait returns nil when it is time to try again, and else the error to give up with. show is told of the wait.
func (r *Retry) Wait(ctx context.Context, err error, show func(detail string)) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	r.failures++
	if !r.worthwhile(Of(err)) {
		return err
	}
	detail := "retrying after: " + Words(err)
	if Of(err) == RateLimited { // first, since a row shows only the start
		detail = "rate limit: run `docker login`, or use --image-pull-secrets or --private-image-registry; " + detail
	}
	show(detail)
	pause := min(firstPause<<min(r.failures-1, 10), longestPause)
	select {
	case <-time.After(wait.Jitter(pause, 0.2)):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (r *Retry) worthwhile(class Class) bool {
	const few, several = 3, 8
	switch class {
	case Busy, RateLimited:
		r.Answered = true
		return true
	case Dropped, Unreachable:
		r.dropped = r.dropped || class == Dropped
		return r.Answered || r.failures < few || r.dropped && r.failures < several
	case NoAccess, Unknown:
		return r.failures < few
	default:
		return false
	}
}

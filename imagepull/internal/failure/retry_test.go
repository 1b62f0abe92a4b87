package failure

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/karmada-install/karmada-install/internal/kube/pullerror"
)

func TestRetry(t *testing.T) {
	const forever = 100
	for _, c := range []struct {
		class    pullerror.Class
		answered bool
		tries    int
	}{
		{pullerror.Busy, false, forever}, {pullerror.RateLimited, false, forever}, {pullerror.Dropped, true, forever}, {pullerror.Unreachable, true, forever},
		{pullerror.Dropped, false, 8}, {pullerror.Unreachable, false, 3}, {pullerror.Unknown, true, 3}, {pullerror.NoAccess, true, 3},
		{pullerror.Missing, true, 1}, {pullerror.Refused, true, 1}, {pullerror.Certificate, true, 1}, {pullerror.Platform, true, 1}, {pullerror.DiskFull, true, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			retry, tries := Retry{Answered: c.answered, Show: func(string) {}}, 0
			_ = retry.Do(t.Context(), func() error {
				if tries++; tries == forever {
					return nil
				}
				return pullerror.Mark(c.class, errors.New("no"))
			})
			if tries != c.tries {
				t.Errorf("%+v: %d tries", c, tries)
			}
		})
	}
}

func TestProgressRestartsTheBackOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		retry, last := Retry{Show: func(string) {}}, time.Now()
		var pauses []time.Duration
		_ = retry.Do(t.Context(), func() error {
			pauses, last = append(pauses, time.Since(last).Truncate(firstPause)/firstPause), time.Now()
			if len(pauses) == 3 {
				retry.Progressed()
			}
			return errors.New("no")
		})
		if want := []time.Duration{0, 1, 2, 1, 2}; !slices.Equal(pauses, want) {
			t.Errorf("the pauses were %d times the first, want %d", pauses, want)
		}
	})
}

func TestRetryEndsWithTheCauseOfItsContext(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("the node was deleted")
	retry := Retry{Show: func(string) { cancel(cause) }}
	if err := retry.Do(ctx, func() error { return ErrSilent }); !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}

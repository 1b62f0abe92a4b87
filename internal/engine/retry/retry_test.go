package retry

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestPausesDoubleUpToTheLongest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		want, last := []int{0, 1, 2, 4, 5, 5, 5}, time.Now()
		err := Do(t.Context(), time.Second, 5*time.Second, func(attempt int) (bool, error) {
			if pause, least := time.Since(last), time.Duration(want[attempt-1])*time.Second; pause < least || pause > least*11/10 {
				t.Errorf("attempt %d came after %s, want %s", attempt, pause, least)
			}
			last = time.Now()
			return attempt < len(want), nil
		})
		if err != nil {
			t.Error(err)
		}
	})
}

func TestTheEndOfTheContextKeepsTheLastError(t *testing.T) {
	refused := errors.New("refused")
	for attemptError, want := range map[error]error{refused: refused, nil: context.DeadlineExceeded} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			if err := Do(ctx, time.Second, time.Second, func(int) (bool, error) { return true, attemptError }); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		})
	}
}

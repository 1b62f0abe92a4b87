package run

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/karmada-install/karmada-install/internal/fault"
)

// troubles lists the requests of a step, or of a whole run, that are being retried.
type troubles struct {
	// onChange is told when the first begins and the last ends. Calls never overlap.
	onChange func(text string)

	mu    sync.Mutex
	texts []string
}

type troublesKey struct{}

func withTroubles(ctx context.Context, onChange func(text string)) context.Context {
	return context.WithValue(ctx, troublesKey{}, &troubles{onChange: onChange})
}

// Trouble shows that a request is being retried, until over is called. It shows on the step that
// owns ctx; a request of no step's, such as a watch that they all share, shows on every step.
func Trouble(ctx context.Context, text string) (over func()) {
	t, ok := ctx.Value(troublesKey{}).(*troubles)
	if !ok {
		return func() {}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.texts = append(t.texts, text); len(t.texts) == 1 {
		t.onChange(text)
	}
	return sync.OnceFunc(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		i := slices.Index(t.texts, text)
		if t.texts = slices.Delete(t.texts, i, i+1); len(t.texts) == 0 {
			t.onChange("")
		}
	})
}

// plainWords replaces Go's words for a request that ran out of time, which read as if our own clock were the cause.
func plainWords(text string) string {
	return strings.ReplaceAll(text, context.DeadlineExceeded.Error(), "no answer in time")
}

func describe(err error) *fault.Fault {
	failure := fault.From(err)
	failure.Cause = plainWords(failure.Cause)
	return failure
}

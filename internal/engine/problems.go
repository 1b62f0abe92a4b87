package engine

import (
	"context"
	"slices"
	"sync"
)

// problems lists the requests of a step, or of a whole run, that are being retried.
type problems struct {
	// onChange is told when the first begins and the last ends. Calls never overlap.
	onChange func(text string)

	mu    sync.Mutex
	texts []string
}

type problemsKey struct{}

func withProblems(ctx context.Context, onChange func(text string)) context.Context {
	return context.WithValue(ctx, problemsKey{}, &problems{onChange: onChange})
}

// ShowProblem shows that a request is being retried, until over is called. It shows on the step that
// owns ctx; a request of no step's, such as a watch that they all share, shows on every step.
func ShowProblem(ctx context.Context, text string) (over func()) {
	t, ok := ctx.Value(problemsKey{}).(*problems)
	if !ok {
		return func() {}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.texts = append(t.texts, text)
	if len(t.texts) == 1 {
		t.onChange(text)
	}
	return sync.OnceFunc(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		i := slices.Index(t.texts, text)
		t.texts = slices.Delete(t.texts, i, i+1)
		if len(t.texts) == 0 {
			t.onChange("")
		}
	})
}

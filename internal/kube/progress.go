package kube

import (
	"context"
	"sync/atomic"

	"github.com/karmada-install/karmada-install/internal/engine"
)

// ParallelWithCount is Parallel with the count shown on the step.
func ParallelWithCount[T any](ctx context.Context, progress *engine.Progress, values []T, work func(context.Context, T) error) error {
	var done atomic.Int32
	progress.Report(engine.Status{Desired: len(values)})
	err := Parallel(ctx, values, func(ctx context.Context, value T) error {
		if err := work(ctx, value); err != nil {
			return err
		}
		progress.Report(engine.Status{Ready: int(done.Add(1)), Desired: len(values)})
		return nil
	})
	progress.Report(engine.Status{Ready: int(done.Load()), Desired: len(values)})
	return err
}

package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/karmada-install/karmada-install/internal/engine/event"
)

// Then returns an operation that runs the phases of op and then those of next, under the command and target of op.
// Their plans are joined. Both finish, in that order, so next may add to the result.
func (op Operation) Then(next Operation) Operation {
	first := op
	op.Phases = slices.Concat(first.Phases, next.Phases)
	if next.Plan != nil {
		op.Plan = func(ctx context.Context) (Plan, error) {
			plan, err := first.Plan(ctx)
			if err != nil {
				return plan, err
			}
			more, err := next.Plan(ctx)
			return plan.Join(more), err
		}
	}
	op.Finish = func(ctx context.Context, emit event.Sink, result *event.Result) {
		first.finish(ctx, emit, result)
		next.finish(ctx, emit, result)
	}
	return op
}

// DryRun returns the operation that only reports the plan of op.
func (op Operation) DryRun() Operation {
	var plan Plan
	check := func(ctx context.Context, emit event.Sink) (err error) {
		plan, err = op.Plan(ctx)
		plan.Emit(emit)
		return err
	}
	finish := func(_ context.Context, _ event.Sink, result *event.Result) {
		result.Changes = plan.Changes()
		maps.Copy(result.Outputs, plan.Outputs)
		if result.OK {
			result.Summary = plan.Summary + " Nothing was changed."
		}
	}
	return Operation{Command: op.Command, Target: op.Target, Phases: []Phase{{Name: event.PhaseCheck, Do: check}}, Finish: finish}
}

// Deferred is the operation that list describes for what open returns, such as a cluster that must first be read or created.
// Until it starts, the list for outline is announced: it must have the same phases, and no steps in the first.
// An error of open is the error of the first phase, and of Plan.
func Deferred[T any](outline T, open func(context.Context) (T, error), list func(T) Operation) Operation {
	return deferred(list(outline), func(ctx context.Context) (Operation, error) {
		opened, err := open(ctx)
		if err != nil {
			return Operation{}, err
		}
		return list(opened), nil
	})
}

func deferred(outline Operation, build func(context.Context) (Operation, error)) Operation {
	var built Operation
	op := Operation{Command: outline.Command, Target: outline.Target}
	op.Plan = func(ctx context.Context) (Plan, error) {
		planned, err := build(ctx)
		if err != nil {
			return Plan{}, err
		}
		return planned.Plan(ctx)
	}
	for i, phase := range outline.Phases {
		phase.Do = func(ctx context.Context, emit event.Sink) (err error) {
			if i == 0 {
				built, err = build(ctx)
			}
			if err != nil || built.Phases[i].Do == nil {
				return err
			}
			return built.Phases[i].Do(ctx, emit)
		}
		if i > 0 {
			phase.Replan = func() []Step { return built.Phases[i].currentSteps() }
		}
		op.Phases = append(op.Phases, phase)
	}
	op.Finish = func(ctx context.Context, emit event.Sink, result *event.Result) { built.finish(ctx, emit, result) }
	return op
}

// Failing returns an operation that is announced as op, and fails with err before it does anything.
func (op Operation) Failing(err error) Operation {
	return deferred(op, func(context.Context) (Operation, error) { return Operation{}, err })
}

// Skipping returns an operation under the command and target of op that does nothing, and succeeds with a summary.
func (op Operation) Skipping(summary string) Operation {
	return Operation{
		Command: op.Command, Target: op.Target,
		Plan:   func(context.Context) (Plan, error) { return Plan{Summary: summary, NothingToDo: true}, nil },
		Finish: func(_ context.Context, _ event.Sink, result *event.Result) { result.Summary = summary },
	}
}

func (op Operation) finish(ctx context.Context, emit event.Sink, result *event.Result) {
	if op.Finish != nil {
		op.Finish(ctx, emit, result)
	}
}

func (p Phase) currentSteps() []Step {
	if p.Replan != nil {
		return p.Replan()
	}
	return p.Steps
}

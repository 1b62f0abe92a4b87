package cli

import (
	"context"
	"fmt"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/printable"
)

// run runs an operation. With --dry-run it only shows the plan, so that no command can forget that flag.
func (a *app) run(ctx context.Context, op engine.Operation) error {
	if !a.dryRun {
		return a.execute(ctx, op)
	}
	plan, err := op.Plan(ctx)
	switch {
	case plan.Document != "":
		fmt.Fprint(a.stderr, printable.Text(plan.String()))
		fmt.Fprint(a.stdout, plan.Document)
	case a.progress == progressJSON || a.record != "":
		op.Plan = func(context.Context) (engine.Plan, error) { return plan, err }
		return a.execute(ctx, op.DryRun())
	default:
		fmt.Fprint(a.stdout, printable.Text(plan.String()))
	}
	return err
}

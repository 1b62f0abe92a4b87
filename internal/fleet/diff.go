package fleet

import (
	"context"
	"fmt"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/reconcile"
	"github.com/karmada-install/karmada-install/internal/engine"
)

// Diff is what an operation would change in the control plane, and for the members of the config file. It only reads.
func Diff(ctx context.Context, request controlplane.Request, decide controlplane.Decide) (engine.Plan, error) {
	plan, in, err := reconcile.Diff(ctx, request, decide)
	if err == nil {
		plan, err = new(ListedMembers).diff(ctx, in, plan)
	}
	if plan.NothingToDo {
		plan.Summary = fmt.Sprintf("Nothing would change in Karmada %s on %s.", request.Config.KarmadaVersion, request.Target())
	}
	return plan, err
}

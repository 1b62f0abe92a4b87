package fleet

import (
	"context"
	"fmt"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/engine"
)

// Diff is what an install, or an upgrade, would change in the control plane and for the members of the config file. It only reads.
func Diff(ctx context.Context, request controlplane.Request, upgrade bool) (engine.Plan, error) {
	files, err := controlplane.ReadLocalFiles(ctx, &request.Config)
	if err != nil {
		return engine.Plan{}, err
	}
	r, err := controlplane.OpenReconciler(ctx, "diff", request, files)
	if err != nil {
		return engine.Plan{}, err
	}
	diff := controlplane.Install{Reconciler: r}.Diff
	if upgrade {
		diff = controlplane.Upgrade{Reconciler: r}.Diff
	}
	plan, err := diff(ctx)
	if err == nil {
		plan, err = (&ListedMembers{Reconciler: r}).Diff(ctx, plan)
	}
	if plan.NothingToDo {
		plan.Summary = fmt.Sprintf("Nothing would change in Karmada %s on %s.", r.Config.KarmadaVersion, r.Target())
	}
	return plan, err
}

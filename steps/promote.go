package steps

import (
	"context"
	"fmt"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/internal/fleet/migrate"
)

// Promote has Karmada take over a member's live object, all or nothing. A dry run stops after the plan.
// The plan is made again even if the user has just seen it, since the member may have changed while they read.
func Promote(target member.Target, request migrate.Request, dryRun, showPlan bool) engine.Operation {
	p := migrate.NewPromotion(target, request)
	check := engine.Phase{Name: event.PhaseCheck, Do: p.Begin}
	if !showPlan {
		check.Do = func(ctx context.Context, _ event.Sink) error { return p.Begin(ctx, func(event.Body) {}) }
	}
	what := fmt.Sprintf("%s %s from %s", request.Kind, request.Name, request.Member)
	op := engine.Operation{Command: "promote", Target: what, Plan: p.Preview, Phases: []engine.Phase{check}, Finish: p.Finish}
	if dryRun {
		op.Finish = p.FinishDryRun
		return op
	}
	op.Phases = append(op.Phases, engine.Phase{Name: "promote", Steps: eachWithin(target, []engine.Step{
		{ID: "foundations", Title: "Stage namespaces and CRDs", Do: p.Stage(migrate.Prerequisite)},
		{ID: "dependencies", Title: "Stage the dependencies", Needs: []string{"foundations"}, Do: p.Stage(migrate.Dependency)},
		{ID: "workload", Title: "Stage the workload", Needs: []string{"dependencies"}, Do: p.Stage(migrate.Workload)},
		{ID: "policies", Title: "Create the policies", Needs: []string{"workload"}, Do: p.CreatePolicies},
		{ID: "rehearse", Title: "Dry run on the member", Needs: []string{"policies"}, Do: p.DryRun},
		{ID: "commit", Title: "Commit the promotion", Needs: []string{"rehearse"}, Do: p.Commit},
		{ID: "applied", Title: "Every Work is applied", Needs: []string{"commit"}, Do: p.AwaitApplied},
	})})
	return op
}

package steps

import (
	"fmt"
	"strings"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/promote"
)

// Promote has Karmada take over live objects, all or nothing.
func Promote(target karmada.Target, request promote.Request) engine.Operation {
	p := promote.New(target, request)
	return engine.Operation{
		Command: "promote", Target: fmt.Sprintf("%s from %s", request.Selection, strings.Join(request.Members, ",")), Plan: p.Preview, Finish: p.Finish,
		Phases: []engine.Phase{
			{Name: event.PhaseCheck, Do: p.Begin},
			{Name: "promote", Steps: timedByProgress(target, []engine.Step{
				{ID: "foundations", Title: "Stage namespaces and CRDs", Do: p.Stage(graph.Prerequisite)},
				{ID: "overrides", Title: "Create the overrides", Needs: []string{"foundations"}, Do: p.CreateOverrides},
				{ID: "dependencies", Title: "Stage the dependencies", Needs: []string{"foundations", "overrides"}, Do: p.Stage(graph.Dependency)},
				{ID: "workload", Title: "Stage the workloads", Needs: []string{"dependencies"}, Do: p.Stage(graph.Workload)},
				{ID: "policies", Title: "Create the policies", Needs: []string{"workload"}, Do: p.CreatePolicies},
				{ID: "rehearse", Title: "Dry run on the members", Needs: []string{"policies"}, Do: p.DryRun},
				{ID: "commit", Title: "Commit the promotion", Needs: []string{"rehearse"}, Do: p.Commit},
				{ID: "applied", Title: "Every Work is applied", Needs: []string{"commit"}, Do: p.AwaitApplied},
			})},
		},
	}
}

// timedByProgress lets steps over any number of objects run for as long as they get further.
func timedByProgress(target karmada.Target, list []engine.Step) []engine.Step {
	for i := range list {
		list[i].TimeoutFromProgress = true
	}
	return eachWithin(target, list)
}

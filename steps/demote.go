package steps

import (
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet/demote"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
)

// Demote hands objects back to their members. It deletes nothing there, and a rerun continues from any step.
func Demote(target karmada.Target, selection graph.Selection) engine.Operation {
	d := demote.New(target, selection)
	return engine.Operation{
		Command: "demote", Target: selection.String(), Plan: d.Preview, Finish: d.Finish,
		Phases: []engine.Phase{
			{Name: event.PhaseCheck, Do: d.Begin},
			{Name: "demote", Steps: timedByProgress(target, []engine.Step{
				{ID: "hold", Title: "Hide the templates from policies", Do: d.Hide},
				{ID: "preserve", Title: "Every Work preserves its object", Needs: []string{"hold"}, Do: d.Preserve},
				{ID: "narrow", Title: "Narrow the placements", Needs: []string{"preserve"}, Do: d.NarrowPolicies},
				{ID: "works", Title: "Remove the Works", Needs: []string{"narrow"}, Do: d.RemoveWorks},
				{ID: "clean", Title: "Remove Karmada's labels", Needs: []string{"works"}, Do: d.CleanMembers},
				{ID: "policies", Title: "Remove the policies", Needs: []string{"clean"}, Do: d.RemovePolicies},
				{ID: "templates", Title: "Remove the templates", Needs: []string{"policies"}, Do: d.RemoveTemplates},
			})},
		},
	}
}

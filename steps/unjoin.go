package steps

import (
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
)

// Unjoin removes a member from Karmada. Unless the request says so, it deletes nothing there but Karmada's own access.
func Unjoin(target karmada.Target, request member.UnjoinRequest) engine.Operation {
	u := member.NewUnjoin(target, request)
	return engine.Operation{
		Command: "unjoin", Target: request.Name, Plan: u.Plan, Finish: u.Finish,
		Phases: []engine.Phase{
			{Name: event.PhaseCheck, Do: u.Begin},
			{Name: "unjoin", Steps: eachWithin(target, []engine.Step{
				{ID: "estimator", Title: "Stop the estimator", Do: u.StopEstimator},
				{ID: "revoke", Title: "Revoke Karmada's access", Do: u.Revoke},
				{ID: "release", Title: "Release the member's objects", Needs: []string{"revoke"}, Do: u.Release},
				{ID: "clean", Title: "Remove agent and accounts", Needs: []string{"release", "estimator"}, Do: u.CleanMember},
				{ID: "deregister", Title: "Unregister the cluster", Needs: []string{"clean"}, Do: u.Deregister},
			})},
		},
	}
}

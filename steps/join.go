package steps

import (
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
)

const phaseJoin = "join"

// Join makes a cluster a member, and ends when Karmada finds it Ready.
func Join(target karmada.Target, request member.JoinRequest) engine.Operation {
	j := member.NewJoin(target, request)
	op := engine.Operation{Command: "join", Target: request.Name, Plan: j.Plan, Finish: j.Finish}
	// The check may find an estimator from an earlier join, so the list is made again after it.
	list := func() []engine.Step { return eachWithin(target, joinList(j)) }
	op.Phases = []engine.Phase{{Name: event.PhaseCheck, Do: j.Begin}}
	if request.Mode == member.Pull || request.Estimator {
		op.Phases = append(op.Phases, engine.Phase{Name: event.PhasePull, Do: j.PullImages})
	}
	op.Phases = append(op.Phases, engine.Phase{Name: phaseJoin, Steps: list(), Replan: list})
	return op
}

func joinList(j *member.Join) []engine.Step {
	list := []engine.Step{
		{ID: "access", Title: "Grant access on the member", Do: j.GrantAccess},
		{ID: "register", Title: "Register the cluster", Needs: []string{"access"}, Do: j.Register},
		{ID: "ready", Title: "Cluster is Ready", Needs: []string{"register"}, Do: j.AwaitReady},
	}
	if j.Mode == member.Pull {
		list = []engine.Step{
			{ID: "authorize", Title: "Authorize the agent", Do: j.AuthorizeAgent},
			{ID: "agent", Title: "Start the agent", Needs: []string{"authorize"}, Do: j.StartAgent, Inspect: j.InspectAgent},
			{ID: "ready", Title: "Cluster is Ready", Needs: []string{"agent"}, Do: j.AwaitReady, Inspect: j.InspectAgent},
		}
	}
	if j.Estimator {
		list = append(list, engine.Step{ID: "estimator", Title: "Start the estimator", Needs: []string{"ready"}, Do: j.StartEstimator, Inspect: j.InspectEstimator})
	}
	return list
}

// eachWithin gives every step the target's timeout.
func eachWithin(target karmada.Target, list []engine.Step) []engine.Step {
	for i := range list {
		list[i].Timeout = target.Timeout
	}
	return list
}

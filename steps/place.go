package steps

import (
	"fmt"
	"strings"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/placement"
)

// Place makes some members those of an application. Each new copy is ready before an old one stops.
func Place(target karmada.Target, request placement.Request) engine.Operation {
	m := placement.New(target, request.Plan)
	return move("place", fmt.Sprintf("%s on %s", request.Selection, strings.Join(request.Members, ",")), target, m,
		sendStep(m), retainStep(m), assignStep(m), startStep(m), stopStep(m))
}

// Drain closes a member to new work, and moves what can move in the same way.
func Drain(target karmada.Target, request placement.Drain) engine.Operation {
	m := placement.New(target, request.Plan)
	return move("drain", request.Member, target, m,
		engine.Step{ID: "close", Title: "Close the member", Do: m.SetTaint},
		sendStep(m), retainStep(m), assignStep(m), startStep(m), stopStep(m),
		engine.Step{ID: "empty", Title: "All that can move has moved", Do: m.CheckEmpty})
}

// Uncordon opens a member again. The old copies are retained first, since the scheduler acts on that at once.
func Uncordon(target karmada.Target, request placement.Uncordon) engine.Operation {
	m := placement.New(target, request.Plan)
	return move("uncordon", request.Member, target, m,
		sendStep(m), retainStep(m),
		engine.Step{ID: "open", Title: "Open the member", Do: m.SetTaint},
		assignStep(m), startStep(m), stopStep(m))
}

func sendStep(m *placement.Move) engine.Step {
	return engine.Step{ID: "send", Title: "Send what the workloads need", Do: m.SendNeeds}
}

func retainStep(m *placement.Move) engine.Step {
	return engine.Step{ID: "retain", Title: "Retain the old copies", Do: m.Retain}
}

func assignStep(m *placement.Move) engine.Step {
	return engine.Step{ID: "assign", Title: "Change the placement", Do: m.Assign}
}

func startStep(m *placement.Move) engine.Step {
	return engine.Step{ID: "start", Title: "The new copies are ready", Do: m.Start}
}

func stopStep(m *placement.Move) engine.Step {
	return engine.Step{ID: "stop", Title: "Stop the old copies", Do: m.Stop}
}

// move runs its steps one after another.
func move(command, subject string, target karmada.Target, m *placement.Move, list ...engine.Step) engine.Operation {
	for i := 1; i < len(list); i++ {
		list[i].Needs = []string{list[i-1].ID}
	}
	return engine.Operation{
		Command: command, Target: subject, Plan: m.Preview, Finish: m.Finish,
		Phases: []engine.Phase{{Name: event.PhaseCheck, Do: m.Begin}, {Name: command, Steps: timedByProgress(target, list)}},
	}
}

package steps

import (
	"context"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet"
)

// withMembers adds the check of the config file's members to an operation, and a phase in which they and any others join.
func withMembers(op engine.Operation, r *controlplane.Reconciler, others ...engine.Step) engine.Operation {
	listed := &fleet.ListedMembers{Reconciler: r}
	steps := others
	for _, name := range listed.Names() {
		steps = append(steps, r.Step("join-"+name, "Member "+name, listed.Join(name, joinList)))
	}
	if len(steps) == 0 {
		return op
	}
	op = checkingMembers(op, listed)
	return op.Then(engine.Operation{Phases: []engine.Phase{{Name: phaseJoin, Steps: steps}}})
}

func checkingMembers(op engine.Operation, listed *fleet.ListedMembers) engine.Operation {
	check := op.Phases[0].Do
	op.Phases[0].Do = func(ctx context.Context, emit event.Sink) error {
		if err := check(ctx, emit); err != nil {
			return err
		}
		return listed.Check(ctx, emit)
	}
	return op
}

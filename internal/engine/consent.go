package engine

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// Consent is what the user has agreed to. The zero value is --yes with no plan shown, and allows any change.
type Consent struct {
	// Shown is the plan that the user has seen. The run makes no harmful change that it lacks.
	Shown *Plan
	// Missing is set if nobody could be asked. The run makes no harmful change at all.
	Missing bool
}

type consentKey struct{}

func consentOf(ctx context.Context) Consent {
	consent, _ := ctx.Value(consentKey{}).(Consent)
	return consent
}

// Unconfirmed returns the harmful changes of a plan that the user of this run has not agreed to.
func Unconfirmed(ctx context.Context, plan Plan) []event.Change {
	consent, shown := consentOf(ctx), sets.New[event.Change]()
	if consent.Shown != nil {
		shown.Insert(consent.Shown.Changes()...)
	} else if !consent.Missing {
		return nil
	}
	return slices.DeleteFunc(plan.Changes(), func(change event.Change) bool { return !change.Effect.IsHarmful() || shown.Has(change) })
}

// WasShown reports whether the user of this run has seen a finding, and has agreed to go on.
func WasShown(ctx context.Context, finding fault.Finding) bool {
	shown := consentOf(ctx).Shown
	return shown != nil && slices.Contains(shown.Findings, finding)
}

// Review takes the plan as it is just before the first change, since a cluster may have changed while the user read.
// It reports the plan unless the user has seen one, and refuses a harmful change that they have not agreed to.
func Review(ctx context.Context, plan Plan, emit event.Sink) error {
	consent, unconfirmed := consentOf(ctx), Unconfirmed(ctx, plan)
	if consent.Shown == nil {
		plan.Emit(emit)
	}
	switch {
	case len(unconfirmed) == 0:
		return nil
	case consent.Missing:
		return fault.Refusef("this change has not been confirmed: %s", unconfirmed[0].Sentence()).
			Hintf("Read the list, then run this again on a terminal or with --yes.")
	}
	return fault.Refusef("the plan did not show this change: %s", unconfirmed[0].Sentence()).
		Hintf("It was not made. Run the same command again to see the new plan.")
}

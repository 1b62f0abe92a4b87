package engine

import (
	"context"
	"slices"
	"testing"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

func TestAPlanLeavesOutEmptySections(t *testing.T) {
	plan := Plan{Summary: "It changes.", Findings: []fault.Finding{fault.Warning.Findingf("A member stays.").WithHint("Unjoin it.")}}
	plan.Sections = []Section{{"Removed", ByKind, Each(event.EffectDelete, event.OnHost, "Secret a", "Secret b", "Service a")}}
	plan.Add("Kept")
	if want := "It changes.\n\nRemoved:\n  Secret a, b\n  Service a\n\nwarning: A member stays.\n  Unjoin it.\n"; plan.String() != want {
		t.Errorf("got %q", plan)
	}
}

func planOf(changes ...event.Change) Plan { return Plan{Sections: []Section{{Changes: changes}}} }

func TestARunMakesOnlyTheHarmfulChangesThatWereAgreed(t *testing.T) {
	shown := event.Change{Effect: event.EffectDelete, Cluster: event.OnMember("east"), Object: "Namespace shop"}
	with := func(edit func(*event.Change)) event.Change {
		change := shown
		edit(&change)
		return change
	}
	kept := with(func(c *event.Change) { c.Effect = event.EffectKeep })
	for name, test := range map[string]struct {
		consent Consent
		now     event.Change
		refused bool
	}{
		"the same":               {Consent{Shown: new(planOf(shown))}, shown, false},
		"elsewhere in the tree":  {Consent{Shown: new(planOf(shown))}, with(func(c *event.Change) { c.Indent = "└─ " }), false},
		"new and harmless":       {Consent{Shown: &Plan{}}, kept, false},
		"shown as kept":          {Consent{Shown: new(planOf(kept))}, shown, true},
		"another object":         {Consent{Shown: new(planOf(shown))}, with(func(c *event.Change) { c.Object += "2" }), true},
		"another member":         {Consent{Shown: new(planOf(shown))}, with(func(c *event.Change) { c.Cluster += "2" }), true},
		"other values":           {Consent{Shown: new(planOf(shown))}, with(func(c *event.Change) { c.Checksum = "2" }), true},
		"yes with no plan":       {Consent{}, shown, false},
		"nobody asked":           {Consent{Missing: true}, shown, true},
		"nobody asked, harmless": {Consent{Missing: true}, kept, false},
	} {
		changed := false
		op := Operation{Consent: test.consent, Phases: []Phase{
			{Name: event.PhaseCheck, Do: func(ctx context.Context, emit event.Sink) error { return Review(ctx, planOf(test.now), emit) }},
			{Name: event.PhaseInstall, Do: func(context.Context, event.Sink) error { changed = true; return nil }},
		}}
		err := New(op, func(event.Body) {}).Run(t.Context())
		if changed == test.refused || test.refused && fault.From(err).Kind != fault.Refused {
			t.Errorf("%s: changed is %t, with %v", name, changed, err)
		}
	}
}

func TestADryRunHasThePlanAsDataAndRunsNothing(t *testing.T) {
	var log []string
	var result event.Result
	op, change := logging(&log, "unjoin"), event.Change{Effect: event.EffectDelete, Cluster: event.InKarmada, Object: "Cluster east"}
	op.Plan = func(context.Context) (Plan, error) { return planOf(append(Remarks("why"), change)...), nil }
	err := New(op.DryRun(), func(body event.Body) { result, _ = body.(event.Result) }).Run(t.Context())
	if err != nil || len(log) > 0 || !slices.Equal(result.Changes, []event.Change{change}) {
		t.Errorf("got %v, %q and %+v", err, log, result)
	}
}

package demote

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

// Describe draws the objects as a tree, and lists what happens to the policies.
func (p *Plan) Describe() engine.Plan {
	moving := p.Where((*item).moves)
	plan := engine.Plan{Findings: p.Findings, Summary: fmt.Sprintf("This is the plan to hand %s back to %s. Nothing is deleted or restarted there.",
		p.Subject(moving), fault.Listed(p.receivers()))}
	if len(moving) == 0 {
		plan.Summary, plan.NothingToDo = "Nothing is left to demote.", p.Refusal() == nil
	}
	plan.Sections = []engine.Section{p.Tree(describeAction), p.describePolicies()}
	return plan
}

func describeAction(i *item) (event.Effect, string) {
	switch {
	case i.removed:
		return event.EffectDelete, "hand back to " + fault.Listed(sets.List(i.leaving)) + ", and delete its template"
	case i.moves():
		return event.EffectRelease, "hand back to " + fault.Listed(sets.List(i.leaving)) + ", and keep its template"
	}
	return event.EffectKeep, "skip, " + i.reason
}

func (p *Plan) describePolicies() engine.Section {
	var lines []event.Change
	for _, n := range p.narrowings {
		lines = append(lines, n.describe())
	}
	for id, kept := range p.reduced {
		if len(kept) == 0 {
			lines = append(lines, graph.InKarmada(event.EffectDelete, id, "delete"))
		} else {
			lines = append(lines, graph.InKarmada(event.EffectUpdate, id, "keep, for %s", fault.Counted(len(kept), "other object")))
		}
	}
	for _, ref := range p.deletedOverrides() {
		lines = append(lines, graph.InKarmada(event.EffectDelete, ref, "delete"))
	}
	slices.SortFunc(lines, func(a, b event.Change) int { return cmp.Compare(a.String(), b.String()) })
	return engine.Section{Title: "Policies", Layout: engine.Tree, Changes: lines}
}

// deletedOverrides lists the override policies that karmada-install has made for the templates that are deleted.
func (p *Plan) deletedOverrides() (deleted []objects.Ref) {
	own := sets.New[cache.ObjectName]()
	for _, policy := range p.Related.Overrides {
		if objects.IsPromotion(policy) {
			own.Insert(cache.MetaObjectToName(policy))
		}
	}
	for _, i := range p.Where(func(i *item) bool { return i.removed && len(own) > 0 }) {
		for _, ref := range i.OwnOverrideRefs() {
			if own.Has(cache.NewObjectName(ref.Namespace, ref.Name)) {
				deleted = append(deleted, ref)
			}
		}
	}
	return deleted
}

// receivers lists the members that get something back.
func (p *Plan) receivers() []string {
	members := sets.New[string]()
	for _, i := range p.Items {
		members = members.Union(i.leaving)
	}
	return sets.List(members)
}

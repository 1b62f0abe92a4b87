package migrate

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

// Describe draws the objects as a tree, and lists what happens to the policies.
func (p *DemotionPlan) Describe() engine.Plan {
	moving := p.where((*item).moves)
	plan := engine.Plan{Findings: p.Findings, Summary: fmt.Sprintf("This is the plan to hand %s back to %s. Nothing is deleted or restarted there.", p.subject(moving), fault.Listed(p.receivers()))}
	if len(moving) == 0 {
		plan.Summary, plan.NothingToDo = "Nothing is left to demote.", p.Refusal() == nil
	}
	plan.Add(objectsTitle, p.tree(func(i *item) string {
		switch {
		case i.removed:
			return "hand back to " + fault.Listed(sets.List(i.leaving)) + ", and delete its template"
		case i.moves():
			return "hand back to " + fault.Listed(sets.List(i.leaving)) + ", and keep its template"
		}
		return "skip, " + i.reason
	})...)
	var policies []string
	for _, n := range p.narrowings {
		policies = append(policies, n.String())
	}
	for id, kept := range p.reduced {
		if len(kept) == 0 {
			policies = append(policies, id.String()+": delete")
		} else {
			policies = append(policies, fmt.Sprintf("%s: keep, for %s", id, fault.Counted(len(kept), "other object")))
		}
	}
	for _, ref := range p.deletedOverrides() {
		policies = append(policies, ref.String()+": delete")
	}
	plan.Add(policiesTitle, slices.Sorted(slices.Values(policies))...)
	return plan
}

// deletedOverrides lists the override policies that karmada-install has made for the templates that are deleted.
func (p *DemotionPlan) deletedOverrides() (deleted []objects.Ref) {
	own := sets.New[cache.ObjectName]()
	for _, policy := range p.related.overrides {
		if objects.IsPromotion(policy) {
			own.Insert(cache.MetaObjectToName(policy))
		}
	}
	for _, i := range p.where(func(i *item) bool { return i.removed && len(own) > 0 }) {
		for _, ref := range i.OwnOverrideRefs() {
			if own.Has(cache.NewObjectName(ref.Namespace, ref.Name)) {
				deleted = append(deleted, ref)
			}
		}
	}
	return deleted
}

// receivers lists the members that get something back.
func (p *DemotionPlan) receivers() []string {
	members := sets.New[string]()
	for _, i := range p.items {
		members = members.Union(i.leaving)
	}
	return sets.List(members)
}

package placement

import (
	"cmp"
	"fmt"
	"slices"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"

	"github.com/karmada-install/karmada-install/internal/controlplane/failover"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

// Describe says for each member what starts, what stops and what stays, and then what happens to the policies.
func (p *Plan) Describe() engine.Plan {
	plan := engine.Plan{Summary: p.summary, Findings: p.Findings}
	for _, name := range p.memberNames() {
		plan.Add("On "+name, p.describeMember(name)...)
	}
	plan.Add("Policies", p.describePolicies()...)
	changes := slices.ContainsFunc(plan.Changes(), func(change event.Change) bool { return change.Effect != event.EffectKeep })
	if !changes && len(p.movers()) == 0 && len(p.stuck()) == 0 && p.Refusal() == nil {
		result := event.Result{Outputs: map[string]string{}}
		p.summarize(&result)
		plan.Summary, plan.NothingToDo = "Nothing has to change. "+result.Summary, true
	}
	return plan
}

func (p *Plan) describeMember(name string) (lines []event.Change) {
	if drained := karmadaapi.IsDrained(p.records[name]); name == p.closes && !drained {
		lines = append(lines, event.Change{Effect: event.EffectUpdate, Cluster: event.InKarmada, Object: "Cluster " + name, Detail: "close to new work"})
	} else if name == p.opens && drained {
		lines = append(lines, event.Change{Effect: event.EffectUpdate, Cluster: event.InKarmada, Object: "Cluster " + name, Detail: "open to new work"})
	}
	var workloads, others []event.Change
	for _, i := range p.Items {
		effect, detail := i.describeOn(name)
		line := event.Change{Effect: effect, Cluster: event.OnMember(name), Object: i.Ref.String(), Detail: detail}
		if effect != "" && i.class == objects.Kept {
			others = append(others, line)
		} else if effect != "" {
			workloads = append(workloads, line)
		}
	}
	if kept := p.keptOn(name); len(kept) > 0 && (name == p.closes || p.losesWorkloads(name)) {
		others = append(others, engine.Remarks("These stay: "+fault.FirstFew(kept))...)
	}
	return slices.Concat(lines, workloads, others)
}

// describeOn returns an empty Effect if the plan does not mention the object on this member.
func (i *item) describeOn(member string) (event.Effect, string) {
	from, to := i.before[member], i.after[member]
	changes, isTaken := i.takenOver[member]
	switch {
	case i.mayStopOn(member) && i.isLeftover(member) && !(i.after == nil && isTaken):
		return event.EffectDelete, "delete the copy that Karmada left there, once the others are ready"
	case i.mayStopOn(member) && (i.after != nil || member == i.leaves):
		return event.EffectDelete, "stop, once the new copies are ready"
	case i.mayStopOn(member) && !isTaken:
		return event.EffectDelete, "the scheduler decides; it shrinks or stops only once the new copies are ready"
	case isTaken && len(changes) > 0:
		return event.EffectOverwrite, "take over the member's copy, and change " + fault.FirstFew(changes)
	case isTaken:
		return event.EffectUpdate, "take over the member's copy as it is"
	case i.after == nil && slices.Contains(i.candidates, member):
		return event.EffectCreate, "start, if the scheduler chooses this member"
	case i.after.Has(member) && !i.before.Has(member) && to > 0:
		return event.EffectCreate, "start " + fault.Counted(int(to), "replica")
	case i.after.Has(member) && !i.before.Has(member):
		return event.EffectCreate, "create"
	case i.moves && !i.before.Has(member) && slices.Contains(i.candidates, member) && i.failsOver():
		return event.EffectKeep, "start only in a failover"
	case !i.before.Has(member):
	case i.whyStays != "":
		return event.EffectKeep, "stay, because " + i.whyStays
	case i.moves && to > from:
		return event.EffectUpdate, fmt.Sprintf("grow from %d to %d replicas", from, to)
	case i.moves && to < from:
		return event.EffectUpdate, fmt.Sprintf("shrink from %d to %s, once the new ones are ready", from, fault.Counted(int(to), "replica"))
	case i.moves:
		return event.EffectKeep, "keep running"
	}
	return "", ""
}

func (i *item) failsOver() bool { return i.entry != nil && failover.IsOn(i.entry.spec.Placement) }

func (p *Plan) losesWorkloads(member string) bool {
	return slices.ContainsFunc(p.Items, func(i *item) bool { return i.mayStopOn(member) && i.before.Has(member) })
}

// keptOn names the objects that a member keeps and that are no workloads, with the claims first.
func (p *Plan) keptOn(member string) (names []string) {
	for _, isListed := range []func(*item) bool{holdsData, func(i *item) bool { return i.class == objects.Kept }} {
		for _, i := range p.Where(func(i *item) bool { return isListed(i) && i.whyStays == "" && i.before.Has(member) }) {
			names = append(names, i.Ref.String())
		}
	}
	return names
}

func (p *Plan) describePolicies() (lines []event.Change) {
	for _, g := range p.groups {
		first := g.entries[0]
		what := fmt.Sprintf("the %s objects, %s", first.class, describePlacement(first.spec.Placement))
		switch {
		case g.existing == nil:
			lines = append(lines, graph.InKarmada(event.EffectCreate, g, "create for %s", what))
		case g.changesSpec() || g.changesSelectors():
			lines = append(lines, graph.InKarmada(event.EffectUpdate, g, "change for %s", what))
		}
	}
	for _, policy := range p.unused() {
		lines = append(lines, graph.InKarmada(event.EffectDelete, objects.IDOf(policy), "delete, since others now have its objects"))
	}
	return lines
}

func describePlacement(placement policyv1alpha1.Placement) string {
	affinities := objects.AffinitiesOf(placement.DeepCopy())
	text := "on " + cmp.Or(fault.Listed(affinities[0].ClusterNames), "the same members")
	if placement.ReplicaSchedulingType() == policyv1alpha1.ReplicaSchedulingTypeDivided {
		text = "split " + text
	}
	switch {
	case failover.IsOn(placement) && len(affinities) > 1:
		text += ", failing over to " + fault.Listed(affinities[1].ClusterNames)
	case failover.IsOn(placement):
		text += ", with failover"
	}
	return text
}

// stuck are the workloads that a drain cannot move, although they hold no data.
func (p *Plan) stuck() []*item {
	return p.Where(func(i *item) bool { return p.closes != "" && i.isStuck() })
}

// summarize also lists what remains on each member that has lost workloads.
func (p *Plan) summarize(result *event.Result) {
	p.conclude(result)
	for _, name := range p.memberNames() {
		if name != p.closes && !p.losesWorkloads(name) {
			continue
		}
		var running []string
		for _, i := range p.Where(func(i *item) bool { return i.whyStays != "" && i.before.Has(name) }) {
			running = append(running, i.Ref.String())
		}
		if remaining := append(running, p.keptOn(name)...); len(remaining) > 0 {
			result.Summary += fmt.Sprintf(" These remain on %s: %s.", name, fault.FirstFew(remaining))
		}
		if p.isDown(name) && p.losesWorkloads(name) {
			result.Summary += fmt.Sprintf(" The old copies on %s stop when it is back.", name)
		}
	}
}

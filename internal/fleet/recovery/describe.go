package recovery

import (
	"fmt"
	"maps"
	"slices"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// count says in a few words how many objects differ. It is empty if none does.
func (c *comparison) count() string {
	var counts [leftUnmanaged + 1]int
	for _, d := range c.differences {
		counts[d.effect]++
	}
	var parts []string
	for e, count := range counts {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%s %s", fault.Counted(count, "object"), effect(e)))
		}
	}
	return fault.Listed(parts)
}

// change leaves out the values, which may be secret.
func (d *difference) change() event.Change {
	change := event.Change{Effect: event.EffectOverwrite, Cluster: event.OnMember(d.member), Object: d.String(), Detail: d.effect.String(),
		Checksum: string(d.checksum[:])}
	switch {
	case d.effect == leftUnmanaged:
		change.Effect = event.EffectKeep
	case d.effect == createdAgain || d.effect == claimed:
		change.Effect = event.EffectRecreate
	case d.effect == takenOver && len(d.paths) > 0:
		change.Detail += " and rolled back"
	}
	if len(d.paths) > 0 {
		change.Detail += " in " + fault.FirstFew(d.paths)
	}
	if d.suspended {
		change.Detail += ", once its suspension ends"
	}
	return change
}

// sections list the differences of each member.
func sections(differences []*difference) (all []engine.Section) {
	for i, d := range differences {
		if i == 0 || d.member != differences[i-1].member {
			all = append(all, engine.Section{Title: "On " + d.member})
		}
		last := &all[len(all)-1]
		last.Changes = append(last.Changes, d.change())
	}
	return all
}

// describe lists the differences, with all that keeps the control plane held.
func (r *Resume) describe(in *controlplane.Installation, c *comparison) engine.Plan {
	plan := engine.Plan{Sections: sections(c.differences), Findings: r.describeUnreadable(c)}
	if count := c.count(); count != "" && !r.Overwrite && !r.KeepMembers {
		keep := fault.CommandHint("To make the control plane match what the members run now", in.Commands().Installer("resume", "--keep-members"))
		overwrite := fault.CommandHint("To let the backup win", in.Commands().Installer("resume", "--overwrite"))
		plan.Findings = append(plan.Findings, fault.Conflict.Findingf("the members differ from the backup, which would have %s", count).WithHint(keep+"\n"+overwrite))
	}
	for _, d := range c.differences {
		if r.KeepMembers && d.hasNoTemplate() {
			plan.Findings = append(plan.Findings, fault.Warning.
				Findingf("%s is %s on %s even so: Karmada makes it from another object, such as a FederatedResourceQuota.", d.Ref, d.effect, d.member).
				WithHint("To keep it, first edit that object in the control plane."))
		}
	}
	if old := in.State().Restoring.OldAddress; old != "" && len(c.clusters) > 0 {
		plan.Findings = append(plan.Findings, fault.Warning.
			Findingf("The backup is of another control plane, at %s. Stop that one before this one resumes, or both will write to the push members.", old).
			WithHint(fmt.Sprintf("Uninstall it, or scale its Deployments to zero. resume moves the agents of pull members to %s.", in.Manifests().Endpoint())))
	}
	return plan
}

func (r *Resume) describeUnreadable(c *comparison) (findings []fault.Finding) {
	for _, name := range slices.Sorted(maps.Keys(c.unreadable)) {
		finding := fault.Conflict.Findingf("member %s cannot be compared with the backup: %s", name, fault.Reason(c.unreadable[name]))
		finding.Hint = fmt.Sprintf("Repair it, or give --cluster-kubeconfig with a context named %s. "+
			"Or pass --ignore-member %[1]s, and the backup wins there as soon as Karmada reaches it.", name)
		if slices.Contains(r.Ignored, name) {
			finding.Severity, finding.Hint = fault.Warning, "The backup wins there as soon as Karmada reaches it."
		}
		findings = append(findings, finding)
	}
	return findings
}

func firstConflict(findings []fault.Finding) error {
	if i := slices.IndexFunc(findings, func(finding fault.Finding) bool { return finding.Severity == fault.Conflict }); i >= 0 {
		return findings[i].Err().WithKind(fault.Refused)
	}
	return nil
}

package migrate

import (
	"fmt"
	"slices"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

// decide gives every item its action and its policy.
func (p *Plan) decide(needs []need) {
	p.nameApplication()
	for _, i := range p.items {
		switch reason, hint := p.whyStays(i); {
		case i.live == nil:
			i.action, i.reason = skip, "optional, and not on the member"
		case reason != "":
			p.skipItem(i, reason, hint)
		case i.existing == nil && p.wouldHaveNoMember(i):
			p.skipEmptyWorkload(i)
		case i.existing == nil:
			p.decideNew(i, p.related.bindingOf(i))
		default:
			p.decideExisting(i, p.related.bindingOf(i))
		}
		if i.staged() {
			i.template = p.templateFor(i)
		}
	}
	for _, n := range needs {
		if n.child.copies[n.on.Name] == nil {
			p.reportMissing(n)
		}
	}
	if !p.request.NoPolicy {
		p.assignPolicies()
		p.decidePropagateDeps()
	}
}

// skipItem skips an item. For one that the user named, that is the end of the plan.
func (p *Plan) skipItem(i *item, reason, hint string) {
	i.action, i.reason = skip, reason
	if i.named || i.selected && i.role == Prerequisite {
		p.report(fault.Fatal, hint, "%s cannot be promoted: %s", i.Ref, reason)
	}
}

func (p *Plan) reportMissing(n need) {
	switch {
	case isOptional(n.parent.copies[n.on.Name].Object, n.child.Ref):
		p.report(fault.Info, "", "%s is optional for %s, and is not on %s", n.child.Ref, n.parent.Ref, n.on)
		return
	case n.child.live == nil:
		n.child.reason = "required, but not on the member"
	}
	p.report(fault.Fatal, "Create it on the member, or promote with -d=false.", "%s needs %s, which is not on %s", n.parent.Ref, n.child.Ref, n.on)
}

func (p *Plan) decideNew(i *item, binding *workv1alpha2.ResourceBinding) {
	if i.role == Prerequisite && !i.selected && !p.request.Dependencies && len(p.request.Namespaces) == 0 {
		p.skipItem(i, "not in the control plane, and -d was not given", "")
		again := p.plane.Commands.Installer("promote", p.request.Again("-d")...)
		p.report(fault.Fatal, fault.CommandHint("Promote it along with the object", again), "%s is not in the control plane", i.Ref)
		return
	}
	i.action = create
	switch {
	case binding == nil:
	case objects.BoundRef(binding) != i.Ref:
		p.report(fault.Fatal, "Karmada names a binding only by kind and name. Rename one of the two.",
			"%s would share its binding with %s of group %q", i.Ref, objects.BoundRef(binding), objects.BoundRef(binding).Group)
	default:
		p.report(fault.Fatal, "Try again when its binding is gone.", "Karmada is still removing an earlier %s", i.Ref)
	}
}

func (p *Plan) decideExisting(i *item, binding *workv1alpha2.ResourceBinding) {
	const edit = "Edit its policy in the control plane to place it on this member."
	hold, claimant := i.existing.GetLabels()[karmadaapi.HiddenLabel], objects.ClaimantOf(i.existing)
	claiming := p.related.policy(objects.ClaimOf(i.existing))
	switch {
	case i.existing.GetDeletionTimestamp() != nil:
		i.action, i.reason = skip, "being deleted in the control plane"
		p.report(fault.Fatal, "Try again when it is gone.", "%s is being deleted in the control plane", i.Ref)
	case hold == karmadaapi.HiddenByPromotion && objects.StagedFrom(i.existing) == p.request.from():
		i.action = resume
	case hold == karmadaapi.HiddenByPromotion:
		i.action, i.reason = skip, "staged from member "+objects.StagedFrom(i.existing)
		p.report(fault.Fatal, "Run that promotion again to finish it, or cancel it with demote.", "%s belongs to an unfinished promotion from member %s", i.Ref, objects.StagedFrom(i.existing))
	case hold == karmadaapi.HiddenByDemotion && (i.role != Prerequisite || i.selected):
		i.action, i.reason = skip, "being demoted"
		p.report(fault.Fatal, "Run that demotion again to finish it.", "%s belongs to an unfinished demotion", i.Ref)
	case claimant == p.policyID(i).String():
		i.action = promoted
	case i.role == Prerequisite && !i.selected:
		p.skipItem(i, "already in the control plane", edit)
	case hold == "" && claiming != nil && objects.IsPromotion(claiming) && objects.TargetsOf(binding).HasAll(i.members()...):
		i.action, i.reason = skip, "already promoted, under "+claimant
	case i.GroupKind == objects.NamespaceKind:
		p.skipItem(i, "already in the control plane", edit)
	case claimant != "":
		p.skipItem(i, "already in the control plane, under "+claimant, edit)
		p.compare(i, binding)
	case p.request.NoPolicy:
		p.skipItem(i, "already in the control plane", edit)
		p.compare(i, binding)
	default:
		i.action = adopt
		p.compare(i, binding)
		p.guardOtherMembers(i, binding)
	}
}

// compare raises a conflict if the control plane's copy of an item is not what a member has.
func (p *Plan) compare(i *item, binding *workv1alpha2.ResourceBinding) {
	for _, name := range i.members() {
		if appliedOn(binding, name) {
			continue
		}
		live := i.copies[name]
		AsApplied, err := p.hooks.AsApplied(i.existing, live)
		if err != nil {
			p.report(fault.Fatal, "Fix the interpreter's retention rule.", "cannot compare the two copies of %s: %v", i.Ref, err)
		} else if paths := append(objects.Differences(AsApplied, live), replacedMetadata(i.existing, live)...); len(paths) > 0 {
			p.report(fault.Conflict, "Make the two copies equal, or pass --overwrite to let the control plane's copy replace the one on "+name+".",
				"%s in the control plane differs from the member's in %s", i.Ref, fault.Abridge(paths))
		}
	}
}

// guardOtherMembers refuses to adopt a template that another member refuses, since the new policy overwrites.
func (p *Plan) guardOtherMembers(i *item, binding *workv1alpha2.ResourceBinding) {
	for _, other := range sets.List(objects.TargetsOf(binding)) {
		if i.copies[other] == nil && !appliedOn(binding, other) {
			p.report(fault.Fatal, "Fix that first: see the status of ResourceBinding "+i.BindingName().String()+".",
				"%s is also scheduled to member %s, is not applied there, and could overwrite that member's own copy", i.Ref, other)
		}
	}
}

// decidePropagateDeps lets dependencies follow the workloads of a policy, unless Karmada would then put one at risk.
func (p *Plan) decidePropagateDeps() {
	if !p.request.Dependencies {
		return
	}
	for _, planned := range p.policies {
		parents := slices.DeleteFunc(slices.Clone(planned.items), func(i *item) bool { return !i.selected && !p.isOnePolicy() })
		planned.propagateDeps = len(parents) > 0
		// Turning it off in an existing policy would itself clear the setting.
		if risk := p.versionRisk(); risk != "" && planned.propagateDeps && (planned.existing == nil || !planned.existing.Spec.PropagateDeps) {
			planned.propagateDeps = false
			p.report(fault.Info, dependenciesHint, "propagateDeps stays off, because %s", risk)
		}
		for _, parent := range parents {
			if risk := p.propagateDepsRisk(parent); risk != "" {
				planned.propagateDeps = false
				p.report(fault.Warning, dependenciesHint, "%s leaves propagateDeps off, because %s", planned, risk)
			}
		}
		for _, parent := range parents {
			for _, i := range parent.children {
				sent := planned.propagateDeps && i.role != Prerequisite && i.action == skip && i.existing != nil && i.live != nil
				i.attached = i.attached || sent && !objects.TargetsOf(p.related.bindingOf(i)).HasAll(i.members()...)
			}
		}
	}
	for _, i := range p.items {
		if i.named && p.request.isSingle() && i.policy != nil && i.role != Prerequisite && !p.hooks.KnowsDependencies(i.live) {
			p.report(fault.Info, "", "no interpreter names dependencies for kind %s", i.GroupKind)
		}
		if i.role != Prerequisite && !i.named && i.action == skip && i.existing != nil && i.live != nil && !i.attached && !appliedOn(p.related.bindingOf(i), i.members()...) {
			p.report(fault.Warning, "To change that, make its policy place it on this member with conflictResolution: Overwrite.",
				"the member keeps its own %s, and edits in the control plane will not reach it", i.Ref)
		}
	}
}

const dependenciesHint = "Dependencies that you add later need a policy of their own."

// versionRisk says why the control plane cannot be trusted with propagateDeps, or returns "".
func (p *Plan) versionRisk() string {
	const fixedIn = 16
	const harm = "v1.15 then clears a dependency's preserveResourcesOnDeletion, and deletes the member's object with its template"
	switch {
	case p.plane.SettingsUnknown:
		return "Karmada's version is unknown; " + harm
	case p.plane.Install.Config.Minor(config.NameControllerManager) < fixedIn:
		return "Karmada " + harm
	}
	return ""
}

// propagateDepsRisk says what would go wrong if Karmada sent a workload's dependencies along with it, or returns "".
func (p *Plan) propagateDepsRisk(parent *item) string {
	// Karmada records them in an annotation, and all of a binding's must fit in 256 KiB.
	const maxRecord, perEntry = 240 << 10, len(`{"apiVersion":"","kind":"","namespace":"","name":""},`)
	record := 0
	for _, i := range parent.children {
		if record += perEntry + len(i.resource.GroupVersion().String()+i.Kind+i.Namespace+i.Name); record > maxRecord {
			return fmt.Sprintf("%s has more dependencies than Karmada can record", parent.Ref)
		}
		if risk := p.dependencyRisk(parent, i); risk != "" {
			return fmt.Sprintf("%s %s", i.Ref, risk)
		}
	}
	return ""
}

func (p *Plan) dependencyRisk(parent, i *item) string {
	binding := p.related.bindingOf(i)
	stays, _ := p.whyStays(i)
	switch {
	case i.role == Prerequisite, i.action == skip && i.existing == nil:
		return ""
	case i.Namespace != parent.Namespace:
		return "is outside the workload's namespace, where Karmada would bind it twice and could delete it"
	case objects.TargetsOf(binding).HasAll(parent.members()...):
		return ""
	case !sets.KeySet(i.copies).HasAll(parent.members()...):
		return "would be created on a member that runs without it"
	case i.action != skip:
		return ""
	case binding == nil || stays != "":
		return "would be overwritten"
	case binding.Spec.ConflictResolution != policyv1alpha1.ConflictOverwrite:
		return fmt.Sprintf("is under %s, which does not take over existing objects", objects.ClaimantOf(i.existing))
	case !ptr.Deref(binding.Spec.PreserveResourcesOnDeletion, false):
		return fmt.Sprintf("is under %s, which would delete it along with the workload", objects.ClaimantOf(i.existing))
	}
	return ""
}

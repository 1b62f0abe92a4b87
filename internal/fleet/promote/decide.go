package promote

import (
	"fmt"
	"slices"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

// decide gives every item its action and its policy.
func (p *Plan) decide(needs []graph.Need) {
	p.nameApplication()
	for _, i := range p.Items {
		i.class = p.classOf(i)
		switch reason, hint := p.whyStays(i); {
		case i.Live == nil:
			i.action, i.reason = skip, "optional, and not on the member"
		case reason != "":
			p.skipItem(i, reason, hint)
		case i.Existing == nil && p.wouldHaveNoMember(i):
			p.skipEmptyWorkload(i)
		case i.Existing == nil:
			p.decideNew(i, p.Related.BindingOf(i.Ref))
		default:
			p.decideExisting(i, p.Related.BindingOf(i.Ref))
		}
		if i.staged() {
			i.template = p.templateFor(i)
		}
	}
	for _, n := range needs {
		if n.Child.Copies[n.On.Name] == nil {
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
	if i.Named || i.Selected && i.Role == graph.Prerequisite {
		p.Report(fault.Fatal, hint, "%s cannot be promoted: %s", i.Ref, reason)
	}
}

func (p *Plan) reportMissing(n graph.Need) {
	switch {
	case isOptional(n.Parent.Copies[n.On.Name].Object, n.Child.Ref):
		p.Report(fault.Info, "", "%s is optional for %s, and is not on %s", n.Child.Ref, n.Parent.Ref, n.On)
		return
	case n.Child.Live == nil:
		p.Known[n.Child.Ref].reason = "required, but not on the member"
	}
	p.Report(fault.Fatal, "Create it on the member, or promote with -d=false.", "%s needs %s, which is not on %s", n.Parent.Ref, n.Child.Ref, n.On)
}

func (p *Plan) decideNew(i *item, binding *workv1alpha2.ResourceBinding) {
	if i.Role == graph.Prerequisite && !i.Selected && !p.request.Dependencies && len(p.request.Namespaces) == 0 {
		p.skipItem(i, "not in the control plane, and -d was not given", "")
		again := p.Plane.Commands.Installer("promote", p.request.Again("-d")...)
		p.Report(fault.Fatal, fault.CommandHint("Promote it along with the object", again), "%s is not in the control plane", i.Ref)
		return
	}
	i.action = create
	switch {
	case binding == nil:
	case objects.BoundRef(binding) != i.Ref:
		p.Report(fault.Fatal, "Karmada names a binding only by kind and name. Rename one of the two.",
			"%s would share its binding with %s of group %q", i.Ref, objects.BoundRef(binding), objects.BoundRef(binding).Group)
	default:
		p.Report(fault.Fatal, "Try again when its binding is gone.", "Karmada is still removing an earlier %s", i.Ref)
	}
}

func (p *Plan) decideExisting(i *item, binding *workv1alpha2.ResourceBinding) {
	const edit = "Edit its policy in the control plane to place it on this member."
	hiddenBy, claimant := i.Existing.GetLabels()[karmadaapi.HiddenLabel], objects.ClaimantOf(i.Existing)
	switch {
	case i.Existing.GetDeletionTimestamp() != nil:
		i.action, i.reason = skip, "being deleted in the control plane"
		p.Report(fault.Fatal, "Try again when it is gone.", "%s is being deleted in the control plane", i.Ref)
	case hiddenBy == karmadaapi.HiddenByPromotion && objects.StagedFrom(i.Existing) == p.request.from():
		i.action = resume
	case hiddenBy == karmadaapi.HiddenByPromotion:
		i.action, i.reason = skip, "staged from member "+objects.StagedFrom(i.Existing)
		p.Report(fault.Fatal, "Run that promotion again to finish it, or cancel it with demote.",
			"%s belongs to an unfinished promotion from member %s", i.Ref, objects.StagedFrom(i.Existing))
	case hiddenBy == karmadaapi.HiddenByDemotion && (i.Role != graph.Prerequisite || i.Selected):
		i.action, i.reason = skip, "being demoted"
		p.Report(fault.Fatal, "Run that demotion again to finish it.", "%s belongs to an unfinished demotion", i.Ref)
	case claimant == p.policyID(i.part()).String():
		i.action = promoted
	case i.Role == graph.Prerequisite && !i.Selected:
		p.skipItem(i, "already in the control plane", edit)
	case hiddenBy == "" && p.isUnderOwnPolicy(i) && objects.TargetsOf(binding).HasAll(i.MemberNames()...):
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
	}
}

// compare raises a conflict if the control plane's copy of an item is not what a member has.
func (p *Plan) compare(i *item, binding *workv1alpha2.ResourceBinding) {
	for _, name := range i.MemberNames() {
		if objects.AppliedOn(binding, name) {
			continue
		}
		live := i.Copies[name]
		applied, err := p.Interpreter.AsApplied(i.Existing, live)
		if err != nil {
			p.Report(fault.Fatal, "Fix the interpreter's retention rule.", "cannot compare the two copies of %s: %v", i.Ref, err)
		} else if paths := append(objects.Differences(applied, live), replacedMetadata(i.Existing, live)...); len(paths) > 0 {
			p.Report(fault.Conflict, "Make the two copies equal, or pass --overwrite to let the control plane's copy replace the one on "+name+".",
				"%s in the control plane differs from the member's in %s", i.Ref, fault.FirstFew(paths))
		}
	}
}

// classOf pins an object if any of its copies is pinned.
func (p *Plan) classOf(i *item) objects.Class {
	class := objects.Kept
	for _, name := range i.MemberNames() {
		if class, _ = p.Interpreter.ClassOf(i.Copies[name]); class == objects.Pinned {
			break
		}
	}
	return class
}

// decidePropagateDeps lets dependencies follow the workloads of a policy, unless Karmada would then put one at risk.
func (p *Plan) decidePropagateDeps() {
	if !p.request.Dependencies {
		return
	}
	for _, planned := range p.policies {
		parents := slices.DeleteFunc(slices.Clone(planned.items), func(i *item) bool { return !i.Selected && !p.isClusterWide() })
		planned.propagateDeps = len(parents) > 0 || len(planned.later) > 0
		// Turning it off in an existing policy would itself clear the setting.
		if risk := p.versionRisk(); risk != "" && planned.propagateDeps && (planned.existing == nil || !planned.existing.Spec.PropagateDeps) {
			planned.propagateDeps = false
			p.Report(fault.Info, dependenciesHint, "propagateDeps stays off, because %s", risk)
		}
		for _, parent := range parents {
			if risk := p.propagateDepsRisk(parent); risk != "" {
				planned.propagateDeps = false
				p.Report(fault.Warning, dependenciesHint, "%s leaves propagateDeps off, because %s", planned, risk)
			}
		}
		for _, parent := range parents {
			for _, i := range parent.children {
				sent := planned.propagateDeps && i.Role != graph.Prerequisite && i.action == skip && i.Existing != nil && i.Live != nil
				i.attached = i.attached || sent && !objects.TargetsOf(p.Related.BindingOf(i.Ref)).HasAll(i.MemberNames()...)
			}
		}
	}
	for _, i := range p.Items {
		if i.Named && p.request.IsSingle() && i.policy != nil && i.Role != graph.Prerequisite && !p.Interpreter.KnowsDependencies(i.Live) {
			p.Report(fault.Info, "", "no interpreter names dependencies for kind %s", i.GroupKind)
		}
		if i.Role != graph.Prerequisite && !i.Named && i.action == skip && i.Existing != nil && i.Live != nil &&
			!i.attached && !objects.AppliedOn(p.Related.BindingOf(i.Ref), i.MemberNames()...) {
			p.Report(fault.Warning, "To change that, make its policy place it on this member with conflictResolution: Overwrite.",
				"the member keeps its own %s, and edits in the control plane will not reach it", i.Ref)
		}
	}
}

const dependenciesHint = "Dependencies that you add later need a policy of their own."

// versionRisk says why the control plane cannot be trusted with propagateDeps, or returns "".
func (p *Plan) versionRisk() string {
	const harm = "v1.15 then clears a dependency's preserveResourcesOnDeletion, and deletes the member's object with its template"
	switch {
	case p.Plane.SettingsUnknown:
		return "Karmada's version is unknown; " + harm
	case !objects.PreservesDependencies(p.Plane):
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
		record += perEntry + len(i.Resource.GroupVersion().String()+i.Kind+i.Namespace+i.Name)
		if record > maxRecord {
			return fmt.Sprintf("%s has more dependencies than Karmada can record", parent.Ref)
		}
		if risk := p.dependencyRisk(parent, i); risk != "" {
			return fmt.Sprintf("%s %s", i.Ref, risk)
		}
	}
	return ""
}

func (p *Plan) dependencyRisk(parent, i *item) string {
	binding := p.Related.BindingOf(i.Ref)
	stays, _ := p.whyStays(i)
	switch {
	case i.Role == graph.Prerequisite, i.action == skip && i.Existing == nil:
		return ""
	case i.Namespace != parent.Namespace:
		return "is outside the workload's namespace, where Karmada would bind it twice and could delete it"
	case objects.TargetsOf(binding).HasAll(parent.MemberNames()...):
		return ""
	case !sets.KeySet(i.Copies).HasAll(parent.MemberNames()...):
		return "would be created on a member that runs without it"
	case i.action != skip:
		return ""
	case binding == nil || stays != "":
		return "would be overwritten"
	case binding.Spec.ConflictResolution != policyv1alpha1.ConflictOverwrite && !p.isUnderOwnPolicy(i):
		return fmt.Sprintf("is under %s, which does not take over existing objects", objects.ClaimantOf(i.Existing))
	case !ptr.Deref(binding.Spec.PreserveResourcesOnDeletion, false):
		return fmt.Sprintf("is under %s, which would delete it along with the workload", objects.ClaimantOf(i.Existing))
	}
	return ""
}

func (p *Plan) isUnderOwnPolicy(i *item) bool {
	claiming := p.Related.Policy(objects.ClaimOf(i.Existing))
	return claiming != nil && objects.IsPromotion(claiming)
}

// whyStays says why one of an item's copies cannot be promoted, or returns "".
func (p *Plan) whyStays(i *item) (reason, hint string) {
	for _, name := range i.MemberNames() {
		if reason := graph.WhyNotPromotable(i.Copies[name]); reason != "" {
			return reason, "Promote what it is made from, or leave it to the member."
		}
		if p.LosesStatus(p.Member(name), i.Copies[name]) {
			return "its kind has no status subresource, so Karmada would erase its status", graph.KeepsStatusHint
		}
	}
	return "", ""
}

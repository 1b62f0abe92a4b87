package migrate

import (
	"fmt"
	"slices"
	"strings"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// decide gives every item its action and its policy.
func (p *Plan) decide(related *relatedObjects) {
	for _, i := range p.items {
		switch {
		case i.live == nil:
			p.decideMissing(i)
		case whyNotPromotable(i.live) != "":
			p.skipItem(i, whyNotPromotable(i.live), "Promote what owns it, or leave it to the member.")
		case i.existing == nil:
			p.decideNew(i, related.bindings[i])
		default:
			p.decideExisting(i, related.bindings[i])
		}
		if i.staged() {
			i.template = p.templateFor(i)
		}
	}
	if !p.request.NoPolicy {
		p.assignPolicies(related.policies)
		p.decidePropagateDeps(related)
	}
}

// skipItem skips an item. For the workload itself, that is the end of the plan.
func (p *Plan) skipItem(i *item, reason, hint string) {
	i.action, i.reason = skip, reason
	if i == p.root {
		p.report(fault.Fatal, hint, "%s cannot be promoted: %s", i.Ref, reason)
	}
}

func (p *Plan) decideMissing(i *item) {
	i.action, i.reason = skip, "optional, and not on the member"
	for _, parent := range p.where(func(parent *item) bool { return slices.Contains(parent.children, i) }) {
		if isOptional(parent.live.Object, i.Ref) {
			p.report(fault.Info, "", "%s is optional for %s, and is not on the member", i.Ref, parent.Ref)
			continue
		}
		i.reason = "required, but not on the member"
		p.report(fault.Fatal, "Create it on the member, or promote without -d.", "%s needs %s, which is not on member %s", parent.Ref, i.Ref, p.request.Member)
	}
}

func (p *Plan) decideNew(i *item, binding *workv1alpha2.ResourceBinding) {
	if i.role == Prerequisite && !p.request.Dependencies {
		p.skipItem(i, "not in the control plane, and -d was not given", "")
		p.report(fault.Fatal, fault.CommandHint("Promote it along with the object", p.commandWithDependencies()), "%s is not in the control plane", i.Ref)
		return
	}
	i.action = create
	switch {
	case binding == nil:
	case boundRef(binding) != i.Ref:
		p.report(fault.Fatal, "Karmada names a binding only by kind and name. Rename one of the two.",
			"%s would share its binding with the %s of that name", i.Ref, boundRef(binding).GroupKind)
	default:
		p.report(fault.Fatal, "Try again when its binding is gone.", "Karmada is still removing an earlier %s", i.Ref)
	}
}

// commandWithDependencies is the request again, with -d.
func (p *Plan) commandWithDependencies() string {
	r := p.request
	words := []string{r.Kind, r.Name, "-C", r.Member}
	add := func(wanted bool, flag ...string) {
		if wanted {
			words = append(words, flag...)
		}
	}
	add(p.root.Namespace != "", "-n", p.root.Namespace)
	add(true, "-d")
	add(!r.Preserve, "--preserve-resources-on-deletion=false")
	add(r.NoPolicy, "--auto-create-policy=false")
	add(r.PolicyName != "", "--policy-name", r.PolicyName)
	add(r.Overwrite, "--overwrite")
	if r.Direct != nil {
		add(r.Direct.Source.Kubeconfig != "", "--cluster-kubeconfig", r.Direct.Source.Kubeconfig)
		add(r.Direct.Source.Context != "", "--cluster-context", r.Direct.Source.Context)
	}
	return p.clusters.Commands.Installer("promote", words...)
}

func (p *Plan) decideExisting(i *item, binding *workv1alpha2.ResourceBinding) {
	const edit = "Edit its policy in the control plane to place it on this member."
	held := i.existing.GetLabels()[holdLabel] == holdValue
	stagedFrom, _, _ := strings.Cut(i.existing.GetAnnotations()[stagedByAnnotation], "/")
	claimant := claimantOf(i.existing)
	switch {
	case i.existing.GetDeletionTimestamp() != nil:
		i.action, i.reason = skip, "being deleted in the control plane"
		p.report(fault.Fatal, "Try again when it is gone.", "%s is being deleted in the control plane", i.Ref)
	case held && stagedFrom == p.request.Member:
		i.action = resume
	case held:
		i.action, i.reason = skip, "staged from member "+stagedFrom
		p.report(fault.Fatal, "Run that promotion again to finish it.", "%s belongs to an unfinished promotion from member %s", i.Ref, stagedFrom)
	case claimant == p.policyID(i).String():
		i.action = promoted
	case i.role == Prerequisite, i.GroupKind == namespaceKind:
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

// compare raises a conflict if the control plane's copy of an item is not what the member has.
func (p *Plan) compare(i *item, binding *workv1alpha2.ResourceBinding) {
	if appliedOn(binding, p.request.Member) {
		return
	}
	asApplied, err := p.hooks.asApplied(i.existing, i.live)
	if err != nil {
		p.report(fault.Fatal, "Fix the interpreter's retention rule.", "cannot compare the two copies of %s: %v", i.Ref, err)
		return
	}
	if paths := append(differences(asApplied, i.live), replacedMetadata(i.existing, i.live)...); len(paths) > 0 {
		p.report(fault.Conflict, "Make the two copies equal, or pass --overwrite to let the control plane's copy replace the member's.",
			"%s in the control plane differs from the member's in %s", i.Ref, fault.Abridge(paths))
	}
}

// guardOtherMembers refuses to adopt a template that another member refuses, since the new policy overwrites.
func (p *Plan) guardOtherMembers(i *item, binding *workv1alpha2.ResourceBinding) {
	if binding == nil {
		return
	}
	for _, by := range binding.Spec.RequiredBy {
		for _, other := range by.Clusters {
			if other.Name != p.request.Member && !appliedOn(binding, other.Name) {
				p.report(fault.Fatal, "Fix that first: see the status of ResourceBinding "+i.bindingName().String()+".",
					"%s is also scheduled to member %s, is not applied there, and could overwrite that member's own copy", i.Ref, other.Name)
			}
		}
	}
}

// decidePropagateDeps lets dependencies follow the workload, unless Karmada would then put one at risk.
func (p *Plan) decidePropagateDeps(related *relatedObjects) {
	if !p.request.Dependencies || p.root.policy == nil {
		return
	}
	if !p.hooks.knowsDependencies(p.root.live) && !isPrerequisite(p.root.GroupKind) {
		p.report(fault.Info, "", "no interpreter names dependencies for kind %s", p.root.GroupKind)
	}
	direct := slices.DeleteFunc(slices.Clone(p.root.children), func(i *item) bool { return i.role != Dependency })
	safe := true
	for _, i := range direct {
		if risk := p.propagateDepsRisk(i, related.bindings[i]); risk != "" {
			safe = false
			p.report(fault.Warning, "Dependencies that you add later need a policy of their own.", "the workload's policy leaves propagateDeps off, because %s %s", i.Ref, risk)
		}
	}
	p.root.policy.propagateDeps = safe
	for _, i := range p.where(func(i *item) bool {
		return i.role == Dependency && i.action == skip && i.existing != nil && i.live != nil
	}) {
		binding := related.bindings[i]
		i.attached = safe && slices.Contains(direct, i) && !targets(binding, p.request.Member)
		if !i.attached && !appliedOn(binding, p.request.Member) {
			p.report(fault.Warning, "To change that, make its policy place it on this member with conflictResolution: Overwrite.",
				"the member keeps its own %s, and edits in the control plane will not reach it", i.Ref)
		}
	}
}

func (p *Plan) propagateDepsRisk(i *item, binding *workv1alpha2.ResourceBinding) string {
	switch {
	case i.action == skip && i.existing == nil:
		return ""
	case i.Namespace != p.root.Namespace:
		return "is outside its namespace, where Karmada would bind it twice and could delete it"
	case i.action != skip, targets(binding, p.request.Member):
		return ""
	case i.live == nil:
		return "would be created on the member, which runs without it"
	case binding == nil || whyNotPromotable(i.live) != "":
		return "would be overwritten"
	case binding.Spec.ConflictResolution != policyv1alpha1.ConflictOverwrite:
		return fmt.Sprintf("is under %s, which does not take over existing objects", claimantOf(i.existing))
	case !ptr.Deref(binding.Spec.PreserveResourcesOnDeletion, false):
		return fmt.Sprintf("is under %s, which would delete it along with the workload", claimantOf(i.existing))
	}
	return ""
}

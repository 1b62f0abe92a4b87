package demote

import (
	"context"
	"slices"

	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

// checkNamed tells an object that an earlier run has handed back from a name that is mistyped.
func (p *Plan) checkNamed(ctx context.Context) error {
	absent := p.Where(func(i *item) bool {
		return i.Selected && (i.Named || i.Role == graph.Prerequisite) && !i.moves() && len(p.chosenOf(i.holders)) == 0
	})
	if len(absent) == 0 {
		return nil
	}
	p.reachAny(ctx)
	if err := graph.FetchCopies(ctx, p.Graph, absent); err != nil {
		return err
	}
	for _, i := range absent {
		switch {
		case i.Live != nil:
			i.reason = "already managed by " + fault.Listed(i.MemberNames()) + " alone"
		case i.Existing == nil:
			p.Report(fault.Fatal, "Check the name, and the namespace given with -n.", "the control plane has no %s", i.Ref)
		default:
			p.Report(fault.Fatal, "Check -C. To remove only its template, delete it in the control plane.", "%s is on no member that could take it back", i.Ref)
		}
	}
	return nil
}

func (p *Plan) checkRisks() {
	for _, i := range p.Items {
		if i.Named && !i.moves() && len(p.chosenOf(i.holders)) > 0 {
			p.Report(fault.Fatal, "Demote what needs it too. For a whole namespace, use --all.", "%s cannot be demoted: %s", i.Ref, i.reason)
		}
		if i.GroupKind == objects.NamespaceKind && p.isDeletedWithTemplate(i) {
			p.Report(fault.Warning, "To hand it back too, demote it when it is empty, without -C.",
				"%s stays in the control plane. Deleting it there would delete it on its members, with the demoted objects", i.Ref)
		}
		if !i.moves() {
			continue
		}
		if move := objects.UnfinishedMove(p.binding(i)); len(move) > 0 {
			p.Report(fault.Fatal, fault.CommandHint("Finish it first", p.Plane.Commands.Installer(move[0], move[1:]...)), "the move of %s has not finished", i.Ref)
		}
		switch hiddenBy := i.Existing.GetLabels()[karmadaapi.HiddenLabel]; {
		case hiddenBy != "" && hiddenBy != karmadaapi.HiddenByPromotion && hiddenBy != karmadaapi.HiddenByDemotion:
			p.Report(fault.Fatal, "Release it from that controller first.", "%s is claimed by %s", i.Ref, hiddenBy)
		case i.removed && i.Existing.GetLabels()[workv1alpha2.DeletionProtectionLabelKey] == workv1alpha2.DeletionProtectionAlways:
			p.Report(fault.Fatal, "Remove its label "+workv1alpha2.DeletionProtectionLabelKey+" first.", "%s is protected from deletion in the control plane", i.Ref)
		}
		for _, name := range sets.List(i.leaving) {
			if senders := p.senders(i, name); len(senders) > 0 {
				p.Report(fault.Fatal, "Demote that too, or turn off propagateDeps in its policy.", "%s has Karmada send %s to %s", senders[0], i.Ref, name)
			}
			if i.Copies[name] == nil {
				p.Report(fault.Info, "", "member %s has no %s, and does not get one", name, i.Ref)
			} else if slices.Contains(i.suspendedOn, name) {
				p.Report(fault.Warning, "Resume dispatching first if the member should get them.",
					"%s is suspended on %s, so edits in the control plane since then do not reach it", i.Ref, name)
			}
		}
	}
}

// isDeletedWithTemplate reports whether a Namespace stays managed, and not preserved, on a member that gets objects in it back.
func (p *Plan) isDeletedWithTemplate(namespace *item) bool {
	if binding := p.binding(namespace); binding != nil && preserves(binding.Spec.PreserveResourcesOnDeletion) {
		return false
	}
	staying := namespace.holders.Difference(namespace.leaving)
	return slices.ContainsFunc(namespace.parents, func(i *item) bool { return len(i.leaving.Intersection(staying)) > 0 })
}

// Refusal says why the plan must not be applied, or is nil.
func (p *Plan) Refusal() error { return p.FirstRefusal(func(fault.Finding) bool { return false }) }

package demote

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Only a Work decides whether its member keeps the object: it does if the Work preserves, or has no finalizer.
// The steps here make both true before anything is deleted. Without the finalizer, Karmada also does not
// write the template over the member's object once more, or wait for an object that the member lacks.

// pending is what an item still waits for. If the installer can bring that about, write does.
type pending struct {
	detail string
	write  *objects.Write
	err    error
}

// converge writes and waits until nothing is pending for any of the items at the same time. followers only count as progress.
func (d *Demotion) converge(ctx context.Context, progress *engine.Progress, items []*item, check func(*item) *pending, followers ...*item) error {
	return objects.Converge(ctx, func() (done bool, writes []*objects.Write, err error) {
		status := engine.Status{Ready: len(items), Desired: len(items) + len(followers)}
		for _, i := range items {
			next := check(i)
			if next == nil {
				continue
			}
			if next.err != nil {
				return false, nil, next.err
			}
			writes, status.Ready, status.Detail = append(writes, next.write), status.Ready-1, cmp.Or(status.Detail, next.detail)
			status.Hint = "Nothing is deleted on any member. Check karmada-controller-manager and the events of the object's binding, and run the same command again."
		}
		done = status.Ready == len(items)
		// Unless they are deleted together, Karmada releases a workload only after each of its dependencies, which may take minutes.
		for _, i := range followers {
			if binding := d.bindings.Of(i.Ref); binding == nil || len(objects.Parents(binding)) == 0 {
				status.Ready++
			}
		}
		progress.Report(status)
		return done, writes, nil
	}, append(d.works.Signals(), d.bindings.Signals()...)...)
}

// inOrder converges the workloads and then everything, because Karmada writes a dependency's binding from its workloads'.
func (d *Demotion) inOrder(ctx context.Context, progress *engine.Progress, check func(*item) *pending) error {
	hasFollowers := func(i *item) bool {
		return slices.ContainsFunc(i.children, func(child *item) bool { return child.Role != graph.Prerequisite && child.moves() })
	}
	if workloads := d.Where(func(i *item) bool { return i.moves() && hasFollowers(i) }); len(workloads) > 0 {
		if err := d.converge(ctx, progress, workloads, check, d.Where(func(i *item) bool { return i.moves() && !hasFollowers(i) })...); err != nil {
			return err
		}
	}
	return d.converge(ctx, progress, d.Where((*item).moves), check)
}

// Preserve makes it safe to delete the Works of the members that get the objects back.
func (d *Demotion) Preserve(ctx context.Context, progress *engine.Progress) error {
	return d.inOrder(ctx, progress, d.untilPreserved)
}

func preserves(setting *bool) bool { return ptr.Deref(setting, false) }

func (d *Demotion) untilPreserved(i *item) *pending {
	binding := d.bindings.Of(i.Ref)
	if binding != nil && binding.DeletionTimestamp != nil {
		binding = nil
	}
	targets := objects.TargetsOf(binding)
	if added := targets.Difference(i.holders).Intersection(d.everyMember); len(added) > 0 && i.removed {
		return &pending{err: fault.New("%s was placed on %s after the plan was made", i.Ref, fault.Listed(sets.List(added))).Hintf("Run the same command again.")}
	}
	waiting := func() string { return fmt.Sprintf("waiting for Karmada to preserve %s", i.Ref) }
	for name := range i.leaving {
		work := d.works.Get(name, i.Work)
		switch {
		case targets.Has(name) && !preserves(binding.Spec.PreserveResourcesOnDeletion):
			return d.preserving(binding, waiting(), objects.BindingPatch{})
		case work == nil:
		case targets.Has(name) && !preserves(work.Spec.PreserveResourcesOnDeletion) && work.DeletionTimestamp == nil:
			// Karmada must write this itself: that shows that no earlier write of its own is still under way.
			if hidden := d.hiddenVersions[i]; binding.Spec.Resource.ResourceVersion != hidden && i.GroupKind == objects.NamespaceKind {
				// The namespace controller has written this Work last. Any change to the binding has it written again.
				return d.preserving(binding, waiting(), objects.BindingPatch{Resource: &objects.ResourcePatch{ResourceVersion: hidden}})
			}
			return &pending{detail: waiting()}
		case len(work.Finalizers) > 0 || !preserves(work.Spec.PreserveResourcesOnDeletion):
			return &pending{detail: waiting(), write: objects.PatchWork(d.Plane, work, kube.Metadata{Finalizers: &[]string{}}, true)}
		}
	}
	return nil
}

func (d *Demotion) preserving(binding *workv1alpha2.ResourceBinding, detail string, spec objects.BindingPatch) *pending {
	spec.Preserve = new(true)
	return &pending{detail: detail, write: objects.PatchBinding(d.Plane, binding, kube.Metadata{}, spec)}
}

// RemoveWorks deletes each binding, or takes the members out of it, and waits until their Works are gone.
func (d *Demotion) RemoveWorks(ctx context.Context, progress *engine.Progress) error {
	if err := d.converge(ctx, progress, d.Where((*item).moves), d.untilNoSenderIsMissing); err != nil {
		return err
	}
	return d.inOrder(ctx, progress, d.untilWorksGone)
}

func (d *Demotion) untilWorksGone(i *item) *pending {
	if next := d.untilPreserved(i); next != nil {
		return next
	}
	binding := d.bindings.Of(i.Ref)
	waiting := func() string { return fmt.Sprintf("waiting for Karmada to release %s", i.Ref) }
	narrows := binding != nil && binding.Spec.Placement != nil &&
		(d.allowsAny(*binding.Spec.Placement, i.leaving) || slices.ContainsFunc(sets.List(i.leaving), binding.Spec.TargetContains))
	if binding != nil && binding.DeletionTimestamp == nil && (i.removed || narrows) {
		// Karmada may delete its dependencies' Works with it, so they must preserve first.
		for _, child := range i.children {
			if child.moves() && child.Role != graph.Prerequisite {
				if next := d.untilPreserved(child); next != nil {
					return next
				}
			}
		}
		if d.together.Has(i) && len(binding.Finalizers) > 0 {
			return &pending{detail: waiting(), write: objects.PatchBinding(d.Plane, binding, kube.Metadata{Finalizers: &[]string{}}, objects.BindingPatch{})}
		}
		if i.removed {
			return &pending{detail: waiting(), write: &objects.Write{Version: binding, Do: func(ctx context.Context) error {
				return objects.ResourceBindings.In(d.Karmada.Dynamic, i.Namespace).Delete(ctx, binding.Name, objects.OnlyThisVersion(binding))
			}}}
		}
		clusters := objects.CountsOf(binding.Spec.Clusters).Without(i.leaving.Has).Targets()
		return d.preserving(binding, waiting(), objects.BindingPatch{Placement: without(*binding.Spec.Placement, sets.List(i.leaving)), Clusters: &clusters})
	}
	if retained := objects.Retained(binding); !i.removed && i.leaving.HasAny(retained.Members()...) {
		return d.preserving(binding, waiting(), objects.BindingPatch{RequiredBy: objects.Retaining(binding, retained.Without(i.leaving.Has))})
	}
	if binding != nil && (i.removed || len(objects.TargetsOf(binding).Intersection(i.leaving)) > 0) {
		return &pending{detail: waiting()}
	}
	for name := range i.leaving {
		if work := d.works.Get(name, i.Work); work != nil { // a Namespace's Work may have no binding that would delete it
			return &pending{detail: waiting(), write: &objects.Write{Version: work, Do: func(ctx context.Context) error {
				return d.Plane.Karmada.WorkV1alpha1().Works(work.Namespace).Delete(ctx, work.Name, objects.OnlyThisVersion(work))
			}}}
		}
	}
	return nil
}

package demote

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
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

// pending is what an item still waits for. If the installer can bring that about, write does, and only to this version of the object.
type pending struct {
	detail  string
	version metav1.Object
	write   func(context.Context) error
	err     error
}

// maxWritesPerRound keeps the versions that the writes name recent, and the count on the step moving.
const maxWritesPerRound = 64

// converge writes and waits until nothing is pending for any of the items at the same time. followers only count as progress.
func (d *Demotion) converge(ctx context.Context, progress *engine.Progress, items []*item, check func(*item) *pending, followers ...*item) error {
	tried := sets.New[string]()
	for {
		var writes []*pending
		err := kube.Until(ctx, func() (bool, error) {
			status, open := engine.Status{Ready: len(items), Desired: len(items)}, false
			for _, i := range items {
				next := check(i)
				if next == nil {
					continue
				}
				if next.err != nil {
					return false, next.err
				}
				status.Ready, open = status.Ready-1, true
				status.Detail = cmp.Or(status.Detail, next.detail)
				status.Hint = "Nothing is deleted on any member. Check karmada-controller-manager and the events of the object's binding, and run the same command again."
				if next.write == nil || len(writes) == maxWritesPerRound {
					continue
				}
				if version := string(next.version.GetUID()) + next.version.GetResourceVersion(); !tried.Has(version) {
					writes = append(writes, next)
					tried.Insert(version)
				}
			}
			// Karmada lets go of a workload only after each of its dependencies, which may take minutes.
			for _, i := range followers {
				if binding := d.bindings.Of(i.Ref); binding == nil || len(binding.Spec.RequiredBy) == 0 {
					status.Ready++
				}
			}
			status.Desired += len(followers)
			progress.Report(status)
			return !open || len(writes) > 0, nil
		}, append(d.works.Signals(), d.bindings.Signals()...)...)
		if err != nil || len(writes) == 0 {
			return err
		}
		if err := kube.Parallel(ctx, writes, func(ctx context.Context, next *pending) error {
			// After a conflict, the watch brings the newer version.
			if err := objects.IgnoreNotFound(next.write(ctx)); err != nil && !apierrors.IsConflict(err) {
				return fmt.Errorf("cannot change %s/%s in the control plane: %w", next.version.GetNamespace(), next.version.GetName(), err)
			}
			return nil
		}); err != nil {
			return err
		}
	}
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
			return d.patchBinding(i, binding, waiting(), bindingPatch{Preserve: true})
		case work == nil:
		case targets.Has(name) && !preserves(work.Spec.PreserveResourcesOnDeletion) && work.DeletionTimestamp == nil:
			// Karmada must write this itself: that shows that no earlier write of its own is still under way.
			if hidden := d.hiddenVersions[i]; binding.Spec.Resource.ResourceVersion != hidden && i.GroupKind == objects.NamespaceKind {
				// The namespace controller has written this Work last. Any change to the binding has it written again.
				return d.patchBinding(i, binding, waiting(), bindingPatch{Preserve: true, Resource: &versionPatch{hidden}})
			}
			return &pending{detail: waiting()}
		case len(work.Finalizers) > 0 || !preserves(work.Spec.PreserveResourcesOnDeletion):
			patch := kube.Patch(kube.Metadata{ResourceVersion: work.ResourceVersion, Finalizers: &[]string{}}, bindingPatch{Preserve: true})
			return &pending{detail: waiting(), version: work, write: func(ctx context.Context) error {
				_, err := d.Plane.Karmada.WorkV1alpha1().Works(work.Namespace).Patch(ctx, work.Name, types.MergePatchType, patch, objects.PatchOptions)
				return err
			}}
		}
	}
	return nil
}

// bindingPatch has the fields of a binding that a demotion changes. A Work has the first one too.
type bindingPatch struct {
	Preserve  bool                          `json:"preserveResourcesOnDeletion"`
	Resource  *versionPatch                 `json:"resource,omitempty"`
	Placement *policyv1alpha1.Placement     `json:"placement,omitempty"`
	Clusters  *[]workv1alpha2.TargetCluster `json:"clusters,omitempty"`
}

type versionPatch struct {
	ResourceVersion string `json:"resourceVersion"`
}

func (d *Demotion) patchBinding(i *item, binding *workv1alpha2.ResourceBinding, detail string, spec bindingPatch) *pending {
	return &pending{detail: detail, version: binding, write: func(ctx context.Context) error {
		patch := kube.Patch(kube.Metadata{ResourceVersion: binding.ResourceVersion}, spec)
		_, err := objects.ResourceBindings.In(d.Karmada.Dynamic, i.Namespace).Patch(ctx, binding.Name, types.MergePatchType, patch, objects.PatchOptions)
		return err
	}}
}

// RemoveWorks deletes each binding, or takes the members out of it, and waits until their Works are gone.
func (d *Demotion) RemoveWorks(ctx context.Context, progress *engine.Progress) error {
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
		// The Works of its dependencies go with it.
		for _, child := range i.children {
			if child.moves() && child.Role != graph.Prerequisite {
				if next := d.untilPreserved(child); next != nil {
					return next
				}
			}
		}
		if i.removed {
			return &pending{detail: waiting(), version: binding, write: func(ctx context.Context) error {
				return objects.ResourceBindings.In(d.Karmada.Dynamic, i.Namespace).Delete(ctx, binding.Name, objects.OnlyThisVersion(binding))
			}}
		}
		clusters := slices.DeleteFunc(append([]workv1alpha2.TargetCluster{}, binding.Spec.Clusters...),
			func(c workv1alpha2.TargetCluster) bool { return i.leaving.Has(c.Name) })
		return d.patchBinding(i, binding, waiting(), bindingPatch{Preserve: true, Placement: without(*binding.Spec.Placement, sets.List(i.leaving)), Clusters: &clusters})
	}
	if binding != nil && (i.removed || len(objects.TargetsOf(binding).Intersection(i.leaving)) > 0) {
		return &pending{detail: waiting()}
	}
	for name := range i.leaving {
		if work := d.works.Get(name, i.Work); work != nil { // a Namespace's Work may have no binding that would delete it
			return &pending{detail: waiting(), version: work, write: func(ctx context.Context) error {
				return d.Plane.Karmada.WorkV1alpha1().Works(work.Namespace).Delete(ctx, work.Name, objects.OnlyThisVersion(work))
			}}
		}
	}
	return nil
}

package placement

import (
	"context"
	"fmt"
	"slices"

	workv1alpha1 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/util"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Stop waits until the old copies are gone, or have shrunk.
func (m *Move) Stop(ctx context.Context, progress *engine.Progress) error {
	err := m.followMovers(ctx, progress, func(_, unfinished map[*item]*pending) map[*item]*pending { return unfinished })
	if err != nil {
		return err
	}
	// A dependency stays retained where its workload has gone, since anything on that member may use it.
	needed := slices.DeleteFunc(m.needs(m.movers()...), func(i *item) bool { return i.moves })
	return objects.Converge(ctx, func() (done bool, writes []*objects.Write, err error) {
		for _, i := range needed {
			binding := m.bindings.Of(i.Ref)
			if retained := objects.Retained(binding); len(retained) > 0 && objects.UnfinishedMove(binding) == nil {
				if rest := retained.Without(func(name string) bool { return m.isSentAnyway(binding, name) }); len(rest) < len(retained) {
					writes = append(writes, objects.PatchBinding(m.Plane, binding, kube.Metadata{}, objects.BindingPatch{RequiredBy: objects.Retaining(binding, rest)}))
				}
			}
		}
		return len(writes) == 0, writes, nil
	}, m.bindings.Signals()...)
}

// isSentAnyway asks the workloads' bindings too, since a dependency's record of them may be old.
func (m *Move) isSentAnyway(binding *workv1alpha2.ResourceBinding, member string) bool {
	return binding.Spec.TargetContains(member) || slices.ContainsFunc(objects.Parents(binding), func(parent workv1alpha2.BindingSnapshot) bool {
		planned := m.Related.Bindings[cache.NewObjectName(parent.Namespace, parent.Name)]
		if planned == nil || !objects.CountsOf(parent.Clusters).Has(member) || m.Known[objects.BoundRef(planned)] == nil {
			return false
		}
		current := m.bindings.Of(objects.BoundRef(planned))
		return current != nil && current.Spec.TargetContains(member)
	})
}

// untilStopped is called only while the new copies are ready. The mark on the binding goes last, since a rerun finds the move by it.
func (m *Move) untilStopped(i *item) *pending {
	binding, progress := m.bindings.Of(i.Ref), m.progress[i]
	if binding == nil {
		return nil
	}
	retained, stopping := objects.Retained(binding), ""
	for _, name := range m.memberNames() {
		work := m.works.Get(name, i.Work)
		if work == nil || binding.Spec.TargetContains(name) || objects.TargetsOf(binding).Has(name) && !retained.Has(name) {
			continue
		}
		if next := m.untilDeletable(i, work, name, retained.Has(name)); next != nil {
			return next
		}
		if !m.isDownNow(name) {
			stopping = name
		}
	}
	if len(retained) > 0 {
		release := objects.PatchBinding(m.Plane, binding, kube.Metadata{}, objects.BindingPatch{RequiredBy: objects.Retaining(binding, nil)})
		return waiting("the binding of %s", i.Ref).after(release)
	}
	progress.isReleased = true
	switch {
	case stopping != "":
		return waiting("%s to stop on %s", i.Ref, stopping)
	case !progress.isSwept:
		return waiting("the old copies of %s", i.Ref).after(&objects.Write{Version: binding, Purpose: "sweep", Do: func(ctx context.Context) error {
			err := m.sweep(ctx, i, binding)
			progress.isSwept = err == nil
			return err
		}})
	case len(progress.floors) > 0:
		return waiting("the override of %s", i.Ref).after(m.setFloors(i, binding, objects.Counts{}))
	}
	for _, target := range binding.Spec.Clusters {
		if next := m.untilShrunk(i, target); next != nil {
			return next
		}
	}
	if objects.UnfinishedMove(binding) != nil {
		unmark := kube.Metadata{Annotations: map[string]*string{objects.MoveAnnotation: nil}}
		return waiting("the binding of %s", i.Ref).after(objects.PatchBinding(m.Plane, binding, unmark, objects.BindingPatch{}))
	}
	return nil
}

// untilShrunk also takes the move's override out of a Work's record of them. Karmada leaves that once no override applies.
func (m *Move) untilShrunk(i *item, target workv1alpha2.TargetCluster) *pending {
	work := m.works.Get(target.Name, i.Work)
	if work == nil || !slices.Equal(overridesOfReplicas(work), []string{i.MoveOverrideRef().Name}) {
		return nil
	}
	next := waiting("%s to shrink on %s", i.Ref, target.Name)
	if replicasIn(work) != target.Replicas {
		return next
	}
	record := util.AppliedOverrides
	if i.Namespace == "" {
		record = util.AppliedClusterOverrides
	}
	return next.after(objects.PatchWork(m.Plane, work, kube.Metadata{Annotations: map[string]*string{record: nil}}, ptr.Deref(work.Spec.PreserveResourcesOnDeletion, false)))
}

// untilDeletable has one member's copy go with its Work. The policy still preserves every other.
func (m *Move) untilDeletable(i *item, work *workv1alpha1.Work, member string, isRetained bool) *pending {
	switch {
	case work.DeletionTimestamp != nil && !m.isDownNow(member):
		return nil
	case !i.mayStopOn(member) && isRetained:
		return &pending{err: fault.New("the scheduler has taken %s off %s, which the plan did not show", i.Ref, member).
			Hintf("It still runs there. Run the same command again to see the new plan.")}
	case !i.mayStopOn(member): // it is from a failover, and the copy is listed once its member is back
		return nil
	case len(reportedIn(work).Active) > 0 && i.GroupKind == objects.CronJobKind && !m.isDownNow(member):
		return waiting("the Job of %s to end on %s", i.Ref, member)
	case ptr.Deref(work.Spec.PreserveResourcesOnDeletion, false):
		return waiting("the Work for %s on %s", i.Ref, member).after(objects.PatchWork(m.Plane, work, kube.Metadata{}, false))
	}
	return nil
}

// sweep deletes the copies that the plan has listed and that no Work has taken along, each only by its UID.
func (m *Move) sweep(ctx context.Context, i *item, binding *workv1alpha2.ResourceBinding) error {
	for name, planned := range i.Copies {
		if !i.mayStopOn(name) || binding.Spec.TargetContains(name) || m.isDownNow(name) {
			continue
		}
		client := i.On(m.Member(name))
		live, err := objects.Find(ctx, client, i.Name)
		if live != nil && live.GetUID() == planned.GetUID() && (objects.WasPreserved(live) || objects.IsManaged(live)) {
			err = client.Delete(ctx, i.Name, metav1.DeleteOptions{
				Preconditions: metav1.NewUIDPreconditions(string(live.GetUID())), PropagationPolicy: new(metav1.DeletePropagationBackground),
			})
		}
		if objects.IgnoreNotFound(err) != nil {
			return fmt.Errorf("on member %s: %w", name, err)
		}
	}
	return nil
}

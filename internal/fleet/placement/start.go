package placement

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Start waits until every new copy is ready. Meanwhile it stops the old ones of each namespace that has got so far.
// The workloads of a namespace call each other, so none of them stops before all are ready.
func (m *Move) Start(ctx context.Context, progress *engine.Progress) error {
	return m.followMovers(ctx, progress, func(unready, _ map[*item]*pending) map[*item]*pending { return unready })
}

// followMovers runs the rest of a move. It returns when nothing is pending in the map that awaited chooses.
func (m *Move) followMovers(ctx context.Context, progress *engine.Progress, awaited func(unready, unfinished map[*item]*pending) map[*item]*pending) error {
	movers := m.movers()
	if len(movers) == 0 {
		return engine.Skip("nothing moves")
	}
	return m.convergeWith(ctx, progress, movers, func() (map[*item]*pending, []*objects.Write) {
		unready, unfinished, lateNamespaces := map[*item]*pending{}, map[*item]*pending{}, sets.New[string]()
		for _, i := range movers {
			if unready[i] = m.untilReady(i); unready[i] != nil {
				lateNamespaces.Insert(i.Namespace)
			}
		}
		var writes []*objects.Write
		for _, i := range movers {
			if lateNamespaces.Has(i.Namespace) {
				unfinished[i] = cmp.Or(unready[i], waiting("the other workloads of namespace %s", i.Namespace))
			} else if unfinished[i] = m.untilStopped(i); unfinished[i] != nil {
				writes = append(writes, unfinished[i].write)
			}
		}
		progress.ShowReplicas(m.replicas(movers))
		return awaited(unready, unfinished), writes
	})
}

// untilReady is nil once the members that the scheduler has assigned run the workload.
func (m *Move) untilReady(i *item) *pending {
	binding, progress := m.bindings.Of(i.Ref), m.progress[i]
	switch {
	case binding == nil && i.binding != nil, progress.isReleased: // it was deleted meanwhile, or its old copies are gone
		return nil
	case binding == nil || i.entry != nil && !hasPlacement(binding, i.placement()):
		return waiting("Karmada to give %s its new placement", i.Ref)
	}
	assigned := objects.CountsOf(binding.Spec.Clusters)
	if assigned.Has(i.leaves) { // a taint does not apply to a member that is assigned already
		clusters := assigned.Without(func(name string) bool { return name == i.leaves }).Targets()
		return waiting("%s to leave %s", i.Ref, i.leaves).after(objects.PatchBinding(m.Plane, binding, kube.Metadata{}, objects.BindingPatch{Clusters: &clusters}))
	}
	if !isScheduled(binding) || binding.Generation <= progress.askedAt {
		return waiting("the scheduler to place %s", i.Ref)
	}
	if i.after != nil && !maps.Equal(assigned, i.after) || i.after == nil && i.returnsTo != "" && !assigned.Has(i.returnsTo) {
		if write := m.reschedule(i, binding); write != nil {
			return waiting("the scheduler to place %s again", i.Ref).after(write)
		}
	}
	if floors := progress.floors.Without(func(name string) bool { return assigned[name] >= progress.floors[name] }); len(floors) < len(progress.floors) {
		return waiting("the override of %s", i.Ref).after(m.setFloors(i, binding, floors))
	}
	running := assigned.Without(m.isDownNow)
	for _, name := range running.Members() {
		if next := cmp.Or(m.untilApplied(i, name), m.untilRunning(i, name, running[name])); next != nil {
			return next
		}
	}
	// A member that is down does not hold up the move if the others have all the replicas.
	if total := util.GetSumOfReplicas(running.Targets()); len(running) < len(assigned) && (len(running) == 0 || total < binding.Spec.Replicas) {
		return waiting("%s, which is not ready", fault.Listed(assigned.Without(running.Has).Members()))
	}
	return nil
}

func (m *Move) isDownNow(member string) bool {
	record, found := m.clusters.Get("", member)
	return !found || !util.IsClusterReady(&record.Status) || m.isDown(member) && record.Spec.SyncMode == clusterv1alpha1.Pull
}

// reported has the fields that Karmada copies from a member's workload.
type reported struct {
	ReadyReplicas *int32     `json:"readyReplicas"`
	Active        []struct{} `json:"active"`
	health        workv1alpha1.ResourceHealth
}

func reportedIn(work *workv1alpha1.Work) (status reported) {
	if work != nil && len(work.Status.ManifestStatuses) > 0 {
		first := work.Status.ManifestStatuses[0]
		if status.health = first.Health; first.Status != nil {
			_ = json.Unmarshal(first.Status.Raw, &status) // a kind may use these names for other things
		}
	}
	return status
}

// untilRunning needs the count as well as Karmada's health, which is from before the last change for a moment.
func (m *Move) untilRunning(i *item, member string, assigned int32) *pending {
	work := m.works.Get(member, i.Work)
	if work == nil {
		return waiting("the Work for %s on %s", i.Ref, member)
	}
	status := reportedIn(work)
	if slices.ContainsFunc(overridesOfReplicas(work), func(name string) bool { return name != i.MoveOverrideRef().Name }) {
		assigned = replicasIn(work)
	} else if i.Existing.GetLabels()[util.RetainReplicasLabel] == util.RetainReplicasValue { // the member scales it
		assigned = min(assigned, 1)
	}
	// Kubernetes' own kinds leave out a count of zero.
	hasCount := status.ReadyReplicas != nil || i.Group == appsv1.GroupName
	if hasCount && ptr.Deref(status.ReadyReplicas, 0) < assigned || status.health != workv1alpha1.ResourceHealthy && i.GroupKind != objects.JobKind {
		return waiting("%s to be ready on %s", i.Ref, member)
	}
	return nil
}

// replicas adds up those of the moving workloads, for the live view.
func (m *Move) replicas(movers []*item) (members []event.Replicas) {
	for _, name := range m.memberNames() {
		sum := event.Replicas{Member: name}
		for _, i := range movers {
			after := i.after
			if binding := m.bindings.Of(i.Ref); binding != nil && after == nil {
				after = objects.CountsOf(binding.Spec.Clusters)
			}
			sum.From, sum.To = sum.From+int(i.before[name]), sum.To+int(after[name])
			if work := m.works.Get(name, i.Work); work != nil && work.DeletionTimestamp == nil && !m.isDownNow(name) {
				sum.Ready += int(ptr.Deref(reportedIn(work).ReadyReplicas, 0))
			}
		}
		if sum.From+sum.To+sum.Ready > 0 {
			members = append(members, sum)
		}
	}
	return members
}

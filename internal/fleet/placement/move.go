package placement

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/apps"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/report"
)

// Move applies a plan, once. Begin comes first; then its steps, which the package steps puts in order.
type Move struct {
	// Plan is nil until Begin has accepted one.
	*Plan
	target  karmada.Target
	planner Planner

	works    objects.Works
	bindings objects.Bindings
	clusters *kube.WatchCache[*clusterv1alpha1.Cluster]
	// progress has what the run has done for each item.
	progress map[*item]*itemProgress
	// policies maps each *group to its policy, as the API server last returned it.
	policies sync.Map
	causes   causes
}

type itemProgress struct {
	// floors are the replicas that an override keeps on each member. It is nil while there is none.
	floors objects.Counts
	// reschedulings counts the times that the scheduler was asked again.
	reschedulings int
	// askedAt is the generation that the binding had then.
	askedAt int64
	// isReleased is set once the old copies are no longer retained, and isSwept once those without a Work are deleted too.
	isReleased, isSwept bool
}

// New returns a move that has sent no request yet.
func New(target karmada.Target, planner Planner) *Move {
	return &Move{target: target, planner: planner, progress: map[*item]*itemProgress{}}
}

func (m *Move) makePlan(ctx context.Context) (*Plan, error) {
	return graph.WithinTimeout(ctx, m.target, func(ctx context.Context) (*Plan, error) { return m.planner(ctx, m.target) })
}

// Preview makes a plan and describes it. The error may be the plan's refusal.
func (m *Move) Preview(ctx context.Context) (engine.Plan, error) {
	plan, err := m.makePlan(ctx)
	if err != nil {
		return engine.Plan{}, err
	}
	return plan.Describe(), plan.Refusal()
}

// Begin makes the plan again, since the fleet may have changed while the user read it. It only reads.
func (m *Move) Begin(ctx context.Context, emit event.Sink) error {
	plan, err := m.makePlan(ctx)
	if err != nil {
		return err
	}
	if err := cmp.Or(plan.Refusal(), engine.Review(ctx, plan.Describe(), emit)); err != nil {
		return err
	}
	m.Plan = plan
	namespaces, members := sets.New[string](), sets.New(plan.MemberNames()...)
	for _, i := range m.Items {
		m.progress[i] = &itemProgress{}
		namespaces.Insert(i.Namespace)
		if i.moves {
			members.Insert(i.before.Members()...).Insert(i.arrivals()...)
		}
	}
	members.Insert(slices.Collect(maps.Keys(m.unreachable))...)
	m.works, m.bindings = objects.WatchWorks(ctx, m.Plane, sets.List(members)), objects.WatchBindings(ctx, m.Plane, sets.List(namespaces.Delete("")))
	m.clusters = kube.Watch[*clusterv1alpha1.Cluster](ctx, m.Plane.Karmada.ClusterV1alpha1().Clusters(), kube.Selector{})
	m.causes.trace = func(ctx context.Context, i *item) (*report.Trace, error) {
		return apps.Trace(ctx, m.Plane, graph.NameOf(i.Ref), m.direct)
	}
	return nil
}

// pending is what an item still waits for. If the installer can bring that about, write does.
type pending struct {
	detail string
	write  *objects.Write
	err    error
}

func waiting(format string, args ...any) *pending {
	return &pending{detail: "waiting for " + fmt.Sprintf(format, args...)}
}

func (p *pending) after(write *objects.Write) *pending {
	p.write = write
	return p
}

// converge writes and waits until nothing is pending for any of the items.
func (m *Move) converge(ctx context.Context, progress *engine.Progress, items []*item, check func(*item) *pending) error {
	return m.convergeWith(ctx, progress, items, func() (open map[*item]*pending, more []*objects.Write) {
		open = map[*item]*pending{}
		for _, i := range items {
			open[i] = check(i)
		}
		return open, nil
	})
}

// convergeWith also makes the writes that survey returns for items that the step does not wait for.
func (m *Move) convergeWith(ctx context.Context, progress *engine.Progress, items []*item, survey func() (map[*item]*pending, []*objects.Write)) error {
	defer engine.InBackground(ctx, m.causes.search)()
	return objects.Converge(ctx, func() (done bool, writes []*objects.Write, err error) {
		open, writes := survey()
		status := engine.Status{Desired: len(items), Hint: "Nothing old is stopped before the new is ready. Run the same command again to go on."}
		var late []*item
		for _, i := range items {
			next := open[i]
			if next == nil {
				status.Ready++
				continue
			}
			if next.err != nil {
				return false, nil, next.err
			}
			late, writes, status.Detail = append(late, i), append(writes, next.write), cmp.Or(status.Detail, next.detail)
		}
		m.causes.explain(late, &status)
		progress.Report(status)
		return len(late) == 0, writes, nil
	}, slices.Concat(m.works.Signals(), m.bindings.Signals(), []kube.Signal{m.clusters, kube.Every(time.Second)})...)
}

// SetTaint closes the member of a drain, and opens that of an uncordon.
func (m *Move) SetTaint(ctx context.Context, _ *engine.Progress) error {
	name, drained := cmp.Or(m.closes, m.opens), m.closes != ""
	return kube.RetryOnConflict(ctx, func() error {
		record, err := m.Plane.Karmada.ClusterV1alpha1().Clusters().Get(ctx, name, metav1.GetOptions{})
		if err != nil || karmadaapi.IsDrained(record) == drained {
			return err
		}
		record.Spec.Taints = withDrainedTaint(record, drained)
		_, err = m.Plane.Karmada.ClusterV1alpha1().Clusters().Update(ctx, record, metav1.UpdateOptions{FieldManager: kube.FieldManager})
		return err
	})
}

// CheckEmpty is the last step of a drain.
func (m *Move) CheckEmpty(context.Context, *engine.Progress) error {
	stuck := m.stuck()
	if len(stuck) == 0 {
		return nil
	}
	var reasons []string
	for _, i := range stuck {
		reasons = append(reasons, fmt.Sprintf("%s, because %s", i.Ref, i.whyStays))
	}
	return fault.New("%s could not move off %s: %s", fault.Counted(len(stuck), "workload"), m.closes, fault.FirstFew(reasons)).
		WithCommand("The member is closed, and the rest has moved. Remove those causes, and run", m.installer(m.command...))
}

// Finish fills in the result. Nothing is reverted: both the old and the new copies keep running.
func (m *Move) Finish(_ context.Context, emit event.Sink, result *event.Result) {
	switch {
	case m.Plan == nil:
	case result.OK:
		m.summarize(result)
		result.Outputs["workloads"] = strconv.Itoa(len(m.movers()))
	default:
		result.Outputs["state"] = "unfinished"
		if undo := m.undoCommand(); undo != nil && slices.ContainsFunc(m.movers(), func(i *item) bool { return objects.UnfinishedMove(m.bindings.Of(i.Ref)) != nil }) {
			emit(fault.Warning.Findingf("The move has not finished. An old copy runs on until the new ones of its namespace are ready.").
				WithHint(fault.CommandHint("Run the same command again to go on. To go back", m.installer(undo...))).Notice())
		}
	}
}

// undoCommand names the members that had the workloads first. It is nil if there were none.
func (m *Move) undoCommand() []string {
	if m.closes != "" {
		return []string{"uncordon", m.closes}
	}
	if m.opens != "" {
		return []string{"drain", m.opens}
	}
	members, isSplit := sets.New[string](), false
	for _, i := range m.movers() {
		if i.binding != nil {
			first := objects.Retained(i.binding)
			if len(first) == 0 {
				first, isSplit = i.before, isSplit || i.binding.Spec.Placement != nil && i.binding.Spec.Placement.ReplicaSchedulingType() == policyv1alpha1.ReplicaSchedulingTypeDivided
			}
			members.Insert(first.Members()...)
		}
	}
	if len(members) == 0 {
		return nil
	}
	undo := slices.Concat(m.command[:slices.Index(m.command, "-C")], []string{"-C", strings.Join(sets.List(members), ",")})
	if isSplit {
		undo = append(undo, "--split")
	}
	return undo
}

// Package placement changes the members of running workloads, for place, drain and uncordon.
//
// All three are one move. It retains the old copies, lets Karmada's scheduler assign the new ones, and stops the old
// ones only when the new ones are ready. No timer ends a move, and each state on the way is one to continue from.
package placement

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/controlplane/status"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

// item is an object, with what the plan does to it.
type item struct {
	*graph.Item
	// binding is as the plan has read it. It and policy are nil if the object has none.
	binding *workv1alpha2.ResourceBinding
	policy  *policyv1alpha1.PropagationPolicy
	class   objects.Class
	// whyPinned is set for that class.
	whyPinned string
	// entry is set if the object is, or will be, under a policy of karmada-install's.
	entry *entry

	// before has the members that have a Work. after is nil if the scheduler has a choice among the candidates.
	before, after objects.Counts
	// candidates are the members that may get a copy, now or in a failover.
	candidates []string
	// moves is set for a workload whose copies the run starts, resizes or stops. Any other object only gets more members.
	moves bool
	// whyStays is set for a workload that was meant to move.
	whyStays string
	// leaves is the member that is drained, and returnsTo the one that is opened.
	leaves, returnsTo string
	// takenOver says what would change in each unmanaged copy that Karmada is to manage.
	takenOver map[string][]string
}

// arrivals are the members that get the object, or may. Among them are those on which a run that was stopped has not got it applied.
func (i *item) arrivals() []string {
	return slices.DeleteFunc(sets.List(sets.New(i.candidates...).Insert(i.after.Members()...)), func(member string) bool {
		isWanted := i.moves || i.entry != nil && i.entry.added.Has(member)
		return i.before.Has(member) && (!isWanted || objects.AppliedOn(i.binding, member))
	})
}

// isLeftover reports whether a member has a copy that Karmada once managed, and has no Work for, as after a failover.
func (i *item) isLeftover(member string) bool {
	live := i.Copies[member]
	return live != nil && !i.before.Has(member) && (objects.WasPreserved(live) || objects.IsManaged(live))
}

// mayStopOn reports whether the plan shows that the copy on a member may be deleted.
func (i *item) mayStopOn(member string) bool {
	return i.moves && (i.before.Has(member) || i.isLeftover(member)) && !i.after.Has(member)
}

// placement is the one that the object will have.
func (i *item) placement() *policyv1alpha1.Placement {
	if i.entry != nil {
		return &i.entry.spec.Placement
	}
	return i.binding.Spec.Placement
}

// Plan is everything that a move would do.
type Plan struct {
	graph.Set[*item]
	// summary says what is planned, and command has the words that continue it.
	summary string
	command []string
	direct  karmada.Direct
	// overwrites accepts every conflict.
	overwrites bool
	// closes and opens name a member whose taint changes.
	closes, opens string

	records map[string]*clusterv1alpha1.Cluster
	// unreachable says why a member could not be read.
	unreachable map[string]error
	// touched are karmada-install's policies that hold the objects. They become the groups.
	touched []*policyv1alpha1.PropagationPolicy
	entries []*entry
	groups  []*group

	// conclude fills in the result of a run that has succeeded.
	conclude func(*event.Result)
}

// Planner makes a plan with nothing but reads and dry runs. Reasons to refuse are in its findings.
type Planner func(context.Context, karmada.Target) (*Plan, error)

func open(ctx context.Context, target karmada.Target, selection graph.Selection) (*Plan, error) {
	g, err := graph.Open(ctx, target, selection)
	if err != nil {
		return nil, err
	}
	p := &Plan{Set: graph.Set[*item]{Graph: g}, direct: selection.Direct, records: map[string]*clusterv1alpha1.Cluster{}, unreachable: map[string]error{}}
	members, err := g.Plane.Members(ctx)
	if err != nil {
		return nil, err
	}
	silent, err := rollout.SilentAgents(ctx, g.Plane.API, members...)
	for n, record := range members {
		p.records[record.Name] = &members[n]
		if member := status.MemberOf(&record, silent[record.Name]); !member.Ready {
			p.unreachable[record.Name] = notReady{member.Cause}
		}
	}
	return p, err
}

type notReady struct{ cause string }

func (e notReady) Error() string { return "it is not ready: " + e.cause }

func (p *Plan) isDown(member string) bool {
	_, down := errors.AsType[notReady](p.unreachable[member])
	return down || p.records[member] == nil
}

func (p *Plan) memberNames() []string { return slices.Sorted(maps.Keys(p.records)) }

// explore reads the selected objects and some more, with all that shares a policy of karmada-install's with them.
func (p *Plan) explore(ctx context.Context, selection graph.Selection, more []objects.Ref) error {
	for first := true; first || len(more) > 0; first = false {
		if err := p.ExploreKarmada(ctx, selection, more); err != nil {
			return err
		}
		p.Set = graph.Extend(p.Graph, p.newItem)
		for _, i := range p.Items {
			if i.policy != nil && objects.IsPromotion(i.policy) {
				p.touch(i.policy, first && i.Depth == 0)
			}
		}
		selection, more = graph.Selection{}, nil
		for _, binding := range p.Related.Bindings {
			if ref := objects.BoundRef(binding); p.Known[ref] == nil && slices.Contains(p.touched, p.Related.Policy(objects.ClaimOf(binding))) {
				more = append(more, ref)
			}
		}
	}
	p.collectEntries()
	return nil
}

func (p *Plan) newItem(of *graph.Item) *item {
	i := &item{Item: of, binding: p.Related.OwnBinding(of.Ref), before: objects.Counts{}, takenOver: map[string][]string{}}
	if i.Existing == nil {
		return i
	}
	i.policy = p.Related.Policy(objects.ClaimOf(i.Existing))
	i.class, i.whyPinned = p.Interpreter.ClassOf(i.Existing)
	if i.binding != nil {
		i.before = copiesOf(i.binding)
		for member := range objects.TargetsOf(i.binding) {
			i.before = i.before.Union(objects.Counts{member: 0})
		}
	}
	i.after = i.before
	return i
}

// copiesOf has those that are assigned, those that are retained, and those that Karmada is evicting.
func copiesOf(binding *workv1alpha2.ResourceBinding) objects.Counts {
	copies := objects.CountsOf(binding.Spec.Clusters).Union(objects.Retained(binding))
	for _, task := range binding.Spec.GracefulEvictionTasks {
		copies = copies.Union(objects.Counts{task.FromCluster: ptr.Deref(task.Replicas, 0)})
	}
	return copies
}

// needs returns all that some items depend on, at any depth.
func (p *Plan) needs(items ...*item) (needed []*item) {
	seen := sets.New(items...)
	for queue := slices.Clone(items); len(queue) > 0; queue = queue[1:] {
		for _, child := range p.Of(queue[0].Children) {
			if !seen.Has(child) {
				seen.Insert(child)
				needed, queue = append(needed, child), append(queue, child)
			}
		}
	}
	return needed
}

func (p *Plan) movers() []*item { return p.Where(func(i *item) bool { return i.moves }) }

// readMembers reads the copies on the members that the plan involves, and on some more. One that does not answer is only noted.
func (p *Plan) readMembers(ctx context.Context, more ...string) error {
	involved := p.Where(func(i *item) bool { return i.moves || len(i.arrivals()) > 0 })
	members := sets.New(more...)
	for _, i := range involved {
		members.Insert(i.arrivals()...).Insert(i.before.Members()...)
	}
	for _, name := range sets.List(members) {
		if !p.isDown(name) {
			if err := p.Reach(ctx, graph.Selection{Direct: p.direct}, []string{name}); err != nil {
				p.unreachable[name] = err
			}
		}
	}
	return cmp.Or(ctx.Err(), graph.FetchCopies(ctx, p.Graph, involved))
}

// Refusal says why the plan must not be applied, or is nil.
func (p *Plan) Refusal() error {
	return p.FirstRefusal(func(fault.Finding) bool { return p.overwrites })
}

func (p *Plan) installer(words ...string) string {
	return p.Plane.Commands.Installer(words[0], words[1:]...)
}

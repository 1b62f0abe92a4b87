package placement

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

// Drain closes a member to new work, and moves what can move.
type Drain struct {
	Member string
	// To gets the workloads whose policy karmada-install has made, if that names no other member.
	To        string
	Direct    karmada.Direct
	Overwrite bool
}

// Uncordon opens a member again.
type Uncordon struct {
	Member string
	// Rebalance also brings back the replicas that are split, and the workloads that went to a standby.
	Rebalance bool
	Direct    karmada.Direct
	Overwrite bool
}

// plainKinds are never workloads, so they are read only if a workload needs them.
var plainKinds = sets.New(objects.ConfigMapKind, objects.SecretKind, objects.ServiceKind, objects.AccountKind, objects.NamespaceKind, objects.CRDKind)

// openForMember reads the objects of the bindings that concern a member.
func openForMember(ctx context.Context, target karmada.Target, name string, direct karmada.Direct,
	concerns func(*Plan, *workv1alpha2.ResourceBinding) bool) (*Plan, error) {
	p, err := open(ctx, target, graph.Selection{Direct: direct})
	if err != nil {
		return nil, err
	}
	if _, err := p.Plane.Member(ctx, name); err != nil {
		return nil, err
	}
	var refs []objects.Ref
	for _, binding := range p.Related.Bindings {
		ref := objects.BoundRef(binding)
		if !plainKinds.Has(ref.GroupKind) && ref.Group != rbacv1.GroupName && binding.DeletionTimestamp == nil && concerns(p, binding) {
			refs = append(refs, ref)
		}
	}
	return p, p.explore(ctx, graph.Selection{}, refs)
}

// Plan is a Planner.
func (d Drain) Plan(ctx context.Context, target karmada.Target) (*Plan, error) {
	if d.To == d.Member {
		return nil, fault.Usagef("--to names the member that is drained")
	}
	p, err := openForMember(ctx, target, d.Member, d.Direct, func(_ *Plan, binding *workv1alpha2.ResourceBinding) bool {
		return copiesOf(binding).Has(d.Member) || objects.TargetsOf(binding).Has(d.Member) || d.isUnfinishedIn(binding)
	})
	if err != nil {
		return nil, err
	}
	p.command, p.overwrites, p.closes = []string{"drain", d.Member}, d.Overwrite, d.Member
	if d.To != "" {
		if _, err := p.Plane.Member(ctx, d.To); err != nil {
			return nil, err
		}
		p.command = append(p.command, "--to", d.To)
	}
	sent := p.decideDrain(d)
	if err := p.readMembers(ctx); err != nil {
		return nil, err
	}
	if len(sent.members) > 0 {
		p.checkDestination(sent)
	}
	if err := p.checkEach(ctx); err != nil {
		return nil, err
	}
	p.summary = fmt.Sprintf("This is the plan to drain %s. It gets no new work, and nothing that holds data is deleted.", d.Member)
	p.conclude = func(result *event.Result) {
		result.Outputs["state"], result.Summary = "drained", fmt.Sprintf("Member %s is drained.", d.Member)
		result.Next = []string{p.installer("uncordon", d.Member, "--rebalance")}
	}
	return p, nil
}

func (d Drain) isUnfinishedIn(binding *workv1alpha2.ResourceBinding) bool {
	command := objects.UnfinishedMove(binding)
	return len(command) > 1 && command[0] == "drain" && command[1] == d.Member
}

// decideDrain returns the destination that it has given to the workloads whose own policy had none.
func (p *Plan) decideDrain(d Drain) (sent destination) {
	var homeless []*item
	for _, i := range p.Where(func(i *item) bool {
		return i.Existing != nil && (i.before.Has(d.Member) || d.isUnfinishedIn(i.binding))
	}) {
		if i.whyStays = whyImmovable(i); i.whyStays != "" || i.class == objects.Kept {
			continue
		}
		i.leaves = d.Member
		p.predict(i)
		switch {
		case p.whyClosed(p.specOf(i), d.Member) == "" && objects.Allows(*i.placement(), p.records[d.Member]):
			i.stay(fmt.Sprintf("%s tolerates the taint %s", objects.ClaimOf(i.binding), karmadaapi.DrainedTaint))
		case len(i.after)+len(i.candidates) > 0:
			i.moves = true
		case i.entry != nil:
			homeless = append(homeless, i)
		default:
			i.stay(fmt.Sprintf("%s allows no other member that can take it", objects.ClaimOf(i.binding)))
		}
	}
	open := slices.DeleteFunc(p.memberNames(), func(name string) bool {
		return name == d.Member || p.isDown(name) || karmadaapi.IsDrained(p.records[name])
	})
	if d.To != "" {
		open = []string{d.To}
	}
	if len(open) == 1 && len(homeless) > 0 {
		sent = destination{members: open}
		p.send(homeless, sent)
		for _, e := range p.entries { // those that are created later follow
			if e.item == nil && e.class == objects.Movable && slices.ContainsFunc(homeless, func(i *item) bool { return i.policy == e.from }) {
				p.setDestination(e, sent)
			}
		}
	} else {
		for _, i := range homeless {
			i.stay("its policy names no other member that can take it; give one with --to")
		}
	}
	p.predictOwn()
	p.regroup()
	return sent
}

// whyImmovable returns "" for a workload that can move, and for an object that is not a workload.
func whyImmovable(i *item) string {
	switch {
	case i.class == objects.Kept:
		return ""
	case i.class == objects.Pinned:
		return i.whyPinned
	case i.GroupKind == objects.DaemonSetKind:
		return "it serves the member's nodes"
	case i.policy == nil:
		return "no policy has claimed it"
	case i.Existing.GetLabels()[karmadaapi.HiddenLabel] != "":
		return objects.ClaimantOf(i.Existing) + " has hidden it from its policy"
	case len(objects.Parents(i.binding)) > 0:
		return "it is sent along with another object"
	}
	return ""
}

// stay takes a workload out of the move.
func (i *item) stay(why string) {
	i.moves, i.whyStays, i.after, i.candidates, i.leaves, i.returnsTo = false, why, i.before, nil, "", ""
}

// isStuck reports whether a workload that holds no data cannot move.
func (i *item) isStuck() bool {
	return i.whyStays != "" && i.class == objects.Movable && i.GroupKind != objects.DaemonSetKind
}

// checkEach leaves a workload with a problem where it is, so that the others still move. That is impossible if its policy changes.
func (p *Plan) checkEach(ctx context.Context) error {
	problems, err := p.check(ctx)
	staying := map[*item]string{}
	for _, problem := range problems {
		i := problem.item
		keepsMembers := i.entry == nil || equality.Semantic.DeepEqual(i.placement().ClusterAffinity, i.entry.from.Spec.Placement.ClusterAffinity)
		switch {
		case problem.Severity <= fault.Warning, problem.Severity == fault.Conflict && p.overwrites, i.class != objects.Movable, !keepsMembers:
			p.Report(problem.Severity, problem.Hint, "%s", problem.Cause)
		case i.moves && i.returnsTo != "" && !problem.isSuspension && i.binding.Spec.Placement.ReplicaSchedulingType() == policyv1alpha1.ReplicaSchedulingTypeDuplicated:
			p.Report(problem.Severity, problem.Hint, "%s", problem.Cause) // it would come back by itself
		case i.moves:
			staying[i] = cmp.Or(staying[i], problem.Cause)
		}
	}
	for i, why := range staying {
		i.stay(why)
	}
	return err
}

// Plan is a Planner.
func (u Uncordon) Plan(ctx context.Context, target karmada.Target) (*Plan, error) {
	drain := Drain{Member: u.Member}
	isUnfinished := func(binding *workv1alpha2.ResourceBinding) bool {
		command := objects.UnfinishedMove(binding)
		return drain.isUnfinishedIn(binding) || len(command) > 1 && command[0] == "uncordon" && command[1] == u.Member
	}
	mayReturn := func(p *Plan, binding *workv1alpha2.ResourceBinding) bool {
		placement := binding.Spec.Placement
		if placement == nil || !objects.Allows(*placement, p.records[u.Member]) || binding.Spec.TargetContains(u.Member) {
			return isUnfinished(binding)
		}
		byItself := placement.ReplicaSchedulingType() == policyv1alpha1.ReplicaSchedulingTypeDuplicated && len(placement.ClusterAffinities)+len(placement.SpreadConstraints) == 0
		return u.Rebalance || byItself || isUnfinished(binding)
	}
	p, err := openForMember(ctx, target, u.Member, u.Direct, mayReturn)
	if err != nil {
		return nil, err
	}
	p.command, p.overwrites, p.opens = []string{"uncordon", u.Member}, u.Overwrite, u.Member
	if u.Rebalance {
		p.command = append(p.command, "--rebalance")
	}
	for _, i := range p.Where(func(i *item) bool { return i.class == objects.Movable && i.binding != nil && mayReturn(p, i.binding) }) {
		if whyImmovable(i) == "" && (!p.isDown(u.Member) || isUnfinished(i.binding)) {
			i.moves, i.returnsTo = true, u.Member
			p.predict(i)
		}
	}
	p.regroup()
	if err := p.readMembers(ctx); err != nil {
		return nil, err
	}
	p.dropSettled()
	p.summary = fmt.Sprintf("This is the plan to open %s again.", u.Member)
	p.conclude = func(result *event.Result) {
		result.Outputs["state"], result.Summary = "open", fmt.Sprintf("Member %s is open for new work.", u.Member)
	}
	return p, p.checkEach(ctx)
}

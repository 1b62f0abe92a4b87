package placement

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/karmada-io/karmada/pkg/util"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// Request is a placement that the user asked for. The members of its selection are the ones to run on.
type Request struct {
	graph.Selection
	// Split divides the replicas evenly. Weights divides them otherwise.
	Split   bool
	Weights map[string]int
	// Failover lets the workloads leave a member that is down. Standby are members that get them only then.
	Failover bool
	Standby  []string
	// Unpinned are workloads that are placed like the others, although they are pinned.
	Unpinned  []graph.Name
	Overwrite bool
}

const maxWeight = 1000

// Validate refuses a request that no cluster could accept.
func (r Request) Validate() error {
	weighted := slices.Sorted(maps.Keys(r.Weights))
	switch {
	case len(r.Members) == 0:
		return fault.Usagef("no member was given").Hintf("Name the members to run on with -C.")
	case r.Split && r.Weights != nil:
		return fault.Usagef("--split divides the replicas evenly, and --weights otherwise").Hintf("Give one or the other.")
	case r.Weights != nil && !slices.Equal(weighted, slices.Sorted(slices.Values(r.Members))):
		return fault.Usagef("--weights names %s, and -C names %s", fault.Listed(weighted), fault.Listed(r.Members)).Hintf("Give each member one weight.")
	case slices.ContainsFunc(weighted, func(name string) bool { return r.Weights[name] < 1 || r.Weights[name] > maxWeight }):
		return fault.Usagef("--weights: each must be from 1 to %d", maxWeight).Hintf("To take a member out, leave it out of -C.")
	case len(r.Standby) > 0 && !r.Failover:
		return fault.Usagef("--standby needs --failover")
	}
	all := r.Selection
	all.Members = slices.Concat(r.Members, r.Standby)
	return all.Validate()
}

// words are the command that asks for the same.
func (r Request) words() []string {
	words := slices.Concat([]string{"place"}, r.Arguments(), []string{"-C", strings.Join(r.Members, ",")})
	var weights []string
	for _, name := range slices.Sorted(maps.Keys(r.Weights)) {
		weights = append(weights, fmt.Sprintf("%s=%d", name, r.Weights[name]))
	}
	add := func(wanted bool, flag ...string) {
		if wanted {
			words = append(words, flag...)
		}
	}
	add(r.Split, "--split")
	add(weights != nil, "--weights", strings.Join(weights, ","))
	add(r.Failover, "--failover")
	add(len(r.Standby) > 0, "--standby", strings.Join(r.Standby, ","))
	for _, name := range r.Unpinned {
		words = append(words, "--unpin", name.Kind+"/"+name.Name)
	}
	return words
}

// Plan is a Planner.
func (r Request) Plan(ctx context.Context, target karmada.Target) (*Plan, error) {
	selection := r.Selection
	selection.Members = slices.Concat(r.Members, r.Standby)
	p, err := open(ctx, target, selection)
	if err != nil {
		return nil, err
	}
	p.command, p.overwrites = r.words(), r.Overwrite
	if err := p.explore(ctx, r.Selection, nil); err != nil {
		return nil, err
	}
	to, err := p.destinationOf(r)
	if err = cmp.Or(p.checkSelected(r), err); err != nil {
		return nil, err
	}
	p.decidePlace(r, to)
	// A failover may have left a copy on any member that has the application's kept objects.
	var known []string
	for _, e := range p.entries {
		for _, record := range p.allowedBy(e.spec.Placement) {
			known = append(known, record.Name)
		}
	}
	if err := p.readMembers(ctx, known...); err != nil {
		return nil, err
	}
	p.checkDestination(to)
	p.dropSettled()
	problems, err := p.check(ctx)
	for _, problem := range problems {
		p.Report(problem.Severity, problem.Hint, "%s", problem.Cause)
	}
	subject := p.Subject(p.Selected())
	p.summary = fmt.Sprintf("This is the plan to place %s on %s.", subject, fault.Listed(r.Members))
	p.conclude = func(result *event.Result) {
		result.Outputs["state"], result.Summary = "placed", fmt.Sprintf("Karmada has placed %s on %s.", subject, fault.Listed(r.Members))
	}
	return p, err
}

func (p *Plan) checkSelected(r Request) error {
	if !slices.ContainsFunc(p.Selected(), func(i *item) bool { return i.Existing != nil && i.Role != graph.Prerequisite }) && len(r.Objects) == 0 {
		return fault.Refusef("the control plane has nothing to place in %s", r.Selection).
			WithCommand("Check -n and -l. If the application is on a member, promote it first", p.installer(slices.Concat([]string{"promote"}, r.Arguments(), []string{"-C", "MEMBER"})...))
	}
	for _, i := range p.Items {
		if i.Existing == nil && i.Named {
			return fault.Refusef("the control plane has no %s", i.Ref).Hintf("Check the name and the namespace. If it is on a member, promote it first.")
		}
		if i.Existing != nil && i.Existing.GetLabels()[karmadaapi.HiddenLabel] != "" {
			return fault.Refusef("no policy acts on %s, because %s has hidden it", i.Ref, objects.ClaimantOf(i.Existing)).
				Hintf("Finish its promotion or demotion first, or remove its label %s.", karmadaapi.HiddenLabel)
		}
	}
	for _, name := range r.Unpinned {
		if !slices.ContainsFunc(p.Selected(), func(i *item) bool { return p.isNamed(i, name) && i.class == objects.Pinned && !holdsData(i) }) {
			return fault.Refusef("--unpin: %s/%s is not a pinned workload of the selection", name.Kind, name.Name).Hintf("The plan names the pinned ones; see it with --dry-run.")
		}
	}
	return nil
}

func (p *Plan) isNamed(i *item, name graph.Name) bool {
	kind, _ := p.Karmada.ParseKind(name.Kind)
	return i.GroupKind == kind && i.Name == name.Name
}

func holdsData(i *item) bool {
	return i.GroupKind == objects.ClaimKind || i.GroupKind == objects.VolumeKind
}

func (p *Plan) destinationOf(r Request) (destination, error) {
	to := destination{members: r.Members, standby: r.Standby}
	if r.Split || r.Weights != nil {
		to.weights = objects.Counts{}
		for _, name := range r.Members {
			to.weights[name] = int32(cmp.Or(r.Weights[name], 1))
		}
	}
	others := slices.DeleteFunc(p.memberNames(), func(name string) bool { return slices.Contains(r.Members, name) })
	switch settings := p.Plane.Install.Config.Failover; {
	case !r.Failover:
	case !settings.Enabled:
		return to, fault.Refusef("failover is not turned on in the control plane").
			WithCommand("Turn it on, with the host's kubeconfig", cmdline.Target{Namespace: p.Plane.Commands.Namespace}.Installer("install", "--failover"))
	case len(r.Standby) > 0 || to.weights != nil && len(r.Members) > 1:
		to.failoverAfter = settings.Wait()
	case len(r.Members) > 1:
		p.Report(fault.Info, "To have other members take over if all of these are down, name those with --standby.",
			"each member runs a whole copy, so nothing has to move if one is down")
	case len(others) == 1:
		to.failoverAfter, to.standby = settings.Wait(), others
	default:
		return to, fault.Refusef("it is not clear which member takes over from %s", r.Members[0]).Hintf("Name it with --standby.")
	}
	return to, nil
}

func (p *Plan) decidePlace(r Request, to destination) {
	var kept, moving, firstPlaced []*item
	for _, i := range p.Where(func(i *item) bool { return i.Selected && i.Existing != nil }) {
		isUnpinned := slices.ContainsFunc(r.Unpinned, func(name graph.Name) bool { return p.isNamed(i, name) })
		switch p.adopt(i); {
		case i.entry == nil:
		case i.class == objects.Kept:
			kept = append(kept, i)
		case i.class == objects.Movable || isUnpinned:
			moving = append(moving, i)
		case holdsData(i):
		case namesNoMember(i.entry.spec.Placement):
			firstPlaced = append(firstPlaced, i)
		default:
			i.whyStays = i.whyPinned
		}
	}
	for _, i := range append(kept, p.needs(kept...)...) {
		if p.adopt(i); i.entry != nil && i.class == objects.Kept {
			p.addMembers(i.entry, slices.Concat(to.members, to.standby)...)
		}
	}
	p.send(moving, to)
	p.send(firstPlaced, destination{members: r.Members[:1]})
	for _, i := range p.Where(func(i *item) bool { return i.entry != nil && namesNoMember(i.entry.spec.Placement) }) {
		p.addMembers(i.entry, r.Members[0]) // a claim that no workload mounts yet
	}
	p.placeLaterObjects(r, to)
	p.predictOwn()
	p.regroup()
	p.checkOthersPolicies(to)
	p.explainPinned(to)
}

// placeLaterObjects gives the destination to what is created afterwards in a namespace that is placed whole.
func (p *Plan) placeLaterObjects(r Request, to destination) {
	for _, namespace := range r.Namespaces {
		if !r.IsWhole(namespace) || !slices.ContainsFunc(p.Selected(), func(i *item) bool { return i.entry != nil }) {
			continue
		}
		for _, class := range objects.Classes {
			for _, selector := range p.Related.LaterSelectors(class, namespace) {
				p.addEntry(selector, nil, p.model(namespace, class), class)
			}
		}
		for _, e := range p.entries {
			switch {
			case e.item != nil || objects.SelectedRef(e.from, e.selector).Namespace != namespace:
			case e.class == objects.Movable:
				p.setDestination(e, to)
			case e.class == objects.Kept:
				p.addMembers(e, slices.Concat(to.members, to.standby)...)
			case !slices.ContainsFunc(p.entries, func(other *entry) bool { return other.item != nil && other.signature() == e.signature() }):
				p.setDestination(e, destination{members: r.Members[:1]}) // nothing is pinned yet, so the first of that kind is near the rest
			}
		}
	}
}

// checkOthersPolicies says which of the user's policies keep an object from the destination.
func (p *Plan) checkOthersPolicies(to destination) {
	wanted, needed := sets.New(to.members...), sets.New(p.needs(p.movers()...)...)
	for _, i := range p.Where(func(i *item) bool { return i.entry == nil && i.policy != nil && (i.Selected || needed.Has(i)) }) {
		id, on := objects.IDOf(i.policy), sets.New(i.before.Members()...)
		kubectl := p.Plane.KarmadaCommands()
		kubectl.Namespace = id.Namespace
		edit := kubectl.Kubectl("edit", strings.ToLower(id.Kind()), id.Name)
		switch missing := sets.List(wanted.Difference(on)); {
		case i.Selected && i.class == objects.Movable && (!on.Equal(wanted) || to.weights != nil || to.failoverAfter > 0):
			i.whyStays = id.String() + " decides where it runs"
			severity := fault.Fatal
			if !i.Named && len(p.movers()) > 0 {
				severity = fault.Warning
			}
			p.Report(severity, fault.CommandHint(fmt.Sprintf("Have its placement.clusterAffinity allow %s. To leave a member with no downtime, use drain. "+
				"Or take the workload out of its resourceSelectors, and run this again", fault.Listed(to.members)), edit),
				"%s decides where %s runs, and place edits no policy of yours", id, i.Ref)
		case i.class == objects.Pinned && !needed.Has(i):
			i.whyStays = i.whyPinned
		case len(missing) > 0:
			p.Report(fault.Warning, fault.CommandHint("If it is needed there, add that member to the policy's placement", edit),
				"%s does not send %s to %s", id, i.Ref, fault.Listed(missing))
		}
	}
}

func (p *Plan) explainPinned(to destination) {
	for _, i := range p.Where(func(i *item) bool { return i.class == objects.Pinned && i.entry != nil && !holdsData(i) }) {
		elsewhere := slices.DeleteFunc(i.before.Members(), func(name string) bool { return slices.Contains(to.members, name) })
		switch {
		case i.whyStays != "" && len(elsewhere) > 0:
			name := graph.NameOf(i.Ref)
			p.Report(fault.Warning, fmt.Sprintf("Pods on other members reach it only if you have connected their networks. To move it anyway, add --unpin %s/%s.", name.Kind, name.Name),
				"%s stays on %s: %s", i.Ref, fault.Listed(elsewhere), i.whyPinned)
		case i.moves && len(i.before) > 0 && len(i.arrivals()) > 0:
			p.Report(fault.Warning, "No data is copied, and no claim is deleted.", "%s is placed like the others, although %s", i.Ref, i.whyPinned)
		}
	}
}

// checkDestination refuses a member that the scheduler would leave out, since all replicas would then go to the others.
func (p *Plan) checkDestination(to destination) {
	for _, i := range p.movers() {
		for _, name := range slices.Concat(to.members, to.standby) {
			switch taint := p.whyClosed(p.specOf(i), name); {
			case taint == "" || !objects.Allows(*i.placement(), p.records[name]):
			case p.isDown(name):
				p.Report(fault.Fatal, p.Plane.StatusHint("Try again when it is ready"), "member %s cannot be used: %v", name, p.unreachable[name])
			case karmadaapi.IsDrained(p.records[name]):
				p.Report(fault.Fatal, fault.CommandHint("Open it first", p.installer("uncordon", name)), "member %s is drained", name)
			default:
				p.Report(fault.Fatal, "Remove the taint, or add it to the clusterTolerations of the workloads' policy.", "member %s has the taint %s", name, taint)
			}
		}
		if to.weights != nil && i.Existing.GetLabels()[util.RetainReplicasLabel] == util.RetainReplicasValue {
			p.Report(fault.Fatal, "Place it as whole copies, or scale it with a FederatedHPA.", "the replicas of %s cannot be split, because each member scales it", i.Ref)
		}
	}
}

// dropSettled leaves alone the workloads that are as they should be.
func (p *Plan) dropSettled() {
	for _, i := range p.movers() {
		keepsPlacement := i.binding != nil && hasPlacement(i.binding, i.placement())
		if keepsPlacement && i.after != nil && maps.Equal(i.before, i.after) && objects.UnfinishedMove(i.binding) == nil &&
			!slices.ContainsFunc(i.MemberNames(), i.isLeftover) {
			i.moves, i.candidates = false, nil
		}
	}
}

// Package promote has Karmada take over live objects, without changing or restarting them.
//
// It stages every template under a label that hides it from all policies, creates policies of its own,
// and commits by swapping that label for those policies' claim. Until the commit nothing reaches any member,
// so reverting only has to delete what was staged.
package promote

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

// Request is a promotion that the user asked for.
type Request struct {
	graph.Selection
	// Preserve keeps the selected objects on their members when they are deleted in the control plane.
	Preserve bool
	// NoPolicy leaves it to the user to write the policies.
	NoPolicy   bool
	PolicyName string
	// Overwrite accepts every conflict.
	Overwrite bool
	// Again builds the command that the user typed, with more flags.
	Again func(flags ...string) []string
}

// Validate refuses a request that no cluster could accept.
func (r Request) Validate() error {
	switch {
	case r.PolicyName != "" && len(validation.IsDNS1123Subdomain(r.PolicyName)) > 0:
		return fault.Usagef("--policy-name: %q is not a valid object name", r.PolicyName)
	case r.NoPolicy && len(r.Members) > 1:
		return fault.Usagef("several members need policies for their differences, and --auto-create-policy=false creates none")
	}
	return r.Selection.Validate()
}

// from is how a promotion's members are recorded.
func (r Request) from() string { return strings.Join(slices.Sorted(slices.Values(r.Members)), ",") }

// action is what a promotion does with an item.
type action int

const (
	create   action = iota
	resume          // an earlier run staged it and was interrupted
	adopt           // it is in the control plane under no policy, and goes under the new one
	promoted        // an earlier run committed it
	skip
)

// item is an object, with what the plan does to it.
type item struct {
	*graph.Item
	children []*item

	// reason says why it is skipped.
	reason   string
	action   action
	class    objects.Class
	template *unstructured.Unstructured // what the control plane is to hold
	policy   *policy
	// overrides turn the template into the copy of each member that differs from it.
	overrides map[string][]objects.Change
	// attached says that Karmada will send it along with a workload, under a policy that this promotion did not create.
	attached bool
	// awaited says that a promoted workload needs it, so that Karmada sends it as soon as it is staged.
	awaited bool
}

func (i *item) staged() bool { return i.action == create || i.action == resume }
func (i *item) taken() bool  { return i.staged() || i.action == adopt }

// Plan is everything that a promotion would do.
type Plan struct {
	graph.Set[*item]
	request Request
	// key identifies the application in its policies' annotation. name is the start of their names.
	key, name string
	policies  []*policy
	grants    []grant
}

// MakePlan works out a promotion. It sends nothing but reads and dry runs.
// Reasons to refuse the promotion are in the plan's findings; an error means that there is no plan.
func MakePlan(ctx context.Context, target karmada.Target, request Request) (*Plan, error) {
	return graph.WithinTimeout(ctx, target, func(ctx context.Context) (*Plan, error) {
		g, err := graph.Open(ctx, target, request.Selection)
		if err != nil {
			return nil, err
		}
		needs, err := g.ExploreMembers(ctx, request.Selection)
		if err != nil {
			return nil, err
		}
		p := &Plan{Set: graph.Extend(g, func(i *graph.Item) *item { return &item{Item: i} }), request: request}
		for _, i := range p.Items {
			i.children = p.Of(i.Children)
		}
		if err := p.checkFound(); err != nil {
			return nil, err
		}
		p.decide(needs)
		if err := p.checkAutoscalers(ctx); err != nil {
			return nil, err
		}
		if err := p.checkTemplates(ctx); err != nil {
			return nil, err
		}
		if err := p.findGrants(ctx); err != nil {
			return nil, err
		}
		p.checkRisks(ctx)
		return p, nil
	})
}

func (p *Plan) checkFound() error {
	for _, i := range p.Selected() {
		if i.Live == nil && (i.Named || i.Role == graph.Prerequisite) {
			return fault.Refusef("%s has no %s", p.Members[0], i.Ref).Hintf("Check the name, and the namespace given with -n.")
		}
	}
	if len(p.Items) == 0 {
		return fault.Refusef("%s has nothing to promote in %s", p.Members[0], p.request.Selection).Hintf("Check -n and -l.")
	}
	return nil
}

// Subject names what is promoted in a sentence: the one selected object, or else all objects, their dependencies included.
func (p *Plan) Subject() string {
	if promoted := p.promoted(); len(p.Selected()) > 1 && len(promoted) > 0 {
		return p.Set.Subject(promoted)
	}
	return p.Set.Subject(p.Selected())
}

func (p *Plan) promoted() []*item { return p.Where(func(i *item) bool { return i.action != skip }) }

// CanDelete reports whether the selected objects' policy may be set to delete them on the members.
func (p *Plan) CanDelete() bool {
	return !p.request.NoPolicy && !slices.ContainsFunc(p.Selected(), func(i *item) bool { return i.Role == graph.Prerequisite })
}

// Blocked reports whether the plan is refused whatever the user accepts.
func (p *Plan) Blocked() bool { return p.FirstRefusal(func(fault.Finding) bool { return true }) != nil }

// Refusal says why the plan must not be applied, or is nil. A conflict that the user of this run has accepted is no reason.
func (p *Plan) Refusal(ctx context.Context) error {
	return p.FirstRefusal(func(conflict fault.Finding) bool { return p.request.Overwrite || engine.WasShown(ctx, conflict) })
}

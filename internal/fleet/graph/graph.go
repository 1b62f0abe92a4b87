// Package graph finds the objects that a user has selected, and all that they need, on members or in Karmada.
package graph

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

// Graph is the selected objects and all that they need, with the clusters that they were read from.
type Graph struct {
	Findings []fault.Finding

	Plane       *karmada.ControlPlane
	Karmada     *objects.Cluster
	Members     []*objects.Cluster
	Interpreter *objects.Interpreter
	Related     *objects.Related

	items []*Item
	known map[objects.Ref]*Item
	// leftOut has the reason for each object of the selected namespaces that is not selected.
	leftOut map[objects.Ref]string
}

// WithinTimeout makes a plan under the target's time limit.
func WithinTimeout[T any](ctx context.Context, target karmada.Target, plan func(context.Context) (*T, error)) (*T, error) {
	if target.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, target.Timeout)
		defer cancel()
	}
	made, err := plan(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, fault.Refusef("the control plane and the members did not answer within %s while the plan was made", target.Timeout).Hintf("Give a longer --timeout.")
	}
	return made, err
}

// Open connects to the control plane and the selected members, and reads the policies, bindings and interpreters.
func Open(ctx context.Context, target karmada.Target, selection Selection) (*Graph, error) {
	plane, err := target.Connect(ctx)
	if err != nil {
		return nil, err
	}
	g := &Graph{Plane: plane, Karmada: &objects.Cluster{Cluster: plane.API}, known: map[objects.Ref]*Item{}, leftOut: map[objects.Ref]string{}}
	if err := g.Reach(ctx, selection, selection.Members); err != nil {
		return nil, err
	}
	var loading errgroup.Group
	loading.Go(func() error { return g.Karmada.Discover(ctx) })
	loading.Go(func() (err error) { g.Interpreter, err = objects.LoadInterpreter(ctx, plane); return err })
	loading.Go(func() (err error) { g.Related, err = objects.ListRelated(ctx, plane.API.Dynamic); return err })
	return g, loading.Wait()
}

// Reach adds the members that the graph does not have yet.
func (g *Graph) Reach(ctx context.Context, selection Selection, members []string) error {
	for _, name := range members {
		if g.Member(name) != nil {
			continue
		}
		reached, err := reachMember(ctx, g.Plane, selection, name)
		if err != nil {
			return err
		}
		g.Members = append(g.Members, reached)
	}
	return nil
}

// MemberNames lists those that have been reached.
func (g *Graph) MemberNames() (names []string) {
	for _, c := range g.Members {
		names = append(names, c.Name)
	}
	return names
}

// Member returns nil for one that has not been reached.
func (g *Graph) Member(name string) *objects.Cluster {
	if n := slices.IndexFunc(g.Members, func(c *objects.Cluster) bool { return c.Name == name }); n >= 0 {
		return g.Members[n]
	}
	return nil
}

// FetchCopies reads the items from every member.
func FetchCopies[T Extended](ctx context.Context, g *Graph, items []T) error {
	for _, c := range g.Members {
		found, err := Fetch(ctx, c, items)
		if err != nil {
			return err
		}
		for extended, object := range found {
			i := extended.item()
			i.Copies[c.Name], i.Live = object, cmp.Or(i.Live, object)
		}
	}
	return nil
}

// Report adds a finding, unless the graph has it already.
func (g *Graph) Report(severity fault.Severity, hint, format string, args ...any) {
	finding := severity.Findingf(format, args...).WithHint(hint)
	if !slices.Contains(g.Findings, finding) {
		g.Findings = append(g.Findings, finding)
	}
}

// FirstRefusal is the first finding that stops the plan, or nil.
func (g *Graph) FirstRefusal(accepted func(conflict fault.Finding) bool) error {
	for _, severity := range []fault.Severity{fault.Fatal, fault.Conflict} {
		for _, finding := range g.Findings {
			if finding.Severity == severity && (severity == fault.Fatal || !accepted(finding)) {
				return fault.Refusef("%s", finding.Cause).Hintf("%s", finding.Hint)
			}
		}
	}
	return nil
}

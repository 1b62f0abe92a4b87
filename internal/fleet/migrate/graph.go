package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

// Role is an object's part in the order of a promotion.
type Role int

// The roles, in the order in which objects are staged and committed.
const (
	Prerequisite Role = iota // a Namespace or a CRD
	Dependency
	Workload // a selected object that needs others, or that none needs
)

// item is one object of a plan.
type item struct {
	objects.Ref
	resource schema.GroupVersionResource
	// work is the name of its Works, which is slow to compute.
	work string
	role Role
	// selected is set unless the object is only needed by another, and named if the user typed its name.
	selected, named bool
	// depth counts the steps from the nearest selected object.
	depth    int
	children []*item
	// copies has the object on each member that has it, and live is the first of them.
	copies map[string]*unstructured.Unstructured
	live   *unstructured.Unstructured
	// existing is the template that the control plane had when the plan was made.
	existing *unstructured.Unstructured
	// reason says why the object stays as it is.
	reason string

	promotedItem
	demotedItem
}

// members lists those that have the object.
func (i *item) members() []string { return slices.Sorted(maps.Keys(i.copies)) }

// graph is the selected objects and all that they need, which promotions and demotions both start from.
type graph struct {
	Findings []fault.Finding

	plane   *member.ControlPlane
	karmada *objects.Cluster
	members []*objects.Cluster
	hooks   *objects.Interpreter
	related *relatedObjects

	items []*item
	known map[objects.Ref]*item
	// leftOut has the reason for each object of the selected namespaces that is not selected.
	leftOut map[objects.Ref]string
}

// withinTimeout makes a plan under the target's time limit.
func withinTimeout[T any](ctx context.Context, target member.Target, plan func(context.Context) (*T, error)) (*T, error) {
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

// openGraph connects to the control plane and the selected members, and reads the policies, bindings and interpreters.
func openGraph(ctx context.Context, target member.Target, selection Selection) (*graph, error) {
	plane, err := target.Connect(ctx)
	if err != nil {
		return nil, err
	}
	g := &graph{plane: plane, karmada: &objects.Cluster{Cluster: plane.API}, known: map[objects.Ref]*item{}, leftOut: map[objects.Ref]string{}}
	if err := g.reach(ctx, selection, selection.Members); err != nil {
		return nil, err
	}
	var loading errgroup.Group
	loading.Go(func() error { return g.karmada.Discover(ctx) })
	loading.Go(func() (err error) { g.hooks, err = objects.LoadInterpreter(ctx, plane); return err })
	loading.Go(func() (err error) { g.related, err = listRelated(ctx, plane.API.Dynamic); return err })
	return g, loading.Wait()
}

// reach adds the members that the graph does not have yet.
func (g *graph) reach(ctx context.Context, selection Selection, members []string) error {
	for _, name := range members {
		if g.member(name) != nil {
			continue
		}
		reached, err := reachMember(ctx, g.plane, selection, name)
		if err != nil {
			return err
		}
		g.members = append(g.members, reached)
	}
	return nil
}

// member returns nil for one that has not been reached.
func (g *graph) member(name string) *objects.Cluster {
	if n := slices.IndexFunc(g.members, func(c *objects.Cluster) bool { return c.Name == name }); n >= 0 {
		return g.members[n]
	}
	return nil
}

// fetchCopies reads the items from every member.
func (g *graph) fetchCopies(ctx context.Context, items []*item) error {
	for _, c := range g.members {
		found, err := fetch(ctx, c, items)
		if err != nil {
			return err
		}
		for i, object := range found {
			i.copies[c.Name], i.live = object, cmp.Or(i.live, object)
		}
	}
	return nil
}

func (g *graph) where(keep func(*item) bool) []*item {
	var kept []*item
	for _, i := range g.items {
		if keep(i) {
			kept = append(kept, i)
		}
	}
	return kept
}

func (g *graph) selected() []*item { return g.where(func(i *item) bool { return i.selected }) }

// subject names the selected objects in a sentence.
func (g *graph) subject(items []*item) string {
	namespaces := sets.New[string]()
	for _, i := range items {
		namespaces.Insert(i.Namespace)
	}
	switch namespaces.Delete(""); {
	case len(items) == 1:
		return items[0].String()
	case len(namespaces) == 1:
		return fault.Counted(len(items), "object") + " of namespace " + sets.List(namespaces)[0]
	}
	return fault.Counted(len(items), "object")
}

func (g *graph) report(severity fault.Severity, hint, format string, args ...any) {
	finding := severity.Findingf(format, args...).WithHint(hint)
	if !slices.Contains(g.Findings, finding) {
		g.Findings = append(g.Findings, finding)
	}
}

// refusal is the first finding that stops the plan, or nil.
func (g *graph) refusal(accepted func(conflict fault.Finding) bool) error {
	for _, severity := range []fault.Severity{fault.Fatal, fault.Conflict} {
		for _, finding := range g.Findings {
			if finding.Severity == severity && (severity == fault.Fatal || !accepted(finding)) {
				return fault.Refusef("%s", finding.Cause).Hintf("%s", finding.Hint)
			}
		}
	}
	return nil
}

// tree draws the items under those that need them. One that is needed twice is explained once.
func (g *graph) tree(describe func(*item) (event.Effect, string)) engine.Section {
	var lines []event.Change
	drawn := map[*item]bool{}
	var draw func(i *item, branch, indent string)
	draw = func(i *item, branch, indent string) {
		if drawn[i] {
			lines = append(lines, event.Change{Indent: branch, Object: i.String(), Detail: "see above"})
			return
		}
		drawn[i] = true
		effect, detail := describe(i)
		lines = append(lines, event.Change{Indent: branch, Effect: effect, Cluster: event.InKarmada, Object: i.String(), Detail: detail})
		children := slices.DeleteFunc(slices.Clone(i.children), func(child *item) bool {
			return child.role == Prerequisite && (drawn[child] || child.GroupKind == objects.NamespaceKind && child.Name == i.Namespace && !i.selected)
		})
		for n, child := range children {
			if n == len(children)-1 {
				draw(child, indent+"└─ ", indent+"   ")
			} else {
				draw(child, indent+"├─ ", indent+"│  ")
			}
		}
	}
	several := len(g.selected()) > 1
	for _, isTop := range []func(*item) bool{
		func(i *item) bool { return i.role == Prerequisite && (several || i.selected) },
		func(i *item) bool { return i.role == Workload },
		func(*item) bool { return true },
	} {
		for _, i := range g.where(isTop) {
			if !drawn[i] {
				draw(i, "", "")
			}
		}
	}
	return engine.Section{Title: "Objects", Layout: engine.Tree, Changes: lines}
}

// inKarmada is a change to an object of the control plane.
func inKarmada(effect event.Effect, object fmt.Stringer, format string, args ...any) event.Change {
	return event.Change{Effect: effect, Cluster: event.InKarmada, Object: object.String(), Detail: fmt.Sprintf(format, args...)}
}

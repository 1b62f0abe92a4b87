package graph

import (
	"cmp"
	"fmt"
	"slices"

	configv1alpha1 "github.com/karmada-io/karmada/pkg/apis/config/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

// Set is the items of a graph, each with what a plan adds to it.
type Set[T Extended] struct {
	*Graph
	Items []T
	Known map[objects.Ref]T
}

// Extend returns the set of a graph that has been explored.
func Extend[T Extended](g *Graph, extend func(*Item) T) Set[T] {
	s := Set[T]{Graph: g, Known: map[objects.Ref]T{}}
	for _, i := range g.items {
		s.Known[i.Ref] = extend(i)
		s.Items = append(s.Items, s.Known[i.Ref])
	}
	return s
}

// Of returns the set's forms of some items.
func (s Set[T]) Of(items []*Item) (extended []T) {
	for _, i := range items {
		extended = append(extended, s.Known[i.Ref])
	}
	return extended
}

// Where keeps the items' order.
func (s Set[T]) Where(keep func(T) bool) (kept []T) {
	for _, i := range s.Items {
		if keep(i) {
			kept = append(kept, i)
		}
	}
	return kept
}

// Selected leaves out the items that are only needed by others.
func (s Set[T]) Selected() []T { return s.Where(func(i T) bool { return i.item().Selected }) }

// Subject names some items in a sentence.
func (s Set[T]) Subject(items []T) string {
	namespaces := sets.New[string]()
	for _, i := range items {
		namespaces.Insert(i.item().Namespace)
	}
	namespaces.Delete("")
	switch {
	case len(items) == 1:
		return items[0].item().String()
	case len(namespaces) == 1:
		return fault.Counted(len(items), "object") + " of namespace " + sets.List(namespaces)[0]
	}
	return fault.Counted(len(items), "object")
}

// Referenced returns the items that an object in a namespace refers to.
func (s Set[T]) Referenced(namespace string, references []configv1alpha1.DependentObjectReference) (found []T) {
	for _, reference := range references {
		kind := schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).GroupKind()
		ref := objects.Ref{GroupKind: kind, Namespace: cmp.Or(reference.Namespace, namespace), Name: reference.Name}
		if i := cmp.Or(s.known[ref], s.known[objects.Ref{GroupKind: kind, Name: ref.Name}]); i != nil {
			found = append(found, s.Known[i.Ref])
		} else if selector, err := metav1.LabelSelectorAsSelector(reference.LabelSelector); err == nil && ref.Name == "" {
			found = append(found, s.Where(func(extended T) bool {
				i := extended.item()
				object := cmp.Or(i.Live, i.Existing)
				return object != nil && i.GroupKind == kind && cmp.Or(i.Namespace, ref.Namespace) == ref.Namespace && selector.Matches(labels.Set(object.GetLabels()))
			})...)
		}
	}
	return found
}

// Tree draws the items under those that need them. One that is needed twice is explained once.
func (s Set[T]) Tree(describe func(T) (event.Effect, string)) engine.Section {
	var lines []event.Change
	drawn := map[*Item]bool{}
	var draw func(i *Item, branch, indent string)
	draw = func(i *Item, branch, indent string) {
		if drawn[i] {
			lines = append(lines, event.Change{Indent: branch, Object: i.String(), Detail: "see above"})
			return
		}
		drawn[i] = true
		effect, detail := describe(s.Known[i.Ref])
		lines = append(lines, event.Change{Indent: branch, Effect: effect, Cluster: event.InKarmada, Object: i.String(), Detail: detail})
		children := slices.DeleteFunc(slices.Clone(i.Children), func(child *Item) bool {
			return child.Role == Prerequisite && (drawn[child] || child.GroupKind == objects.NamespaceKind && child.Name == i.Namespace && !i.Selected)
		})
		for n, child := range children {
			if n == len(children)-1 {
				draw(child, indent+"└─ ", indent+"   ")
			} else {
				draw(child, indent+"├─ ", indent+"│  ")
			}
		}
	}
	several := len(s.Selected()) > 1
	for _, isTop := range []func(*Item) bool{
		func(i *Item) bool { return i.Role == Prerequisite && (several || i.Selected) },
		func(i *Item) bool { return i.Role == Workload },
		func(*Item) bool { return true },
	} {
		for _, i := range s.items {
			if isTop(i) && !drawn[i] {
				draw(i, "", "")
			}
		}
	}
	return engine.Section{Title: "Objects", Layout: engine.Tree, Changes: lines}
}

// InKarmada is a change to an object of the control plane.
func InKarmada(effect event.Effect, object fmt.Stringer, format string, args ...any) event.Change {
	return event.Change{Effect: effect, Cluster: event.InKarmada, Object: object.String(), Detail: fmt.Sprintf(format, args...)}
}

package graph

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	configv1alpha1 "github.com/karmada-io/karmada/pkg/apis/config/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// maxObjects keeps a policy's list of names well inside the size limit of one API object.
const maxObjects = 5000

// explorer walks from the selected objects through everything they need, a level at a time, reading each object once.
type explorer struct {
	*Graph
	// sources are the clusters whose copies say what an object needs: the members, or the control plane.
	sources      []*objects.Cluster
	dependencies bool

	mu     sync.Mutex
	next   []*Item
	edges  map[[2]*Item]bool
	custom map[schema.GroupKind]bool
	// needs has each dependency of each copy.
	needs []Need
}

// Need is one dependency of an object's copy in one cluster.
type Need struct {
	Parent, Child *Item
	On            *objects.Cluster
}

// ExploreMembers finds the selected objects on the members.
func (g *Graph) ExploreMembers(ctx context.Context, selection Selection) ([]Need, error) {
	e := g.newExplorer(g.Members, selection.Dependencies)
	err := e.explore(ctx, selection, nil)
	return e.needs, err
}

// ExploreKarmada finds the selected templates, and some more. It always follows their dependencies.
func (g *Graph) ExploreKarmada(ctx context.Context, selection Selection, more []objects.Ref) error {
	return g.newExplorer([]*objects.Cluster{g.Karmada}, true).explore(ctx, selection, more)
}

func (e *explorer) explore(ctx context.Context, selection Selection, more []objects.Ref) error {
	if err := e.selectNamed(selection.Objects); err != nil {
		return err
	}
	if err := e.selectContents(ctx, selection); err != nil {
		return err
	}
	for _, ref := range more {
		if _, err := e.need(nil, ref); err != nil {
			return err
		}
	}
	return e.run(ctx)
}

func (g *Graph) newExplorer(sources []*objects.Cluster, dependencies bool) *explorer {
	return &explorer{Graph: g, sources: sources, dependencies: dependencies, edges: map[[2]*Item]bool{}, custom: map[schema.GroupKind]bool{}}
}

// selectNamed adds the objects that the user named.
func (e *explorer) selectNamed(named []Name) error {
	for _, object := range named {
		kind, known := schema.GroupKind{}, false
		for _, c := range slices.Concat(e.sources, e.Members) {
			if !known {
				kind, known = c.ParseKind(object.Kind)
			}
		}
		if !known {
			return fault.Refusef("%s has no kind %q", e.sources[0], object.Kind).Hintf("Give a kind that it serves, such as deployment, or a CRD's name.")
		}
		i, err := e.need(nil, objects.Ref{GroupKind: kind, Namespace: object.Namespace, Name: object.Name})
		if err != nil {
			return err
		}
		i.Selected, i.Named = true, true
	}
	return nil
}

// run reads all items, and puts them in order.
func (e *explorer) run(ctx context.Context) error {
	for len(e.next) > 0 {
		level := e.next
		e.next = nil
		if err := e.read(ctx, level); err != nil {
			return err
		}
		if err := kube.Parallel(ctx, level, e.expand); err != nil {
			return err
		}
	}
	for _, n := range e.needs {
		if !objects.IsPrerequisite(n.Child.GroupKind) && !slices.ContainsFunc(n.Child.Children, func(i *Item) bool { return !objects.IsPrerequisite(i.GroupKind) }) {
			n.Child.Role = Dependency
		}
	}
	byRole := func(a, b *Item) int { return cmp.Or(cmp.Compare(a.Role, b.Role), a.Compare(b.Ref)) }
	for _, i := range e.items {
		if !i.Selected && i.Role == Workload {
			i.Role = Dependency
		}
	}
	slices.SortFunc(e.items, byRole)
	for _, i := range e.items {
		slices.SortFunc(i.Children, byRole)
	}
	slices.SortFunc(e.needs, func(a, b Need) int {
		return cmp.Or(a.Parent.Compare(b.Parent.Ref), a.Child.Compare(b.Child.Ref), cmp.Compare(a.On.Name, b.On.Name))
	})
	return nil
}

// mapping picks the version that the control plane prefers, because its detector sees no other.
func (e *explorer) mapping(kind schema.GroupKind) (mapping *meta.RESTMapping, err error) {
	for _, c := range slices.Concat([]*objects.Cluster{e.Karmada}, e.Members) {
		switch {
		case mapping == nil:
			mapping, err = c.Mapper.RESTMapping(kind)
		case slices.Contains(e.sources, c) && c.HasKind(kind) && !c.HasKind(kind, mapping.Resource.Version):
			return nil, fault.Refusef("%s would be propagated as %s, which %s does not serve", kind, mapping.Resource.Version, c).
				Hintf("Make the control plane and the members serve the same version of this API.")
		}
	}
	return mapping, err
}

// need records that parent, which may be nil, needs an object, and queues the object if it is new.
func (e *explorer) need(parent *Item, ref objects.Ref) (*Item, error) {
	var resource schema.GroupVersionResource
	switch mapping, err := e.mapping(ref.GroupKind); {
	case meta.IsNoMatchError(err): // then the object is missing, and is reported as such
	case err != nil:
		return nil, err
	default:
		resource = mapping.Resource
		if mapping.Scope.Name() == meta.RESTScopeNameRoot {
			ref.Namespace = ""
		} else if ref.Namespace == "" {
			return nil, fault.Refusef("%s is named with no namespace", ref).Hintf("Make the interpreter that names it give one.")
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	needed := e.known[ref]
	if needed == nil {
		if len(e.known) == maxObjects {
			return nil, fault.Refusef("the selection has more than %d objects, with its dependencies", maxObjects).
				Hintf("Take it in parts: select by label with -l, or leave out -d.")
		}
		needed = &Item{Ref: ref, Role: Workload, Resource: resource, Work: ref.WorkName(), Copies: map[string]*unstructured.Unstructured{}}
		if objects.IsPrerequisite(ref.GroupKind) {
			needed.Role = Prerequisite
		}
		if parent != nil {
			needed.Depth = parent.Depth + 1
		}
		e.known[ref] = needed
		e.items = append(e.items, needed)
		e.next = append(e.next, needed)
	}
	if edge := [2]*Item{parent, needed}; parent != nil && !e.edges[edge] {
		e.edges[edge] = true
		parent.Children = append(parent.Children, needed)
	}
	return needed, nil
}

func (e *explorer) read(ctx context.Context, level []*Item) error {
	templates, err := Fetch(ctx, e.Karmada, level)
	if err != nil {
		return err
	}
	for i, template := range templates {
		i.Existing = template
	}
	if e.sources[0] != e.Karmada {
		if err := FetchCopies(ctx, e.Graph, level); err != nil {
			return err
		}
	}
	for _, i := range level {
		if _, err := e.isCustom(ctx, i.GroupKind, i.Resource); err != nil {
			return err
		}
	}
	return nil
}

// isCustom reports whether a source has a CRD for a kind.
func (e *explorer) isCustom(ctx context.Context, kind schema.GroupKind, resource schema.GroupVersionResource) (bool, error) {
	if _, asked := e.custom[kind]; asked || !strings.Contains(kind.Group, ".") || resource.Empty() { // a CRD's group always has a dot
		return e.custom[kind], nil
	}
	for _, c := range e.sources {
		crd, err := objects.Find(ctx, c.Dynamic.Resource(objects.CRDResource), resource.GroupResource().String())
		if err != nil {
			return false, fmt.Errorf("cannot read the CRD of %s from %s: %w", kind, c, err)
		}
		e.custom[kind] = e.custom[kind] || crd != nil
	}
	return e.custom[kind], nil
}

func (e *explorer) expand(ctx context.Context, i *Item) error {
	for _, c := range e.sources {
		object := i.Copies[c.Name]
		if c == e.Karmada {
			object = i.Existing
		}
		if object == nil || c != e.Karmada && (WhyNotPromotable(object) != "" || e.LosesStatus(c, object)) {
			continue
		}
		if err := e.needPrerequisites(i); err != nil {
			return err
		}
		if !e.dependencies {
			continue
		}
		references, err := e.Interpreter.Dependencies(ctx, object)
		if err != nil {
			return fmt.Errorf("cannot find the dependencies of %s: %w", i.Ref, err)
		}
		if c == e.Karmada {
			references = append(references, e.Related.AttachedTo(i.Ref)...)
		}
		for _, reference := range references {
			if err := e.follow(ctx, c, i, reference); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *explorer) needPrerequisites(i *Item) error {
	if i.Namespace != "" {
		if _, err := e.need(i, objects.Ref{GroupKind: objects.NamespaceKind, Name: i.Namespace}); err != nil {
			return err
		}
	}
	if e.custom[i.GroupKind] {
		_, err := e.need(i, objects.Ref{GroupKind: objects.CRDKind, Name: i.Resource.GroupResource().String()})
		return err
	}
	if !e.Karmada.HasKind(i.GroupKind) {
		return fault.Refusef("the control plane does not serve %s, and no CRD on the member defines it", i.GroupKind).
			Hintf("Only built-in kinds that the control plane has too, and custom resources, can be promoted.")
	}
	return nil
}

func (e *explorer) follow(ctx context.Context, on *objects.Cluster, parent *Item, reference configv1alpha1.DependentObjectReference) error {
	ref := objects.Ref{
		GroupKind: schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).GroupKind(),
		Namespace: cmp.Or(reference.Namespace, parent.Namespace),
	}
	found := []string{reference.Name}
	if reference.Name == "" {
		var err error
		if found, err = e.matching(ctx, on, ref, reference.LabelSelector); err != nil {
			return fmt.Errorf("cannot find the %s objects that %s selects: %w", ref.Kind, parent.Ref, err)
		}
	}
	for _, ref.Name = range found {
		child, err := e.need(parent, ref)
		if err != nil {
			return err
		}
		e.mu.Lock()
		e.needs = append(e.needs, Need{parent, child, on})
		e.mu.Unlock()
	}
	return nil
}

func (e *explorer) matching(ctx context.Context, on *objects.Cluster, where objects.Ref, labels *metav1.LabelSelector) (found []string, err error) {
	if labels == nil { // an Ingress may have a TLS entry with no Secret
		return nil, nil
	}
	selector, err := metav1.LabelSelectorAsSelector(labels)
	if err != nil {
		return nil, err
	}
	mapping, err := e.mapping(where.GroupKind)
	if err != nil {
		return nil, err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		where.Namespace = ""
	}
	options := metav1.ListOptions{LabelSelector: selector.String(), Limit: maxObjects + 1}
	list, err := on.Dynamic.Resource(mapping.Resource).Namespace(where.Namespace).List(ctx, options)
	if err != nil {
		return nil, err
	}
	for _, object := range list.Items {
		found = append(found, object.GetName())
	}
	return found, nil
}

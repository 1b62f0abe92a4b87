package migrate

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
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// maxObjects keeps a policy's list of names well inside the size limit of one API object.
const maxObjects = 5000

// explorer walks from the workload through everything it needs, a level at a time, reading each object once.
type explorer struct {
	*Plan
	kinds *catalog

	mu    sync.Mutex
	known map[Ref]*item
	next  []*item
}

func (p *Plan) explore(ctx context.Context, kinds *catalog) error {
	request := p.request
	kind, ok := kinds.parse(request.Kind)
	if !ok {
		return fault.Refusef("member %s has no kind %q", request.Member, request.Kind).Hintf("Give a kind that the member serves, such as deployment, or a CRD's name.")
	}
	e := &explorer{Plan: p, kinds: kinds, known: map[Ref]*item{}}
	var err error
	if p.root, err = e.need(nil, Ref{kind, request.Namespace, request.Name}); err != nil {
		return err
	}
	p.root.role = Workload
	for len(e.next) > 0 {
		level := e.next
		e.next = nil
		if err := kube.Parallel(ctx, level, e.read); err != nil {
			return err
		}
	}
	if p.root.live == nil {
		return fault.Refusef("member %s has no %s", request.Member, p.root.Ref).Hintf("Check the name, and the namespace given with -n.")
	}
	slices.SortFunc(p.items, byRole)
	for _, i := range p.items {
		slices.SortFunc(i.children, byRole)
	}
	return nil
}

func byRole(a, b *item) int {
	return cmp.Or(cmp.Compare(a.role, b.role), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Group, b.Group),
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// need records that parent needs an object, and queues the object if it is new.
func (e *explorer) need(parent *item, ref Ref) (*item, error) {
	var resource schema.GroupVersionResource
	switch mapping, err := e.kinds.mapping(ref.GroupKind); {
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
			return nil, fault.Refusef("%s needs more than %d objects", e.root.Ref, maxObjects).Hintf("Promote it without -d, or narrow its interpreter's label selectors.")
		}
		needed = &item{Ref: ref, role: Dependency, resource: resource}
		if isPrerequisite(ref.GroupKind) {
			needed.role = Prerequisite
		}
		e.known[ref] = needed
		e.items = append(e.items, needed)
		e.next = append(e.next, needed)
	}
	if parent != nil && !slices.Contains(parent.children, needed) {
		parent.children = append(parent.children, needed)
	}
	return needed, nil
}

func (e *explorer) read(ctx context.Context, i *item) (err error) {
	if i.resource.Empty() {
		return nil
	}
	if i.live, err = find(ctx, e.clusters.onMember(i), i.Name); err != nil {
		return fmt.Errorf("cannot read %s on member %s: %w", i.Ref, e.request.Member, err)
	}
	served := e.kinds.inKarmada(i.GroupKind)
	if served {
		if i.existing, err = find(ctx, e.clusters.inKarmada(i), i.Name); err != nil {
			return fmt.Errorf("cannot read %s in the control plane: %w", i.Ref, err)
		}
	}
	if i.live == nil || whyNotPromotable(i.live) != "" {
		return nil
	}
	if err := e.needPrerequisites(ctx, i, served); err != nil {
		return err
	}
	if !e.request.Dependencies {
		return nil
	}
	references, err := e.hooks.dependencies(ctx, i.live)
	if err != nil {
		return fmt.Errorf("cannot find the dependencies of %s: %w", i.Ref, err)
	}
	for _, reference := range references {
		if err := e.follow(ctx, i, reference); err != nil {
			return err
		}
	}
	return nil
}

func (e *explorer) needPrerequisites(ctx context.Context, i *item, served bool) error {
	sharesRootNamespace := i != e.root && i.Namespace == e.root.Namespace
	if i.Namespace != "" && !sharesRootNamespace {
		if _, err := e.need(i, Ref{GroupKind: namespaceKind, Name: i.Namespace}); err != nil {
			return err
		}
	}
	definition := Ref{GroupKind: crdKind, Name: i.resource.GroupResource().String()}
	if strings.Contains(i.Group, ".") && i.GroupKind != crdKind { // a CRD's group always has a dot
		crd, err := find(ctx, e.clusters.Member.Dynamic.Resource(crdResource), definition.Name)
		if err != nil {
			return fmt.Errorf("cannot read %s on member %s: %w", definition, e.request.Member, err)
		}
		if crd != nil {
			_, err := e.need(i, definition)
			return err
		}
	}
	if !served {
		return fault.Refusef("the control plane does not serve %s, and no CRD on the member defines it", i.GroupKind).
			Hintf("Only built-in kinds that the control plane has too, and custom resources, can be promoted.")
	}
	return nil
}

var crdResource = schema.GroupVersionResource{Group: crdKind.Group, Version: "v1", Resource: "customresourcedefinitions"}

func (e *explorer) follow(ctx context.Context, parent *item, reference configv1alpha1.DependentObjectReference) error {
	ref := Ref{
		GroupKind: schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).GroupKind(),
		Namespace: cmp.Or(reference.Namespace, parent.Namespace),
	}
	names := []string{reference.Name}
	if reference.Name == "" {
		var err error
		if names, err = e.selected(ctx, ref, reference.LabelSelector); err != nil {
			return fmt.Errorf("cannot find the %s objects that %s selects: %w", ref.Kind, parent.Ref, err)
		}
	}
	for _, ref.Name = range names {
		if _, err := e.need(parent, ref); err != nil {
			return err
		}
	}
	return nil
}

func (e *explorer) selected(ctx context.Context, where Ref, labels *metav1.LabelSelector) ([]string, error) {
	if labels == nil { // an Ingress may have a TLS entry with no Secret
		return nil, nil
	}
	selector, err := metav1.LabelSelectorAsSelector(labels)
	if err != nil {
		return nil, err
	}
	mapping, err := e.kinds.mapping(where.GroupKind)
	if err != nil {
		return nil, err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		where.Namespace = ""
	}
	options := metav1.ListOptions{LabelSelector: selector.String(), Limit: maxObjects + 1}
	list, err := e.clusters.Member.Dynamic.Resource(mapping.Resource).Namespace(where.Namespace).List(ctx, options)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, object := range list.Items {
		names = append(names, object.GetName())
	}
	return names, nil
}

// Package demote hands objects back to their members, without changing or restarting them.
//
// It hides the templates from all policies, removes their Works without touching the members' objects,
// and deletes the templates last, since they are the record from which a rerun continues.
package demote

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/util/names"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// item is an object, with what the plan does to it.
type item struct {
	*graph.Item
	parents, children []*item

	// reason says why it stays as it is.
	reason string
	// holders are the members on which Karmada manages it, and leaving those that get it back.
	holders, leaving sets.Set[string]
	// recorded are the members to which an interrupted run was handing it back.
	recorded sets.Set[string]
	// removed is set if its template is deleted. Otherwise it stays for the other holders, under narrowed if that is set.
	removed  bool
	narrowed *narrowing
	// usedOn has the members on which an object outside the plan needs it.
	usedOn sets.Set[string]
	// onlyCopy is set if no member has it, so that its template must stay.
	onlyCopy bool
	// contents are the objects outside the plan that would be deleted with a Namespace or a CRD.
	contents []objects.Ref
	// ownsOthers is set if the garbage collector could delete other templates with it.
	ownsOthers  bool
	suspendedOn []string
}

func (i *item) moves() bool { return len(i.leaving) > 0 }

// Plan is everything that a demotion would do.
type Plan struct {
	graph.Set[*item]
	selection graph.Selection
	// everyMember has the names of all that have joined.
	everyMember sets.Set[string]
	narrowings  []*narrowing
	// reduced has karmada-install's policies that lose objects, with the selectors that they keep.
	reduced map[objects.PolicyID][]policyv1alpha1.ResourceSelector
}

// makePlan sends nothing but reads. Reasons to refuse are in the plan's findings.
func makePlan(ctx context.Context, target karmada.Target, selection graph.Selection) (*Plan, error) {
	return graph.WithinTimeout(ctx, target, func(ctx context.Context) (*Plan, error) {
		g, err := graph.Open(ctx, target, selection)
		if err != nil {
			return nil, err
		}
		p := &Plan{Set: graph.Set[*item]{Graph: g}, selection: selection, everyMember: sets.New[string](),
			reduced: map[objects.PolicyID][]policyv1alpha1.ResourceSelector{}}
		for _, stage := range []func(context.Context) error{p.explore, p.findHolders, p.findOthersInside, p.decide, p.checkNamed} {
			if err := stage(ctx); err != nil {
				return nil, err
			}
		}
		p.checkRisks()
		return p, nil
	})
}

// explore follows dependencies even without -d: those that Karmada sends along with a workload would be deleted without it.
func (p *Plan) explore(ctx context.Context) error {
	members, err := p.Plane.Members(ctx)
	if err != nil {
		return err
	}
	for _, record := range members {
		p.everyMember.Insert(record.Name)
	}
	if slices.ContainsFunc(p.selection.Objects, func(object graph.Name) bool { _, known := p.Karmada.ParseKind(object.Kind); return !known }) {
		p.reachAny(ctx) // an earlier run may have removed its CRD
	}
	var hidden []objects.Ref
	// These are deleted last, so nothing may be left that leads to them.
	for _, resource := range []schema.GroupVersionResource{objects.NamespaceResource, objects.CRDResource} {
		err := kube.Each(ctx, p.Karmada.Dynamic.Resource(resource), metav1.ListOptions{LabelSelector: karmadaapi.HiddenLabel + "=" + karmadaapi.HiddenByDemotion}, func(template *unstructured.Unstructured) error {
			if continues(p.selection, template) {
				hidden = append(hidden, objects.RefOf(template))
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("cannot list the control plane's %s: %w", resource.Resource, err)
		}
	}
	if err := p.ExploreKarmada(ctx, p.selection, hidden); err != nil {
		return err
	}
	p.Set = graph.Extend(p.Graph, func(i *graph.Item) *item { return &item{Item: i} })
	for _, i := range p.Items {
		i.children = p.Of(i.Children)
	}
	return nil
}

// continues reports whether a hidden Namespace or CRD is left from a demotion of this selection, and not from one elsewhere that may still run.
// One that an earlier release has hidden does not say, so any demotion finishes it.
func continues(selection graph.Selection, hidden metav1.Object) bool {
	namespaces, recorded := hidden.GetAnnotations()[objects.DemotedWithAnnotation]
	return !recorded || selection.Scope().HasAny(strings.Split(namespaces, ",")...)
}

// reachAny connects to the members that answer, if the user named none.
func (p *Plan) reachAny(ctx context.Context) {
	if len(p.selection.Members) == 0 {
		for _, name := range sets.List(p.everyMember) {
			_ = p.Reach(ctx, p.selection, []string{name}) // one that is needed is reached again, and fails then
		}
	}
}

func (p *Plan) findHolders(ctx context.Context) error {
	for _, i := range p.Items {
		i.holders, i.recorded, i.usedOn = sets.New[string](), sets.New[string](), sets.New[string]()
		for _, child := range i.children {
			child.parents = append(child.parents, i)
		}
		if i.Existing == nil {
			continue
		}
		switch i.Existing.GetLabels()[karmadaapi.HiddenLabel] {
		case karmadaapi.HiddenByDemotion:
			i.recorded = sets.New(strings.Split(i.Existing.GetAnnotations()[objects.DemotedToAnnotation], ",")...).Intersection(p.everyMember)
		case karmadaapi.HiddenByPromotion:
			i.holders.Insert(strings.Split(objects.StagedFrom(i.Existing), ",")...)
		}
		i.holders = i.holders.Union(i.recorded).Union(objects.TargetsOf(p.binding(i))).Intersection(p.everyMember)
	}
	err := objects.Visit(ctx, p.Karmada.Dynamic.Resource(schema.GroupVersion(workv1alpha1.GroupVersion).WithResource("works")), func(work *workv1alpha1.Work) {
		name, _ := names.GetClusterName(work.Namespace)
		for _, manifest := range work.Spec.Workload.Manifests {
			var object metav1.PartialObjectMetadata
			_ = json.Unmarshal(manifest.Raw, &object) // Karmada's webhook has read it
			if i := p.Known[objects.Ref{GroupKind: object.GroupVersionKind().GroupKind(), Namespace: object.Namespace, Name: object.Name}]; i != nil &&
				i.Existing != nil && work.Name == i.Work && p.everyMember.Has(name) {
				i.holders.Insert(name)
				if ptr.Deref(work.Spec.SuspendDispatching, false) {
					i.suspendedOn = append(i.suspendedOn, name)
				}
			}
		}
	})
	if err != nil {
		return fmt.Errorf("cannot list the Works: %w", err)
	}
	return nil
}

func (p *Plan) binding(i *item) *workv1alpha2.ResourceBinding { return p.Related.OwnBinding(i.Ref) }

// findOthersInside reads the other objects in the items' Namespaces and CRDs, and what they need and own.
func (p *Plan) findOthersInside(ctx context.Context) error {
	owners := sets.New[types.UID]()
	for _, container := range p.Where(func(i *item) bool { return i.Role == graph.Prerequisite && i.Existing != nil }) {
		err := p.eachInside(ctx, container, func(object *unstructured.Unstructured) error {
			for _, owner := range object.GetOwnerReferences() {
				owners.Insert(owner.UID)
			}
			ref := objects.RefOf(object)
			if p.Known[ref] != nil {
				return nil
			}
			container.contents = append(container.contents, ref)
			on := objects.TargetsOf(p.Related.BindingOf(ref))
			container.usedOn = container.usedOn.Union(on)
			references, err := p.Interpreter.Dependencies(ctx, object)
			if err != nil {
				return fault.Refusef("cannot find the dependencies of %s, which stays in the control plane: %v", ref, err)
			}
			for _, i := range p.Referenced(ref.Namespace, references) {
				i.usedOn = i.usedOn.Union(p.orEveryMember(on))
			}
			return nil
		})
		if err != nil {
			return err
		}
		slices.SortFunc(container.contents, objects.Ref.Compare)
	}
	for _, i := range p.Where(func(i *item) bool { return i.Existing != nil }) {
		// What a cluster-scoped object owns may be in any namespace.
		i.ownsOthers = owners.Has(i.Existing.GetUID()) || i.Namespace == "" && i.Role != graph.Prerequisite
	}
	return nil
}

// orEveryMember lets a template that is placed nowhere keep its dependencies everywhere.
func (p *Plan) orEveryMember(members sets.Set[string]) sets.Set[string] {
	if len(members) == 0 {
		return p.everyMember
	}
	return members
}

// eachInside visits what the control plane would delete with a Namespace or a CRD, apart from what it can make again.
func (p *Plan) eachInside(ctx context.Context, container *item, see func(*unstructured.Unstructured) error) error {
	lasting := func(object *unstructured.Unstructured) error {
		ref := objects.RefOf(object)
		if object.GetDeletionTimestamp() != nil || ref.Group == workv1alpha2.GroupName ||
			ref.GroupKind.String() == "Event" || graph.IsBuiltIn(object) || graph.IsUnchangedDefaultAccount(object) {
			return nil
		}
		return see(object)
	}
	if container.GroupKind == objects.NamespaceKind {
		silent, err := p.Karmada.EachIn(ctx, container.Name, "", lasting)
		for _, group := range silent {
			if err == nil && !strings.Contains(group, "metrics.k8s.io/") { // the metrics APIs store nothing
				err = fault.Refusef("the control plane does not answer for %s, so it is not known what %s holds", group, container.Ref).
					Hintf("Fix or delete that APIService.")
			}
		}
		return err
	}
	resource, err := p.Karmada.Mapper.ResourceFor(schema.ParseGroupResource(container.Name).WithVersion(""))
	if err == nil {
		err = kube.Each(ctx, p.Karmada.Dynamic.Resource(resource), metav1.ListOptions{}, lasting)
	}
	if err != nil && container.Existing.GetDeletionTimestamp() == nil {
		return fmt.Errorf("cannot list the objects of %s: %w", container.Ref, err)
	}
	return nil
}

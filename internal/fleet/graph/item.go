package graph

import (
	"maps"
	"slices"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"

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

// Item is one object of a graph.
type Item struct {
	objects.Ref
	Resource schema.GroupVersionResource
	// Work is the name of its Works, which is slow to compute.
	Work string
	Role Role
	// Selected is set unless the object is only needed by another, and Named if the user typed its name.
	Selected, Named bool
	// Depth counts the steps from the nearest selected object.
	Depth    int
	Children []*Item

	// Copies has the object on each member that has it, and Live is the first of them.
	Copies map[string]*unstructured.Unstructured
	Live   *unstructured.Unstructured
	// Existing is the template that the control plane had when the graph was made.
	Existing *unstructured.Unstructured
}

// Extended is a type that embeds an Item, to add what a plan decides for it.
type Extended interface {
	comparable
	item() *Item
}

func (i *Item) item() *Item { return i }

// MemberNames lists those that have the object.
func (i *Item) MemberNames() []string { return slices.Sorted(maps.Keys(i.Copies)) }

// On is the client for the object's kind and namespace in a cluster.
func (i *Item) On(c *objects.Cluster) dynamic.ResourceInterface {
	return c.Dynamic.Resource(i.Resource).Namespace(i.Namespace)
}

// Selector names the object in a policy.
func (i *Item) Selector() policyv1alpha1.ResourceSelector {
	return policyv1alpha1.ResourceSelector{APIVersion: i.Resource.GroupVersion().String(), Kind: i.Kind, Namespace: i.Namespace, Name: i.Name}
}

// WithSelectors adds a selector for each item that has none yet.
func WithSelectors[T Extended](selectors []policyv1alpha1.ResourceSelector, items []T) []policyv1alpha1.ResourceSelector {
	selectors = slices.Clone(selectors)
	known := sets.New(selectors...)
	for _, extended := range items {
		if selector := extended.item().Selector(); !known.Has(selector) {
			selectors = append(selectors, selector)
		}
	}
	return selectors
}

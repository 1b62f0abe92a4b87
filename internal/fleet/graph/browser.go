package graph

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/karmada-io/karmada/pkg/util"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

// Browser lists what a user can pick from: the objects of a member, or with no member the control plane's templates.
type Browser struct{ explorer *explorer }

// NewBrowser lists the objects of the selection's members, or those of the control plane if fromKarmada is set.
func NewBrowser(ctx context.Context, target karmada.Target, selection Selection, fromKarmada bool) (Browser, error) {
	g, err := Open(ctx, target, selection)
	if err != nil {
		return Browser{}, err
	}
	sources := g.Members
	if fromKarmada {
		sources = []*objects.Cluster{g.Karmada}
	}
	return Browser{g.newExplorer(sources, false)}, nil
}

// Namespaces lists those whose objects Karmada can propagate.
func (b Browser) Namespaces(ctx context.Context) ([]string, error) {
	found := sets.New[string]()
	for _, c := range b.explorer.sources {
		err := objects.Visit(ctx, c.Dynamic.Resource(objects.NamespaceResource), func(namespace *metav1.PartialObjectMetadata) {
			if !karmadaapi.IsReserved(namespace.Name) {
				found.Insert(namespace.Name)
			}
		})
		if err != nil {
			return nil, fmt.Errorf("cannot list the namespaces of %s: %w", c, err)
		}
	}
	return sets.List(found), nil
}

// Objects lists those of a namespace that have yet to move. With no namespace it lists the cluster-scoped ones.
func (b Browser) Objects(ctx context.Context, namespace string) ([]objects.Ref, error) {
	e, found := b.explorer, sets.New[objects.Ref]()
	for _, c := range e.sources {
		selector := "!" + util.ManagedByKarmadaLabel
		taken, _, err := e.contents(ctx, c, namespace, selector)
		if err != nil {
			return nil, err
		}
		for _, ref := range taken {
			if c != e.Karmada || e.Related.BindingOf(ref) != nil {
				found.Insert(ref)
			}
		}
	}
	return slices.SortedFunc(maps.Keys(found), objects.Ref.Compare), nil
}

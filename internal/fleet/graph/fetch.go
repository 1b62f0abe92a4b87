package graph

import (
	"context"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

func reachMember(ctx context.Context, plane *karmada.ControlPlane, selection Selection, name string) (*objects.Cluster, error) {
	record, err := plane.Member(ctx, name)
	if err != nil {
		return nil, err
	}
	return objects.Reach(ctx, plane, record, selection.Direct)
}

// listFrom is the number of objects of one kind and namespace from which one list is cheaper than a request for each.
const listFrom = 20

// Fetch reads the items, and returns those that exist.
func Fetch[T Extended](ctx context.Context, c *objects.Cluster, items []T) (map[T]*unstructured.Unstructured, error) {
	type collection struct {
		resource  schema.GroupVersionResource
		namespace string
	}
	wanted := map[collection]map[string]T{}
	for _, extended := range items {
		i := extended.item()
		key := collection{i.Resource, i.Namespace}
		if wanted[key] == nil {
			wanted[key] = map[string]T{}
		}
		wanted[key][i.Name] = extended
	}
	var mu sync.Mutex
	found := map[T]*unstructured.Unstructured{}
	var reads []func(context.Context) error
	for key, byName := range wanted {
		client := c.Dynamic.Resource(key.resource).Namespace(key.namespace)
		keep := func(object *unstructured.Unstructured) error {
			if i, isWanted := byName[object.GetName()]; isWanted {
				keepOnlyManagers(object)
				mu.Lock()
				defer mu.Unlock()
				found[i] = object
			}
			return nil
		}
		switch {
		case key.resource.Empty(): // no cluster serves its kind
		case len(byName) >= listFrom:
			reads = append(reads, func(ctx context.Context) error {
				if err := kube.Each(ctx, client, metav1.ListOptions{}, keep); err != nil && !apierrors.IsNotFound(err) {
					return fmt.Errorf("cannot list the %s of %s: %w", key.resource.Resource, c, err)
				}
				return nil
			})
		default:
			for name, i := range byName {
				reads = append(reads, func(ctx context.Context) error {
					switch object, err := objects.Find(ctx, client, name); {
					case err != nil:
						return fmt.Errorf("cannot read %s from %s: %w", i.item().Ref, c, err)
					case object != nil:
						return keep(object)
					}
					return nil
				})
			}
		}
	}
	return found, kube.Parallel(ctx, reads, func(ctx context.Context, read func(context.Context) error) error { return read(ctx) })
}

// keepOnlyManagers drops the largest part of a small object. The managers' names show which tools write to it.
func keepOnlyManagers(object *unstructured.Unstructured) {
	var managers []metav1.ManagedFieldsEntry
	for _, entry := range object.GetManagedFields() {
		managers = append(managers, metav1.ManagedFieldsEntry{Manager: entry.Manager})
	}
	object.SetManagedFields(managers)
}

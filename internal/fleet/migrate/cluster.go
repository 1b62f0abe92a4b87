package migrate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/restmapper"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// cluster is a member or the control plane, with the kinds that it serves.
type cluster struct {
	*kube.Cluster
	// record is nil for the control plane, whose name is empty.
	record *clusterv1alpha1.Cluster
	name   string
	// direct is set if the connection does not go through Karmada's cluster proxy.
	direct bool

	kinds  discovery.DiscoveryInterface
	mapper meta.RESTMapper
}

func (c *cluster) String() string {
	if c.record == nil {
		return "the control plane"
	}
	return "member " + c.name
}

func (c *cluster) discover(ctx context.Context) error {
	c.kinds = memory.NewMemCacheClient(c.DiscoveryUntil(ctx))
	groups, err := restmapper.GetAPIGroupResources(c.kinds)
	if err != nil {
		return fmt.Errorf("cannot list the kinds of %s: %w", c, err)
	}
	c.mapper = restmapper.NewShortcutExpander(restmapper.NewDiscoveryRESTMapper(groups), c.kinds, nil)
	return nil
}

func reachMember(ctx context.Context, plane *member.ControlPlane, selection Selection, name string) (*cluster, error) {
	record, err := plane.Member(ctx, name)
	if err != nil {
		return nil, err
	}
	return reach(ctx, plane, record, selection.Direct)
}

func reach(ctx context.Context, plane *member.ControlPlane, record *clusterv1alpha1.Cluster, open member.Direct) (*cluster, error) {
	direct, err := open.Open(ctx, record.Name)
	if err != nil {
		return nil, err
	}
	c := &cluster{record: record, name: record.Name, direct: direct != nil}
	if c.Cluster, err = plane.Reach(ctx, record, direct); err != nil {
		return nil, err
	}
	return c, c.discover(ctx)
}

func (c *cluster) client(i *item) dynamic.ResourceInterface {
	return c.Dynamic.Resource(i.resource).Namespace(i.Namespace)
}

// parse reads a kind as kubectl does: a resource, its short name or its kind, with or without version and group.
func (c *cluster) parse(typed string) (schema.GroupKind, bool) {
	versioned, grouped := schema.ParseResourceArg(typed)
	candidates := []schema.GroupVersionResource{grouped.WithVersion("")}
	if versioned != nil {
		candidates = []schema.GroupVersionResource{*versioned, candidates[0]}
	}
	for _, candidate := range candidates {
		if kind, err := c.mapper.KindFor(candidate); err == nil {
			return kind.GroupKind(), true
		}
	}
	return schema.GroupKind{}, false
}

func (c *cluster) serves(kind schema.GroupKind, versions ...string) bool {
	_, err := c.mapper.RESTMapping(kind, versions...)
	return err == nil
}

// listFrom is the number of objects of one kind and namespace from which one list is cheaper than a request for each.
const listFrom = 20

// fetch reads the items, and returns those that exist.
func (c *cluster) fetch(ctx context.Context, items []*item) (map[*item]*unstructured.Unstructured, error) {
	type collection struct {
		resource  schema.GroupVersionResource
		namespace string
	}
	wanted := map[collection]map[string]*item{}
	for _, i := range items {
		key := collection{i.resource, i.Namespace}
		if wanted[key] == nil {
			wanted[key] = map[string]*item{}
		}
		wanted[key][i.Name] = i
	}
	var mu sync.Mutex
	found := map[*item]*unstructured.Unstructured{}
	var reads []func(context.Context) error
	for key, byName := range wanted {
		client := c.Dynamic.Resource(key.resource).Namespace(key.namespace)
		keep := func(object *unstructured.Unstructured) error {
			if i := byName[object.GetName()]; i != nil {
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
					switch object, err := find(ctx, client, name); {
					case err != nil:
						return fmt.Errorf("cannot read %s from %s: %w", i.Ref, c, err)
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

// eachIn visits the objects of every kind in a namespace, or with no namespace those outside all. see is called for one at a time.
// It returns the API groups that did not answer, whose objects are missing.
func (c *cluster) eachIn(ctx context.Context, namespace, selector string, see func(*unstructured.Unstructured) error) (silent []string, err error) {
	return c.eachOfKinds(ctx, func(namespaced bool) bool { return namespaced == (namespace != "") }, namespace, selector, see)
}

func (c *cluster) eachOfKinds(ctx context.Context, inScope func(namespaced bool) bool, namespace, selector string, see func(*unstructured.Unstructured) error) (silent []string, err error) {
	lists, err := c.kinds.ServerPreferredResources()
	failed, partly := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partly {
		return nil, fmt.Errorf("cannot list the kinds of %s: %w", c, err)
	}
	for version := range failed {
		silent = append(silent, version.String())
	}
	slices.Sort(silent)
	resources, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.ResourcePredicateFunc(func(version string, resource *metav1.APIResource) bool {
		// The core group shows the same Events.
		return inScope(resource.Namespaced) && sets.New(resource.Verbs...).HasAll("list", "update") && version != "events.k8s.io/v1"
	}), lists))
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	ctx = kube.OnWarning(ctx, func(string) {}) // they name deprecated kinds, which the user has not asked for
	return silent, kube.Parallel(ctx, slices.Collect(maps.Keys(resources)), func(ctx context.Context, resource schema.GroupVersionResource) error {
		err := kube.Each(ctx, c.Dynamic.Resource(resource).Namespace(namespace), metav1.ListOptions{LabelSelector: selector}, func(object *unstructured.Unstructured) error {
			mu.Lock()
			defer mu.Unlock()
			return see(object)
		})
		if _, explained := errors.AsType[*fault.Fault](err); explained || err == nil || apierrors.IsNotFound(err) {
			return ignoreNotFound(err)
		}
		return fmt.Errorf("cannot list the %s of %s: %w", resource.GroupResource(), c, err)
	})
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

package objects

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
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
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Cluster is a member or the control plane, with the kinds that it serves.
type Cluster struct {
	*kube.Cluster
	// Record is nil for the control plane, whose name is empty.
	Record *clusterv1alpha1.Cluster
	Name   string
	// Direct is set if the connection does not go through Karmada's cluster proxy.
	Direct bool

	kinds  discovery.DiscoveryInterface
	Mapper meta.RESTMapper
	// silentGroups have failed discovery, so that their kinds are unknown and not absent.
	silentGroups sets.Set[string]
	withStatus   sets.Set[schema.GroupVersionKind]
}

func (c *Cluster) String() string {
	if c.Record == nil {
		return "the control plane"
	}
	return "member " + c.Name
}

// Discover reads the kinds that the cluster serves now.
func (c *Cluster) Discover(ctx context.Context) error {
	c.kinds = memory.NewMemCacheClient(c.DiscoveryUntil(ctx))
	groups, err := restmapper.GetAPIGroupResources(c.kinds)
	if err != nil {
		return fmt.Errorf("cannot list the kinds of %s: %w", c, err)
	}
	c.silentGroups, c.withStatus = sets.New[string](), sets.New[schema.GroupVersionKind]()
	for _, group := range groups {
		for version, resources := range group.VersionedResources {
			for _, resource := range resources {
				if strings.HasSuffix(resource.Name, "/status") {
					c.withStatus.Insert(schema.GroupVersionKind{Group: group.Group.Name, Version: version, Kind: resource.Kind})
				}
			}
		}
		if len(group.VersionedResources) < len(group.Group.Versions) {
			c.silentGroups.Insert(group.Group.Name)
		}
	}
	c.Mapper = restmapper.NewShortcutExpander(restmapper.NewDiscoveryRESTMapper(groups), c.kinds, nil)
	return nil
}

// Reach connects to a member, and discovers its kinds.
func Reach(ctx context.Context, plane *karmada.ControlPlane, record *clusterv1alpha1.Cluster, open karmada.Direct) (*Cluster, error) {
	direct, err := open.Open(ctx, record.Name)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Record: record, Name: record.Name, Direct: direct != nil}
	if c.Cluster, err = plane.Reach(ctx, record, direct); err != nil {
		return nil, err
	}
	return c, c.Discover(ctx)
}

// ParseKind reads a kind as kubectl does: a resource, its short name or its kind, with or without version and group.
func (c *Cluster) ParseKind(typed string) (schema.GroupKind, bool) {
	versioned, grouped := schema.ParseResourceArg(typed)
	candidates := []schema.GroupVersionResource{grouped.WithVersion("")}
	if versioned != nil {
		candidates = []schema.GroupVersionResource{*versioned, candidates[0]}
	}
	for _, candidate := range candidates {
		if kind, err := c.Mapper.KindFor(candidate); err == nil {
			return kind.GroupKind(), true
		}
	}
	return schema.GroupKind{}, false
}

func (c *Cluster) HasKind(kind schema.GroupKind, versions ...string) bool {
	_, err := c.Mapper.RESTMapping(kind, versions...)
	return err == nil
}

// HasStatusSubresource reports whether the cluster ignores the status in an update of such an object.
func (c *Cluster) HasStatusSubresource(kind schema.GroupVersionKind) bool {
	return c.withStatus.Has(kind)
}

// EachIn visits the objects of every kind in a namespace, or with no namespace those outside all. see is called for one at a time.
// It returns the API groups that did not answer, whose objects are missing.
func (c *Cluster) EachIn(ctx context.Context, namespace, selector string, see func(*unstructured.Unstructured) error) (silent []string, err error) {
	return c.EachOfKinds(ctx, func(namespaced bool) bool { return namespaced == (namespace != "") }, namespace, selector, see)
}

func (c *Cluster) EachOfKinds(ctx context.Context, inScope func(namespaced bool) bool, namespace, selector string,
	see func(*unstructured.Unstructured) error) (silent []string, err error) {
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
		err := kube.Each(ctx, c.Dynamic.Resource(resource).Namespace(namespace), metav1.ListOptions{LabelSelector: selector},
			func(object *unstructured.Unstructured) error {
				mu.Lock()
				defer mu.Unlock()
				return see(object)
			})
		if _, explained := errors.AsType[*fault.Fault](err); explained || err == nil || apierrors.IsNotFound(err) {
			return IgnoreNotFound(err)
		}
		return fmt.Errorf("cannot list the %s of %s: %w", resource.GroupResource(), c, err)
	})
}

// Mapping finds a kind in an API version, or in the preferred one if that is empty. It is nil if the cluster has no such kind.
func (c *Cluster) Mapping(kind schema.GroupKind, apiVersion string) (*meta.RESTMapping, error) {
	mapping, err := c.Mapper.RESTMapping(kind, schema.FromAPIVersionAndKind(apiVersion, kind.Kind).Version)
	if !meta.IsNoMatchError(err) {
		return mapping, err
	}
	if c.silentGroups.Has(kind.Group) {
		return nil, fmt.Errorf("%s does not answer for API group %s", c, kind.Group)
	}
	return nil, nil
}

// ClientFor is the client for an object's kind and namespace. It is nil if the cluster has no such kind.
func (c *Cluster) ClientFor(ref Ref, apiVersion string) (dynamic.ResourceInterface, error) {
	mapping, err := c.Mapping(ref.GroupKind, apiVersion)
	if mapping == nil {
		return nil, err
	}
	return c.Dynamic.Resource(mapping.Resource).Namespace(ref.Namespace), nil
}

// Find returns nil if the cluster has no such object, or no such kind.
func (c *Cluster) Find(ctx context.Context, ref Ref, apiVersion string) (*unstructured.Unstructured, error) {
	client, err := c.ClientFor(ref, apiVersion)
	if client == nil {
		return nil, err
	}
	object, err := Find(ctx, client, ref.Name)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s from %s: %w", ref, c, err)
	}
	return object, nil
}

package migrate

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

var (
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	crdKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}

	configMapKind   = schema.GroupKind{Kind: "ConfigMap"}
	secretKind      = schema.GroupKind{Kind: "Secret"}
	serviceKind     = schema.GroupKind{Kind: "Service"}
	accountKind     = schema.GroupKind{Kind: "ServiceAccount"}
	claimKind       = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	deploymentKind  = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	statefulSetKind = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	jobKind         = schema.GroupKind{Group: "batch", Kind: "Job"}
)

func isPrerequisite(kind schema.GroupKind) bool { return kind == namespaceKind || kind == crdKind }

// catalog knows the kinds that the member and the control plane serve.
type catalog struct{ member, karmada meta.RESTMapper }

func loadCatalog(ctx context.Context, clusters clusters) (*catalog, error) {
	onMember, err := discover(ctx, clusters.Member)
	if err != nil {
		return nil, fmt.Errorf("cannot list the kinds of member %s: %w", clusters.Record.Name, err)
	}
	inKarmada, err := discover(ctx, clusters.API)
	if err != nil {
		return nil, fmt.Errorf("cannot list the kinds of the control plane: %w", err)
	}
	return &catalog{member: onMember, karmada: inKarmada}, nil
}

func discover(ctx context.Context, cluster *kube.Cluster) (meta.RESTMapper, error) {
	cached := memory.NewMemCacheClient(cluster.DiscoveryUntil(ctx))
	groups, err := restmapper.GetAPIGroupResources(cached)
	if err != nil {
		return nil, err
	}
	return restmapper.NewShortcutExpander(restmapper.NewDiscoveryRESTMapper(groups), cached, nil), nil
}

// parse reads a kind as kubectl does: a resource, its short name or its kind, with or without version and group.
func (c *catalog) parse(typed string) (schema.GroupKind, bool) {
	versioned, grouped := schema.ParseResourceArg(typed)
	candidates := []schema.GroupVersionResource{grouped.WithVersion("")}
	if versioned != nil {
		candidates = []schema.GroupVersionResource{*versioned, candidates[0]}
	}
	for _, candidate := range candidates {
		if kind, err := c.member.KindFor(candidate); err == nil {
			return kind.GroupKind(), true
		}
	}
	return schema.GroupKind{}, false
}

// mapping picks the version that the control plane prefers, because its detector sees no other.
func (c *catalog) mapping(kind schema.GroupKind) (*meta.RESTMapping, error) {
	onMember, err := c.member.RESTMapping(kind)
	if err != nil {
		return nil, err
	}
	preferred, err := c.karmada.RESTMapping(kind)
	if err != nil {
		return onMember, nil //nolint:nilerr // the control plane does not serve this kind yet
	}
	if onMember, err = c.member.RESTMapping(kind, preferred.GroupVersionKind.Version); err != nil {
		return nil, fault.Refusef("the control plane propagates %s as %s, which the member does not serve", kind, preferred.GroupVersionKind.Version).
			Hintf("Make both clusters serve the same version of this API.")
	}
	return onMember, nil
}

func (c *catalog) inKarmada(kind schema.GroupKind) bool {
	_, err := c.karmada.RESTMapping(kind)
	return err == nil
}

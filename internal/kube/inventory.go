package kube

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
)

// Kind is a kind of object, with the name of its resource.
type Kind struct {
	schema.GroupVersionResource
	Name string
}

func kind(group, resource, name string) Kind {
	return Kind{schema.GroupVersionResource{Group: group, Version: "v1", Resource: resource}, name}
}

// The kinds that an install puts in its namespace.
var (
	Deployments  = kind("apps", "deployments", "Deployment")
	StatefulSets = kind("apps", "statefulsets", "StatefulSet")
	Jobs         = kind("batch", "jobs", "Job")
	Budgets      = kind("policy", "poddisruptionbudgets", "PodDisruptionBudget")
	Pods         = kind("", "pods", "Pod")
	Services     = kind("", "services", "Service")
	Secrets      = kind("", "secrets", "Secret")
	ConfigMaps   = kind("", "configmaps", "ConfigMap")
	Claims       = kind("", "persistentvolumeclaims", "PersistentVolumeClaim")
)

// CRDs belong to no namespace.
var CRDs = kind("apiextensions.k8s.io", "customresourcedefinitions", "CustomResourceDefinition")

// Inventory lists the metadata of a namespace's objects of some kinds, in the order of the kinds. Each can be passed to Delete.
func (c *Cluster) Inventory(ctx context.Context, namespace string, selector Selector, kinds ...Kind) ([]*metav1.PartialObjectMetadata, error) {
	client, err := metadata.NewForConfigAndClient(c.REST, c.HTTP)
	if err != nil {
		return nil, err
	}
	found := make([][]*metav1.PartialObjectMetadata, len(kinds))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, k := range kinds {
		group.Go(func() error {
			list, err := client.Resource(k.GroupVersionResource).Namespace(namespace).List(ctx,
				metav1.ListOptions{LabelSelector: selector.Labels, FieldSelector: selector.Fields})
			if err != nil {
				return err
			}
			for _, item := range list.Items {
				item.SetGroupVersionKind(k.GroupVersion().WithKind(k.Name))
				found[i] = append(found[i], &item)
			}
			return nil
		})
	}
	err = group.Wait()
	return slices.Concat(found...), err
}

// NamespacedKinds asks the cluster for every kind that a namespace can hold.
func (c *Cluster) NamespacedKinds(ctx context.Context) ([]Kind, error) {
	lists, err := c.DiscoveryUntil(ctx).ServerPreferredNamespacedResources()
	if err != nil {
		return nil, err
	}
	var kinds []Kind
	for _, list := range lists {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil {
			return nil, err
		}
		for _, resource := range list.APIResources {
			// Asking for Endpoints draws a warning, and each has an EndpointSlice that shows it.
			if resource.Kind != "Endpoints" && slices.Contains(resource.Verbs, "list") && slices.Contains(resource.Verbs, "delete") {
				kinds = append(kinds, Kind{version.WithResource(resource.Name), resource.Kind})
			}
		}
	}
	return kinds, nil
}

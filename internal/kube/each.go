package kube

import (
	"context"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/pager"
)

// Each reads a list a page at a time, so that a long one is never held whole.
func Each(ctx context.Context, client dynamic.ResourceInterface, options metav1.ListOptions, see func(*unstructured.Unstructured) error) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.List(ctx, options)
	})
	pages.PageBufferSize = 1
	return pages.EachListItem(ctx, options, func(object runtime.Object) error { return see(object.(*unstructured.Unstructured)) })
}

// maxInFlight bounds the requests that one piece of work has open to an API server.
const maxInFlight = 16

// Parallel works on several values at once. After an error it starts no more, and waits for those under way.
func Parallel[T any](ctx context.Context, values []T, work func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxInFlight)
	for _, value := range values {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return work(ctx, value)
		})
	}
	return group.Wait()
}

// EachMetadata is Each for the metadata of a resource's objects in all namespaces.
func (c *Cluster) EachMetadata(ctx context.Context, resource schema.GroupVersionResource, labels string, see func(*metav1.PartialObjectMetadata)) error {
	return c.EachMetadataIn(ctx, resource, metav1.NamespaceAll, labels, see)
}

// EachMetadataIn is EachMetadata for one namespace.
func (c *Cluster) EachMetadataIn(ctx context.Context, resource schema.GroupVersionResource, namespace, labels string, see func(*metav1.PartialObjectMetadata)) error {
	client, err := metadata.NewForConfigAndClient(c.REST, c.HTTP)
	if err != nil {
		return err
	}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.Resource(resource).Namespace(namespace).List(ctx, options)
	})
	return pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: labels}, func(object runtime.Object) error {
		see(object.(*metav1.PartialObjectMetadata))
		return nil
	})
}

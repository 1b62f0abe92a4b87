package kube

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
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

// AwaitGone watches until an object no longer exists. Another that takes its name does not count as it.
func AwaitGone(ctx context.Context, client dynamic.ResourceInterface, object metav1.Object) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	mirror := Watch[*unstructured.Unstructured](ctx, client, Named(object.GetName()))
	return Until(ctx, func() (bool, error) {
		current, found := mirror.Get(object.GetNamespace(), object.GetName())
		return !found || current.GetUID() != object.GetUID(), nil
	}, mirror)
}

// RetryOnConflict repeats a read and write that another writer overtook. client-go's function
// of this name reports success when the attempt fails with its context's error.
func RetryOnConflict(attempt func() error) error {
	const attempts = 20
	err := attempt()
	for n := 1; n < attempts && apierrors.IsConflict(err); n++ {
		time.Sleep(time.Duration(n) * 5 * time.Millisecond)
		err = attempt()
	}
	return err
}

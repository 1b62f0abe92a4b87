package kube

import (
	"cmp"
	"context"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// Lister is the part of a typed or dynamic client that a WatchCache needs.
type Lister[L runtime.Object] interface {
	List(ctx context.Context, options metav1.ListOptions) (L, error)
	Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
}

// Selector narrows a WatchCache. The zero value takes everything.
type Selector struct{ Labels, Fields string }

// Named selects one object.
func Named(name string) Selector { return Selector{Fields: "metadata.name=" + name} }

// WatchCache is a local copy of some objects, kept current by one watch.
// It continues after a cut connection or an expired resource version.
type WatchCache[T Object] struct {
	run func()

	mu        sync.Mutex
	objects   map[cache.ObjectName]T
	started   bool
	synced    bool
	refusal   error
	listeners map[chan<- struct{}]bool
}

// Watch caches objects of type T until ctx ends.
func Watch[T Object, L runtime.Object](ctx context.Context, client Lister[L], selector Selector) *WatchCache[T] {
	m := WatchOnDemand[T](ctx, client, selector)
	m.start()
	return m
}

// WatchOnDemand is Watch for objects that may never be needed. The cache is empty, and holds up no Until, until Load is called.
func WatchOnDemand[T Object, L runtime.Object](ctx context.Context, client Lister[L], selector Selector) *WatchCache[T] {
	m := &WatchCache[T]{objects: map[cache.ObjectName]T{}, listeners: map[chan<- struct{}]bool{}}
	narrowed := func(options metav1.ListOptions) metav1.ListOptions {
		options.LabelSelector, options.FieldSelector = selector.Labels, selector.Fields
		return options
	}
	source := listThenWatch{&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			// Read from storage: a cached list could be older than this run's writes.
			options.ResourceVersion = ""
			list, err := client.List(ctx, narrowed(options))
			m.noteRefusal(err)
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return client.Watch(ctx, narrowed(options))
		},
	}}
	m.run = func() { cache.NewReflector(source, nil, cacheStore[T]{m}, 0).RunWithContext(ctx) }
	return m
}

func (m *WatchCache[T]) start() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.started {
		m.started = true
		go m.run()
	}
}

// Load starts the watch if need be, and waits for its first list.
func (m *WatchCache[T]) Load(ctx context.Context) error {
	m.start()
	return Synced(ctx, m)
}

// listThenWatch opts out of streamed lists, which older and aggregated servers lack.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

// Items returns the objects, ordered by name. They are shared: do not change them.
func (m *WatchCache[T]) Items() []T {
	m.mu.Lock()
	defer m.mu.Unlock()
	items := make([]T, 0, len(m.objects))
	for _, object := range m.objects {
		items = append(items, object)
	}
	slices.SortFunc(items, func(a, b T) int {
		return cmp.Or(cmp.Compare(a.GetName(), b.GetName()), cmp.Compare(a.GetNamespace(), b.GetNamespace()))
	})
	return items
}

// Get returns one object. The namespace is empty for a cluster-scoped kind.
func (m *WatchCache[T]) Get(namespace, name string) (T, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	object, found := m.objects[cache.NewObjectName(namespace, name)]
	return object, found
}

// noteRefusal keeps an error from before the first list that no retry will fix.
func (m *WatchCache[T]) noteRefusal(err error) {
	if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
		_ = m.change(func() {
			if !m.synced {
				m.refusal = err
			}
		})
	}
}

func (m *WatchCache[T]) change(update func()) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	update()
	for listener := range m.listeners {
		wake(listener)
	}
	return nil
}

func (m *WatchCache[T]) listen(listener chan<- struct{}) (stop func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.listeners[listener] = true
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.listeners, listener)
	}
}

func (m *WatchCache[T]) usable() (bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.synced || !m.started {
		return true, nil
	}
	return false, m.refusal
}

// cacheStore is the reflector's side of a WatchCache.
type cacheStore[T Object] struct{ m *WatchCache[T] }

func (s cacheStore[T]) put(item any) {
	if object, ok := item.(T); ok {
		object.SetManagedFields(nil)
		s.m.objects[cache.MetaObjectToName(object)] = object
	}
}

func (s cacheStore[T]) Add(item any) error    { return s.m.change(func() { s.put(item) }) }
func (s cacheStore[T]) Update(item any) error { return s.Add(item) }
func (s cacheStore[T]) Resync() error         { return nil }

func (s cacheStore[T]) Delete(item any) error {
	return s.m.change(func() {
		if object, ok := item.(T); ok {
			delete(s.m.objects, cache.MetaObjectToName(object))
		}
	})
}

func (s cacheStore[T]) Replace(items []any, _ string) error {
	return s.m.change(func() {
		clear(s.m.objects)
		for _, item := range items {
			s.put(item)
		}
		s.m.synced = true
	})
}

package kube

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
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
	written   map[cache.ObjectName]time.Time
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
	m := newWatchCache[T]()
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
			if err == nil {
				err = meta.EachListItem(list, dropFieldSets)
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return client.Watch(ctx, narrowed(options))
		},
	}}
	m.run = func() { cache.NewReflector(source, nil, cacheStore[T]{m}, 0).RunWithContext(ctx) }
	return m
}

// ReadOnce fills a cache from one list, and starts no watch.
func ReadOnce[T Object, L runtime.Object](ctx context.Context, client Lister[L], selector Selector) (*WatchCache[T], error) {
	m := newWatchCache[T]()
	m.started, m.synced = true, true
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.List(ctx, options)
	})
	pages.PageBufferSize = 1
	return m, pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: selector.Labels, FieldSelector: selector.Fields}, func(item runtime.Object) error {
		return cacheStore[T]{m}.Add(item)
	})
}

func newWatchCache[T Object]() *WatchCache[T] {
	return &WatchCache[T]{objects: map[cache.ObjectName]T{}, written: map[cache.ObjectName]time.Time{}, listeners: map[chan<- struct{}]bool{}}
}

// dropFieldSets frees the largest part of an object while the other pages of its list are still being read.
func dropFieldSets(item runtime.Object) error {
	if object, typed := item.(metav1.ObjectMetaAccessor); typed {
		entries := object.GetObjectMeta().GetManagedFields()
		for i := range entries {
			entries[i].FieldsV1 = nil
		}
	}
	return nil
}

// LastWritten is when an object or its status last changed, by the API server's clock.
func LastWritten(object metav1.Object) time.Time {
	last := object.GetCreationTimestamp().Time
	for _, entry := range object.GetManagedFields() {
		if entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	return last
}

// LastWritten is that of a cached object, which has lost its managed fields.
func (m *WatchCache[T]) LastWritten(object T) time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.written[cache.MetaObjectToName(object)]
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
		s.m.written[cache.MetaObjectToName(object)] = LastWritten(object)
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
			delete(s.m.written, cache.MetaObjectToName(object))
		}
	})
}

func (s cacheStore[T]) Replace(items []any, _ string) error {
	return s.m.change(func() {
		clear(s.m.objects)
		clear(s.m.written)
		for _, item := range items {
			s.put(item)
		}
		s.m.synced = true
	})
}

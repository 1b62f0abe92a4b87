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

// Lister is the part of a typed or dynamic client that a Mirror needs.
type Lister[L runtime.Object] interface {
	List(ctx context.Context, options metav1.ListOptions) (L, error)
	Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
}

// Selector narrows a Mirror. The zero value takes everything.
type Selector struct{ Labels, Fields string }

// Named selects one object.
func Named(name string) Selector { return Selector{Fields: "metadata.name=" + name} }

// Mirror is a local copy of some objects, kept current by one watch.
// It carries on after a cut connection or an expired resource version.
type Mirror[T Object] struct {
	run func()

	mu        sync.Mutex
	objects   map[cache.ObjectName]T
	started   bool
	synced    bool
	refusal   error
	listeners map[chan<- struct{}]bool
}

// Watch mirrors objects of type T until ctx ends.
func Watch[T Object, L runtime.Object](ctx context.Context, client Lister[L], selector Selector) *Mirror[T] {
	m := WatchOnDemand[T](ctx, client, selector)
	m.start()
	return m
}

// WatchOnDemand is Watch for objects that may never be needed. The mirror is empty, and holds up no Until, until Load is called.
func WatchOnDemand[T Object, L runtime.Object](ctx context.Context, client Lister[L], selector Selector) *Mirror[T] {
	m := &Mirror[T]{objects: map[cache.ObjectName]T{}, listeners: map[chan<- struct{}]bool{}}
	narrowed := func(options metav1.ListOptions) metav1.ListOptions {
		options.LabelSelector, options.FieldSelector = selector.Labels, selector.Fields
		return options
	}
	source := listThenWatch{&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			// Read from storage: a cached list could predate our own writes.
			options.ResourceVersion = ""
			list, err := client.List(ctx, narrowed(options))
			m.noteRefusal(err)
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return client.Watch(ctx, narrowed(options))
		},
	}}
	m.run = func() { cache.NewReflector(source, nil, mirrorStore[T]{m}, 0).RunWithContext(ctx) }
	return m
}

func (m *Mirror[T]) start() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.started {
		m.started = true
		go m.run()
	}
}

// Load starts the watch if need be, and waits for its first list.
func (m *Mirror[T]) Load(ctx context.Context) error {
	m.start()
	return Synced(ctx, m)
}

// listThenWatch opts out of streamed lists, which older and aggregated servers lack.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

// Items returns the objects, ordered by name. They are shared: do not change them.
func (m *Mirror[T]) Items() []T {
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
func (m *Mirror[T]) Get(namespace, name string) (T, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	object, found := m.objects[cache.NewObjectName(namespace, name)]
	return object, found
}

// noteRefusal keeps an error from before the first list that no retry will mend.
func (m *Mirror[T]) noteRefusal(err error) {
	if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
		_ = m.change(func() {
			if !m.synced {
				m.refusal = err
			}
		})
	}
}

func (m *Mirror[T]) change(update func()) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	update()
	for listener := range m.listeners {
		wake(listener)
	}
	return nil
}

func (m *Mirror[T]) listen(listener chan<- struct{}) (stop func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.listeners[listener] = true
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.listeners, listener)
	}
}

func (m *Mirror[T]) usable() (bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.synced || !m.started {
		return true, nil
	}
	return false, m.refusal
}

// mirrorStore is the reflector's side of a Mirror.
type mirrorStore[T Object] struct{ m *Mirror[T] }

func (s mirrorStore[T]) put(item any) {
	if object, ok := item.(T); ok {
		object.SetManagedFields(nil)
		s.m.objects[cache.MetaObjectToName(object)] = object
	}
}

func (s mirrorStore[T]) Add(item any) error    { return s.m.change(func() { s.put(item) }) }
func (s mirrorStore[T]) Update(item any) error { return s.Add(item) }
func (s mirrorStore[T]) Resync() error         { return nil }

func (s mirrorStore[T]) Delete(item any) error {
	return s.m.change(func() {
		if object, ok := item.(T); ok {
			delete(s.m.objects, cache.MetaObjectToName(object))
		}
	})
}

func (s mirrorStore[T]) Replace(items []any, _ string) error {
	return s.m.change(func() {
		clear(s.m.objects)
		for _, item := range items {
			s.put(item)
		}
		s.m.synced = true
	})
}

package kube

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
)

// Signal is something that Until can wait on: a WatchCache, or Every.
type Signal interface {
	listen(listener chan<- struct{}) (stop func())
	usable() (bool, error)
}

// Until calls done once every cache has its first list, and again after each change,
// until it returns true or an error. It sends no request of its own.
func Until(ctx context.Context, done func() (bool, error), signals ...Signal) error {
	changed := make(chan struct{}, 1)
	for _, signal := range signals {
		defer signal.listen(changed)()
	}
	for {
		ready, err := allUsable(signals)
		if ready {
			ready, err = done()
		}
		if ready || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Synced waits until every cache has its first list.
func Synced(ctx context.Context, signals ...Signal) error {
	return Until(ctx, func() (bool, error) { return true, nil }, signals...)
}

func allUsable(signals []Signal) (bool, error) {
	for _, signal := range signals {
		if ok, err := signal.usable(); !ok {
			return false, err
		}
	}
	return true, nil
}

// Every wakes Until on a timer, for verdicts that change with time alone.
type Every time.Duration

func (Every) usable() (bool, error) { return true, nil }

func (e Every) listen(listener chan<- struct{}) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for ticks := time.Tick(time.Duration(e)); ; {
			select {
			case <-ticks:
				wake(listener)
			case <-ctx.Done():
				return
			}
		}
	}()
	return stop
}

func wake(listener chan<- struct{}) {
	select {
	case listener <- struct{}{}:
	default:
	}
}

// AwaitGone watches until an object no longer exists. Another that takes its name does not count as it.
func AwaitGone(ctx context.Context, client dynamic.ResourceInterface, object metav1.Object) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	watched := Watch[*unstructured.Unstructured](ctx, client, Named(object.GetName()))
	return Until(ctx, func() (bool, error) {
		current, found := watched.Get(object.GetNamespace(), object.GetName())
		return !found || current.GetUID() != object.GetUID(), nil
	}, watched)
}

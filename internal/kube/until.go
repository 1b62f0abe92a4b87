package kube

import (
	"context"
	"time"
)

// Signal is something that Until can wait on: a Mirror, or Every.
type Signal interface {
	listen(listener chan<- struct{}) (stop func())
	usable() (bool, error)
}

// Until calls done once every mirror has its first list, and again after each change,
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

package controlplane

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/retry"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// FirstStart uses the API server of a new install before it is ready. It answers about three seconds
// earlier, and spends most of them waiting for its own timers.
type FirstStart struct{ *Installation }

var errAnswers = errors.New("the API server answers")

// StartAPIServer ends when the API server answers. The steps after it, and its Service, then reach it though it is not ready.
func (f FirstStart) StartAPIServer(ctx context.Context, progress *engine.Progress) error {
	karmada, err := karmadaapi.ConnectBeforeReady(f.client, f.Manifests())
	if err != nil {
		return err
	}
	f.karmada = sync.OnceValues(func() (*kube.Cluster, error) { return karmada.WithRetries(engine.ShowProblem) })
	if err := f.routeBeforeReady(ctx, config.NameAPIServer, true); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer engine.InBackground(ctx, func(ctx context.Context) {
		if awaitAnswer(ctx, karmada) == nil {
			cancel(errAnswers)
		}
	})()
	if err := f.rollOutStorage(config.NameAPIServer)(ctx, progress); !errors.Is(context.Cause(ctx), errAnswers) {
		return err
	}
	return nil
}

// awaitAnswer returns once admission has its caches, and so accepts writes.
func awaitAnswer(ctx context.Context, karmada *kube.Cluster) error {
	const pause = 200 * time.Millisecond
	return retry.Do(ctx, pause, pause, func(int) (again bool, err error) {
		err = karmada.Discovery().RESTClient().Get().AbsPath("/readyz/informer-sync").MaxRetries(0).Do(ctx).Error()
		return err != nil, err
	})
}

// FinishAPIServer waits until it is ready.
func (f FirstStart) FinishAPIServer(ctx context.Context, progress *engine.Progress) error {
	if err := f.RollOutAPIServer(ctx, progress); err != nil {
		return err
	}
	return f.routeBeforeReady(ctx, config.NameAPIServer, false)
}

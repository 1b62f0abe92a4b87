package reconcile

import (
	"context"
	"errors"
	"time"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/retry"
	"github.com/karmada-install/karmada-install/internal/kube"
)

var errAnswers = errors.New("the API server answers")

// StartAPIServer ends when the API server of a new install answers, which is about three seconds before it is ready.
// The steps after it, and its Service, then reach it.
func StartAPIServer(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
	karmada, err := karmadaapi.ConnectBeforeReady(run.Client, run.Manifests())
	if err != nil {
		return err
	}
	run.ConnectToKarmadaWith(func(*kube.Cluster, manifests.Builder) (*kube.Cluster, error) { return karmada, nil })
	if err := routeBeforeReady(ctx, run, config.NameAPIServer, true); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer engine.InBackground(ctx, func(ctx context.Context) {
		if awaitAnswer(ctx, karmada) == nil {
			cancel(errAnswers)
		}
	})()
	if err := run.RollOutStorage(ctx, config.NameAPIServer, progress); !errors.Is(context.Cause(ctx), errAnswers) {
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
func FinishAPIServer(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
	if err := RollOutAPIServer(ctx, run, progress); err != nil {
		return err
	}
	return routeBeforeReady(ctx, run, config.NameAPIServer, false)
}

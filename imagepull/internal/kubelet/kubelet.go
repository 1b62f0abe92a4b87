// Package kubelet is the route that needs no privileges: one pod for each image makes the kubelet pull it.
// Only this route has the kubelet's own credentials. It sees no bytes.
package kubelet

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/karmada-install/karmada-install/imagepull/internal/failure"
	"github.com/karmada-install/karmada-install/imagepull/internal/pod"
	"github.com/karmada-install/karmada-install/imagepull/internal/progress"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kube/pullerror"
)

// noBytes is the detail of an image that the kubelet is pulling.
const noBytes = "pulled by the kubelet, which gives no byte count"

// PullAll brings images onto the placement's node.
func PullAll(ctx context.Context, placement pod.Placement, images []*progress.Image) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, image := range images {
		group.Go(func() error { return Pull(ctx, placement, image) })
	}
	return group.Wait()
}

// Pull brings one image onto the placement's node.
func Pull(ctx context.Context, placement pod.Placement, image *progress.Image) error {
	// Each attempt is a new pod, which avoids the kubelet's back-off of up to five minutes.
	retry := failure.Retry{Show: image.Stall, LeftToCaller: func(class pullerror.Class) bool { return class == pullerror.NoAccess }}
	return failure.At(image, retry.Do(ctx, func() error { return attempt(ctx, placement, image) }))
}

func attempt(ctx context.Context, placement pod.Placement, image *progress.Image) error {
	// The pull comes before the start, so nothing in the image ever has to run.
	puller := placement.Spec("pull", image.Ref, "/karmada-install-only-pulls-this-image")
	defer placement.Remove(ctx, puller)
	if err := placement.Create(ctx, puller); err != nil {
		return err
	}
	return placement.Await(ctx, puller.Name, func(state pod.State) bool {
		Show(image, state)
		return state.Pulled
	})
}

// Show reports an image by the state of a pod that uses it.
func Show(image *progress.Image, state pod.State) {
	switch {
	case state.Pulled && state.Pulling:
		image.Done()
	case state.Pulled:
		image.Set(event.PullCached, "")
	case state.Problem != "":
		image.Stall(state.Problem)
	case state.Pulling:
		image.Set(event.PullDownloading, noBytes)
	}
}

package kindfleet

import (
	"context"
	"fmt"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/karmada-install/karmada-install/imagepull"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kind"
)

// PreloadImages never fails, and cancels a download that takes longer than the host's creation: the pull phase has the other routes, and shows each image.
func (k *Clusters) PreloadImages(parent context.Context, progress *engine.Progress) error {
	images := k.request.Config.Images
	if !k.nodes.NewHost || images.Bundle != "" || images.PullVia != config.RouteAuto && images.PullVia != config.RouteKindLoad {
		return engine.Skip("left to the pull phase")
	}
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	stopWatchingHost := engine.InBackground(ctx, func(ctx context.Context) {
		if k.hostReady.await(ctx) == nil {
			cancel()
		}
	})
	defer stopWatchingHost()
	var shown sync.Map
	err := imagepull.Preload(ctx, imagepull.PreloadRequest{
		Engine: k.Set.Engine, Arch: k.nodes.Image.Arch, Images: manifests.Builder{Config: &k.request.Config}.ImagesInStartOrder(),
		Nodes: func(ctx context.Context) ([]*kind.Node, error) {
			progress.Report(engine.Status{Detail: "downloaded; waiting for the nodes"})
			// kubeadm needs the CPU until then. Afterwards the nodes mostly wait for their network.
			stopWatchingHost()
			if err := k.hostInitialized.await(ctx); err != nil {
				return nil, err
			}
			progress.Report(engine.Status{Detail: "loading them into the nodes"})
			return k.Set.Host().WorkloadNodes(ctx)
		},
	}, func(body event.Body) {
		// One report for each twentieth keeps a log short.
		if pull, ok := body.(event.Pull); ok && pull.NodeBytes > 0 {
			if _, before := shown.LoadOrStore(pull.NodeBytes*20/pull.NodeTotal, true); !before {
				progress.Report(engine.Status{Detail: fmt.Sprintf("downloaded %s of %s",
					humanize.IBytes(uint64(pull.NodeBytes)), humanize.IBytes(uint64(pull.NodeTotal)))})
			}
		}
	})
	k.imagesLoaded = err == nil
	if err != nil && parent.Err() == nil {
		return engine.Skip("the rest is left to the pull phase")
	}
	return err
}

package imagepull

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/karmada-install/karmada-install/imagepull/internal/cache"
	"github.com/karmada-install/karmada-install/imagepull/internal/credentials"
	"github.com/karmada-install/karmada-install/imagepull/internal/kindload"
	"github.com/karmada-install/karmada-install/imagepull/internal/progress"
	"github.com/karmada-install/karmada-install/imagepull/internal/transfer"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kind"
)

// PreloadRequest names the images for a kind cluster that is still being created.
type PreloadRequest struct {
	Engine kind.Engine
	Arch   string
	Images []string
	// Nodes waits until the nodes can take images.
	Nodes func(context.Context) ([]*kind.Node, error)
}

// Preload downloads the images, and loads them into the nodes before those are Ready. It only saves time:
// it stops at the first problem, and Run continues from there. Its events are those of the download.
func Preload(ctx context.Context, req PreloadRequest, emit event.Sink) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	options := cache.Options{Keyring: new(credentials.Keyring), OnRetry: func(_, detail string) { stop(errors.New(detail)) }}
	if len(req.Engine.ImageIDs(ctx, req.Images)) > 0 {
		options.Engine = req.Engine
	}
	source, err := cache.Open(ctx, options)
	if err != nil {
		return err
	}
	defer source.Close()
	rows := func(emit event.Sink) []*progress.Image {
		return progress.StartQueued(ctx, "", req.Images, config.RouteKindLoad, emit).Pending()
	}
	if _, err := transfer.All(ctx, rows(emit), source, req.Arch, readLayers); err != nil {
		return err
	}
	nodes, err := req.Nodes(ctx)
	if err != nil {
		return err
	}
	var loading errgroup.Group
	for _, node := range nodes {
		loading.Go(func() error { return kindload.LoadAll(ctx, node, rows(func(event.Body) {}), source, req.Arch, nil) })
	}
	return loading.Wait()
}

// Package transfer moves images from a source on this machine to some destination, and tracks their progress.
package transfer

import (
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/karmada-install/karmada-install/imagepull/internal/failure"
	"github.com/karmada-install/karmada-install/imagepull/internal/oci"
	"github.com/karmada-install/karmada-install/imagepull/internal/progress"
)

// ImagesAtOnce keeps the link busy, but still lets images finish one after another.
const ImagesAtOnce = 3

// Send delivers one image. What it reads from source is counted.
type Send func(ctx context.Context, source oci.Source, image oci.Image) error

// All sends the images, and returns them in order. It resolves them all first,
// so that a wrong tag fails at once and the totals are known from the start.
func All(ctx context.Context, rows []*progress.Image, source oci.Source, arch string, send Send) ([]oci.Image, error) {
	images := make([]oci.Image, len(rows))
	resolving, whileResolving := errgroup.WithContext(ctx)
	for i, row := range rows {
		resolving.Go(func() (err error) {
			if images[i], err = source.Resolve(whileResolving, row.Ref, arch); err == nil {
				row.Size(images[i].Manifest.Layers)
			}
			return failure.At(row, err)
		})
	}
	if err := resolving.Wait(); err != nil {
		return nil, err
	}

	turns := semaphore.NewWeighted(ImagesAtOnce)
	sending, whileSending := errgroup.WithContext(ctx)
	for i, row := range rows {
		if turns.Acquire(whileSending, 1) != nil {
			break
		}
		sent, done := context.WithCancel(whileSending)
		sending.Go(func() error {
			defer done()
			return failure.At(row, sendWithRetries(sent, row, func() error { return send(sent, row.Node().Counting(source), images[i]) }))
		})
		go func() {
			defer turns.Release(1)
			select {
			case <-row.Fetched():
			case <-sent.Done():
			}
		}()
	}
	return images, cmp.Or(sending.Wait(), ctx.Err())
}

func sendWithRetries(ctx context.Context, row *progress.Image, send func() error) error {
	retry := failure.Retry{Show: row.Stall}
	return retry.Do(ctx, func() error {
		row.Measure()
		before := row.Bytes()
		err := send()
		if err == nil {
			row.Done()
		} else if row.Bytes() > before {
			retry.Progressed()
		}
		return err
	})
}

// Package transfer moves images from a source on this machine to some destination, and keeps their account.
package transfer

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/karmada-install/karmada-install/imagepull/internal/failure"
	"github.com/karmada-install/karmada-install/imagepull/internal/progress"
	"github.com/karmada-install/karmada-install/internal/event"
	"github.com/karmada-install/karmada-install/internal/oci"
)

// imagesAtOnce keeps the link busy while one image unpacks.
const imagesAtOnce = 3

// Send delivers one image. What it reads from source is counted.
type Send func(ctx context.Context, source oci.Source, image oci.Image) error

// All sends the images, and returns them in order. It resolves them all first,
// so that a wrong tag fails at once and the totals are known from the start.
func All(ctx context.Context, rows []*progress.Image, source oci.Source, arch string, send Send) ([]oci.Image, error) {
	images := make([]oci.Image, len(rows))
	err := each(ctx, rows, -1, func(ctx context.Context, i int) (err error) {
		if images[i], err = source.Resolve(ctx, rows[i].Ref, arch); err == nil {
			rows[i].Size(images[i].Manifest.Layers)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return images, each(ctx, rows, imagesAtOnce, func(ctx context.Context, i int) error {
		row := rows[i]
		for retry := (failure.Retry{}); ; {
			row.Measure()
			before := row.Bytes()
			err := send(ctx, row.Node().Counting(source), images[i])
			if err == nil {
				row.Done()
				return nil
			}
			if row.Bytes() > before {
				retry.Progressed()
			}
			if err := retry.Wait(ctx, err, func(detail string) { row.Set(event.PullStalled, detail) }); err != nil {
				return err
			}
		}
	})
}

func each(ctx context.Context, rows []*progress.Image, atOnce int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, row := range rows {
		group.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return failure.At(row, do(ctx, i))
		})
	}
	return group.Wait()
}

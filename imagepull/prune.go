package imagepull

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"github.com/karmada-install/karmada-install/imagepull/internal/cache"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
)

// Pruning deletes from this machine's image cache all that some images do not need.
type Pruning struct {
	Keep []string

	freed int64
}

func (p *Pruning) unused(ctx context.Context) (files []cache.File, bytes int64, err error) {
	images, err := cache.Open(ctx, cache.Options{})
	if err != nil {
		return nil, 0, err
	}
	defer images.Close()
	files, err = images.Unused(p.Keep)
	for _, file := range files {
		bytes += file.Bytes
	}
	return files, bytes, err
}

// Plan reads only.
func (p *Pruning) Plan(ctx context.Context) (engine.Plan, error) {
	files, bytes, err := p.unused(ctx)
	if len(files) == 0 {
		return engine.Plan{Summary: "The image cache holds nothing to delete.", NothingToDo: true}, err
	}
	plan := engine.Plan{Summary: fmt.Sprintf("%s will be deleted from the image cache in %s. No node loses an image.",
		humanize.Bytes(uint64(bytes)), filepath.Dir(files[0].Path))}
	plan.Explain("Kept, if the cache has them", p.Keep...)
	return plan, err
}

// Delete is the one step.
func (p *Pruning) Delete(ctx context.Context, _ *engine.Progress) error {
	files, bytes, err := p.unused(ctx)
	for _, file := range files {
		err = errors.Join(err, os.Remove(file.Path))
	}
	p.freed = bytes
	return err
}

// Finish adds the summary.
func (p *Pruning) Finish(_ context.Context, _ event.Sink, result *event.Result) {
	if result.OK {
		result.Summary = fmt.Sprintf("Deleted %s from the image cache.", humanize.Bytes(uint64(p.freed)))
	}
}

package reconcile

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/karmada-install/karmada-install/imagepull"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/crds"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
)

// BundleSave writes the images and the CRDs of a config to an offline bundle. It needs no cluster.
type BundleSave struct {
	imagepull.SaveRequest
	Config *config.Config
}

// Plan reads only.
func (b BundleSave) Plan(context.Context) (engine.Plan, error) {
	plan := engine.Plan{Summary: fmt.Sprintf("Karmada %s will be saved in %s.", b.KarmadaVersion, b.Path)}
	plan.Document = strings.Join(b.Images, "\n") + "\n"
	return plan, b.CheckPath()
}

// Check refuses to replace a file that is not a bundle.
func (b BundleSave) Check(context.Context, event.Sink) error { return b.CheckPath() }

// Save downloads everything, and writes the file.
func (b BundleSave) Save(ctx context.Context, emit event.Sink) error {
	archive, err := crds.Fetch(ctx, b.Config, emit)
	if err != nil {
		return err
	}
	b.CRDs = archive.Packed
	return imagepull.Save(ctx, b.SaveRequest, emit)
}

// Finish adds the summary.
func (b BundleSave) Finish(_ context.Context, _ event.Sink, result *event.Result) {
	if info, err := os.Stat(b.Path); result.OK && err == nil {
		result.Summary = fmt.Sprintf("Saved Karmada %s for linux/%s in %s (%s). Install it with --bundle and the same settings.",
			b.KarmadaVersion, strings.Join(b.Architectures, " and linux/"), b.Path, humanize.IBytes(uint64(info.Size())))
		result.Outputs["bundle"], _ = filepath.Abs(b.Path)
	}
}

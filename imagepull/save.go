package imagepull

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/karmada-install/karmada-install/imagepull/internal/bundle"
	"github.com/karmada-install/karmada-install/imagepull/internal/cache"
	"github.com/karmada-install/karmada-install/imagepull/internal/credentials"
	"github.com/karmada-install/karmada-install/imagepull/internal/failure"
	"github.com/karmada-install/karmada-install/imagepull/internal/oci"
	"github.com/karmada-install/karmada-install/imagepull/internal/progress"
	"github.com/karmada-install/karmada-install/imagepull/internal/transfer"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube/pullerror"
)

// SaveRequest says what goes into an offline bundle.
type SaveRequest struct {
	Path           string
	KarmadaVersion string
	// CRDs is the release's crds.tar.gz.
	CRDs   []byte
	Images []string
	// Architectures are those of the nodes, such as amd64.
	Architectures []string
}

// Save downloads the images and writes a bundle. The file appears whole or not at all.
// Its events name a platform where others name a node.
func Save(ctx context.Context, req SaveRequest, emit event.Sink) error {
	// It is created first, so that a wrong path fails before the downloads.
	temporary, err := os.CreateTemp(filepath.Dir(req.Path), "."+filepath.Base(req.Path)+".*")
	if err != nil {
		return fault.Refusef("cannot write %s: %v", req.Path, errors.Unwrap(err)).Hintf("Choose a directory that exists and that you can write to.")
	}
	defer os.Remove(temporary.Name())
	defer temporary.Close()

	source, err := cache.Open(ctx, cache.Options{Keyring: new(credentials.Keyring), OnRetry: warnOfRetries(emit)})
	if err != nil {
		return err
	}
	defer source.Close()
	images, err := download(ctx, req, source, emit)
	if err != nil {
		return err
	}

	out := bufio.NewWriterSize(temporary, 1<<20)
	err = bundle.Write(ctx, out, bundle.Contents{KarmadaVersion: req.KarmadaVersion, CRDs: req.CRDs, Images: images, Source: source})
	if err = errors.Join(err, out.Flush(), temporary.Chmod(0o644), temporary.Sync(), temporary.Close()); err == nil {
		err = os.Rename(temporary.Name(), req.Path)
	}
	if err != nil {
		return fault.New("cannot write %s: %s", req.Path, pullerror.Message(err)).Hintf("The images are cached, so a second try is quick.")
	}
	return nil
}

func download(ctx context.Context, req SaveRequest, source oci.Source, emit event.Sink) ([]oci.Image, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var trackers []*progress.Node
	for _, arch := range req.Architectures {
		trackers = append(trackers, progress.StartQueued(ctx, "linux/"+arch, req.Images, "save", emit))
	}

	saved := make([][]oci.Image, len(trackers))
	group, ctx := errgroup.WithContext(ctx)
	for i, tracker := range trackers {
		group.Go(func() (err error) {
			saved[i], err = transfer.All(ctx, tracker.Pending(), source, req.Architectures[i], readLayers)
			if err != nil && ctx.Err() == nil {
				return failure.Explain("for "+tracker.Name, err)
			}
			return err
		})
	}
	err := group.Wait()
	return slices.Concat(saved...), err
}

// readLayers brings an image into the cache.
func readLayers(ctx context.Context, source oci.Source, image oci.Image) error {
	for _, layer := range image.Manifest.Layers {
		content, err := source.Open(ctx, image, layer)
		if err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, content)
		if err := errors.Join(err, content.Close()); err != nil {
			return err
		}
	}
	return nil
}

// warnOfRetries warns once for each image whose download to this machine is retried.
func warnOfRetries(emit event.Sink) func(image, detail string) {
	var warned sync.Map
	return func(image, detail string) {
		if _, before := warned.LoadOrStore(image, true); !before {
			emit.Warnf("%s: %s", image, detail)
		}
	}
}

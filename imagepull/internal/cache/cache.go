// Package cache fetches images to this machine, each blob once, and keeps them for later runs.
package cache

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/opencontainers/go-digest"

	"github.com/karmada-install/karmada-install/imagepull/internal/credentials"
	"github.com/karmada-install/karmada-install/imagepull/internal/failure"
	"github.com/karmada-install/karmada-install/imagepull/internal/oci"
	"github.com/karmada-install/karmada-install/internal/kind"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/pullerror"
)

// Options says where a cache gets its images.
type Options struct {
	Keyring *credentials.Keyring
	// Engine, if set, is asked for an image before its registry is.
	Engine kind.Engine
	// OnRetry is told why a download is being tried again.
	OnRetry func(image, detail string)
}

// Cache is an oci.Source. Any number of readers share one download, and read it as it arrives.
type Cache struct {
	Options

	dir string
	// lifetime is that of the downloads, which all readers share.
	lifetime context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup

	mu        sync.Mutex
	resolved  map[string]func() (oci.Image, error)
	downloads map[digest.Digest]*download
}

// Open returns the user's cache. The caller must Close it.
func Open(ctx context.Context, options Options) (*Cache, error) {
	base, err := os.UserCacheDir()
	dir := filepath.Join(base, "karmada-install", "images")
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot create the directory of the image cache: %w", err)
	}
	c := &Cache{Options: options, dir: dir, resolved: map[string]func() (oci.Image, error){}, downloads: map[digest.Digest]*download{}}
	c.lifetime, c.stop = context.WithCancel(ctx)
	return c, nil
}

// Close stops the downloads. A later run resumes them.
func (c *Cache) Close() {
	c.stop()
	c.running.Wait()
}

// Resolve finds an image's manifest, once for all callers.
func (c *Cache) Resolve(ctx context.Context, ref, arch string) (oci.Image, error) {
	key := kube.FullImageName(ref) + " " + arch
	c.mu.Lock()
	if c.resolved[key] == nil {
		c.resolved[key] = sync.OnceValues(func() (oci.Image, error) { return c.resolve(c.lifetime, ref, arch) })
	}
	resolve := c.resolved[key]
	c.mu.Unlock()

	var image oci.Image
	done := make(chan error, 1)
	c.running.Go(func() {
		var err error
		image, err = resolve()
		done <- err
	})
	select {
	case err := <-done:
		return image, err
	case <-ctx.Done():
		return oci.Image{}, ctx.Err()
	}
}

func (c *Cache) resolve(ctx context.Context, ref, arch string) (oci.Image, error) {
	if image, found := c.fromEngine(ctx, ref, arch); found {
		return image, nil
	}
	remote, err := newRepository(ref, c.Keyring)
	if err != nil {
		return oci.Image{}, err
	}
	if known, image, found := c.loadRecord(ref, ref, arch); found && !remote.movedFrom(ctx, known) {
		return image, nil
	}
	var top digest.Digest
	var image oci.Image
	var manifest []byte
	err = c.newRetry(ref).Do(ctx, func() (err error) {
		top, image, manifest, err = remote.resolve(ctx, arch)
		return err
	})
	if err != nil {
		return oci.Image{}, err
	}
	// An image with no index names its architecture only in its config.
	config, err := image.Config(ctx, c)
	if err != nil {
		return oci.Image{}, err
	}
	if config.Architecture != "" && config.Architecture != arch {
		return oci.Image{}, pullerror.Mark(pullerror.Platform, fmt.Errorf("the image is for %s, not for %s", config.Architecture, arch))
	}
	return image, c.saveRecord(ref, top, image, manifest)
}

func (c *Cache) newRetry(ref string) *failure.Retry {
	return &failure.Retry{Show: func(detail string) { c.OnRetry(ref, detail) }}
}

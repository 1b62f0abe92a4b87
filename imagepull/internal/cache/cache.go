// Package cache fetches images to this machine, each blob once, and keeps them for later runs.
package cache

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/karmada-install/karmada-install/imagepull/internal/failure"
	"github.com/karmada-install/karmada-install/imagepull/internal/login"
	"github.com/karmada-install/karmada-install/internal/kind"
	"github.com/karmada-install/karmada-install/internal/oci"
)

// recheckTime is how long a registry has to say whether a cached tag has moved.
const recheckTime = 5 * time.Second

// Options says where a cache gets its images.
type Options struct {
	Keyring *login.Keyring
	// Engine, if set, is asked for an image before its registry is.
	Engine kind.Engine
	// OnRetry is told why a download is being tried again.
	OnRetry func(image, detail string)
}

// Cache is an oci.Source. Any number of readers share one download, and read it as it arrives.
type Cache struct {
	Options

	folder string
	// lifetime is that of the downloads, which belong to no one reader.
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
	if err != nil {
		return nil, fmt.Errorf("no folder for the image cache: %w", err)
	}
	c := &Cache{
		Options: options, folder: filepath.Join(base, "karmada-install", "images"),
		resolved: map[string]func() (oci.Image, error){}, downloads: map[digest.Digest]*download{},
	}
	if err := os.MkdirAll(c.folder, 0o700); err != nil {
		return nil, fmt.Errorf("no folder for the image cache: %w", err)
	}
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
	key := oci.FullName(ref) + " " + arch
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
	if known, image, found := c.recall(ref, ref, arch); found && !remote.movedFrom(ctx, known) {
		return image, nil
	}
	var top digest.Digest
	var image oci.Image
	var manifest []byte
	err = c.persist(ctx, ref, new(failure.Retry), func() (err error) {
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
		return oci.Image{}, failure.Mark(failure.Platform, fmt.Errorf("the image is for %s, not for %s", config.Architecture, arch))
	}
	return image, c.remember(ref, top, image, manifest)
}

func (c *Cache) persist(ctx context.Context, ref string, retry *failure.Retry, try func() error) error {
	for {
		err := try()
		if err == nil {
			return nil
		}
		if err := retry.Wait(ctx, err, func(detail string) { c.OnRetry(ref, detail) }); err != nil {
			return err
		}
	}
}

// record says what a name last stood for.
type record struct {
	// Top is the digest that the name gave: that of an index, or of Target itself.
	Top    digest.Digest      `json:"top"`
	Target ocispec.Descriptor `json:"target"`
}

func (c *Cache) recordPath(key, arch string) string {
	return filepath.Join(c.folder, "name-"+digest.FromString(key+" "+arch).Encoded())
}

func (c *Cache) blobPath(id digest.Digest) string {
	return filepath.Join(c.folder, id.Algorithm().String()+"-"+id.Encoded())
}

// remember needs no atomic writes: recall takes a torn record or manifest for none.
func (c *Cache) remember(key string, top digest.Digest, image oci.Image, manifest []byte) error {
	data, err := json.Marshal(record{top, image.Target})
	if err != nil {
		return err
	}
	if err := c.put(image.Target.Digest, manifest); err != nil {
		return err
	}
	return os.WriteFile(c.recordPath(key, image.Arch), data, 0o600)
}

// put never empties the file, for another run may be reading it.
func (c *Cache) put(id digest.Digest, data []byte) error {
	file, err := os.OpenFile(c.blobPath(id), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Truncate(int64(len(data))), file.Close())
}

func (c *Cache) recall(key, ref, arch string) (top digest.Digest, image oci.Image, found bool) {
	var r record
	data, err := os.ReadFile(c.recordPath(key, arch))
	if err != nil || json.Unmarshal(data, &r) != nil || r.Target.Digest.Validate() != nil {
		return "", oci.Image{}, false
	}
	manifest, err := os.ReadFile(c.blobPath(r.Target.Digest))
	if err == nil {
		image, err = oci.NewImage(ref, arch, r.Target, manifest)
	}
	return r.Top, image, err == nil
}

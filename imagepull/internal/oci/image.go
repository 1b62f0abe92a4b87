// Package oci describes images that pass through this machine, and writes them as OCI layouts.
package oci

import (
	"context"
	_ "crypto/sha256" // it registers the hash of image digests
	"encoding/json"
	"errors"
	"fmt"
	"io"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/karmada-install/karmada-install/internal/kube"
)

// MaxDocumentSize bounds a manifest, an index or a config. It is the limit that registries set.
const MaxDocumentSize = 4 << 20

// Image is one architecture of a Linux image.
type Image struct {
	// Name is as kube.FullImageName returns it.
	Name string
	Arch string
	// Target is the descriptor of Manifest.
	Target   ocispec.Descriptor
	Manifest ocispec.Manifest
}

// Source is where images are loaded from: a bundle, or the cache in front of a registry.
type Source interface {
	Resolve(ctx context.Context, ref, arch string) (Image, error)
	// Open reads one of an image's Blobs.
	Open(ctx context.Context, image Image, blob ocispec.Descriptor) (io.ReadCloser, error)
}

// NewImage checks a manifest against its descriptor. The digests of the result are safe as file names.
func NewImage(ref, arch string, target ocispec.Descriptor, manifest []byte) (Image, error) {
	image := Image{Name: kube.FullImageName(ref), Arch: arch}
	image.Target = ocispec.Descriptor{MediaType: target.MediaType, Digest: target.Digest, Size: int64(len(manifest))}
	if err := json.Unmarshal(manifest, &image.Manifest); err != nil {
		return Image{}, fmt.Errorf("the manifest of %s is not valid: %w", ref, err)
	}
	for _, blob := range image.Blobs() {
		if blob.Digest.Validate() != nil || blob.Size < 0 {
			return Image{}, fmt.Errorf("the manifest of %s is not valid: it names the blob %q of %d bytes", ref, blob.Digest, blob.Size)
		}
	}
	if target.Digest.Algorithm().FromBytes(manifest) != target.Digest {
		return Image{}, fmt.Errorf("the manifest of %s does not match its digest", ref)
	}
	return image, nil
}

// Blobs lists the manifest, the config and the layers.
func (i Image) Blobs() []ocispec.Descriptor {
	return append([]ocispec.Descriptor{i.Target, i.Manifest.Config}, i.Manifest.Layers...)
}

// Config reads the image's config from its source.
func (i Image) Config(ctx context.Context, source Source) (ocispec.Image, error) {
	var config ocispec.Image
	if i.Manifest.Config.Size > MaxDocumentSize {
		return config, fmt.Errorf("the image's config is larger than %d MiB", MaxDocumentSize>>20)
	}
	blob, err := source.Open(ctx, i, i.Manifest.Config)
	if err != nil {
		return config, err
	}
	defer blob.Close()
	data, err := io.ReadAll(blob)
	if err == nil {
		err = json.Unmarshal(data, &config)
	}
	if err == nil && len(config.RootFS.DiffIDs) != len(i.Manifest.Layers) {
		err = errors.New("the image's config and manifest disagree on its layers")
	}
	return config, err
}

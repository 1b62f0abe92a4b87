package cache

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/karmada-install/karmada-install/imagepull/internal/oci"
)

// fromEngine takes an image that the local engine has, as `kind load docker-image` does, so that images
// built on this machine work. After any failure, the registry is asked instead.
func (c *Cache) fromEngine(ctx context.Context, ref, arch string) (oci.Image, bool) {
	if c.Engine == "" {
		return oci.Image{}, false
	}
	out, err := c.Engine.Command(ctx, "image", "inspect", "--format", "{{.Architecture}} {{.Id}}", "--", ref).Output()
	id, sameArch := strings.CutPrefix(strings.TrimSpace(string(out)), arch+" ")
	if err != nil || !sameArch {
		return oci.Image{}, false
	}
	if _, image, found := c.loadRecord(id, ref, arch); found && c.hasAllBlobs(image) {
		return image, true
	}
	manifest, err := c.export(ctx, ref)
	if err != nil {
		c.OnRetry(ref, fmt.Sprintf("asking the registry, because %s cannot export its copy: %v", c.Engine, err))
		return oci.Image{}, false
	}
	target := ocispec.Descriptor{MediaType: ocispec.MediaTypeImageManifest, Digest: digest.FromBytes(manifest)}
	image, err := oci.NewImage(ref, arch, target, manifest)
	return image, err == nil && c.saveRecord(id, target.Digest, image, manifest) == nil
}

// hasAllBlobs reports whether all of an image is in the cache. A registry cannot supply the blobs that an engine exported.
func (c *Cache) hasAllBlobs(image oci.Image) bool {
	return !slices.ContainsFunc(image.Blobs(), func(blob ocispec.Descriptor) bool {
		file, err := os.Open(c.blobPath(blob.Digest))
		if err != nil {
			return true
		}
		defer file.Close()
		actual, err := blob.Digest.Algorithm().FromReader(file)
		return err != nil || actual != blob.Digest
	})
}

func (c *Cache) export(ctx context.Context, ref string) (manifest []byte, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	save := c.Engine.Command(ctx, "save", "--", ref)
	saved, err := save.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := save.Start(); err != nil {
		return nil, err
	}
	manifest, err = c.importArchive(saved)
	// The archive has ended, and each of its files is checked by digest, so the exit status adds nothing.
	cancel()
	_ = save.Wait()
	return manifest, err
}

// importArchive stores the files of a `docker save` archive as blobs, and returns a manifest for them.
// It reads manifest.json, which names one platform's files. The index beside it may name absent ones.
func (c *Cache) importArchive(saved io.Reader) ([]byte, error) {
	files, links := map[string]ocispec.Descriptor{}, map[string]string{}
	var listing []struct {
		Config string
		Layers []string
	}
	for archive := tar.NewReader(saved); ; {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		switch {
		case err != nil:
		case entry.Name == "manifest.json":
			err = json.NewDecoder(io.LimitReader(archive, oci.MaxDocumentSize)).Decode(&listing)
		case entry.Typeflag == tar.TypeSymlink:
			links[entry.Name] = path.Join(path.Dir(entry.Name), entry.Linkname)
		case entry.Typeflag == tar.TypeReg:
			files[entry.Name], err = c.store(archive)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(listing) != 1 {
		return nil, fmt.Errorf("the archive holds %d images", len(listing))
	}
	var blobs []ocispec.Descriptor
	for _, name := range append([]string{listing[0].Config}, listing[0].Layers...) {
		blob, found := files[cmp.Or(links[name], name)]
		if !found {
			return nil, fmt.Errorf("the archive lacks %s", name)
		}
		blobs = append(blobs, blob)
	}
	blobs[0].MediaType = ocispec.MediaTypeImageConfig
	return json.Marshal(ocispec.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageManifest, Config: blobs[0], Layers: blobs[1:],
	})
}

// store adds a file whose digest is not yet known, and describes it as a layer.
func (c *Cache) store(content io.Reader) (ocispec.Descriptor, error) {
	buffered := bufio.NewReader(content)
	blob := ocispec.Descriptor{MediaType: layerType(buffered)}
	file, err := os.CreateTemp(c.dir, "export-")
	if err != nil {
		return blob, err
	}
	defer os.Remove(file.Name())
	digester := digest.Canonical.Digester()
	blob.Size, err = io.Copy(io.MultiWriter(file, digester.Hash()), buffered)
	if err := errors.Join(err, file.Close()); err != nil {
		return blob, err
	}
	blob.Digest = digester.Digest()
	return blob, os.Rename(file.Name(), c.blobPath(blob.Digest))
}

func layerType(content *bufio.Reader) string {
	switch magic, _ := content.Peek(4); {
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		return ocispec.MediaTypeImageLayerGzip
	case bytes.Equal(magic, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		return ocispec.MediaTypeImageLayerZstd
	default:
		return ocispec.MediaTypeImageLayer
	}
}

package bundle

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/karmada-install/karmada-install/imagepull/internal/oci"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Limits that keep a damaged file from costing time or memory.
const (
	maxEntries = 10_000
	maxImages  = 200
)

var (
	errNotBundle = errors.New("it is not a bundle")
	errTruncated = errors.New("it is truncated or damaged")
	errAltered   = errors.New("it does not match its checksum, so it was altered or damaged")
)

// Bundle is an open bundle, and an oci.Source. Its content stays on disk.
type Bundle struct {
	KarmadaVersion string
	Images         []oci.Image

	path  string
	file  *os.File
	whole *io.SectionReader
	files map[string]*io.SectionReader
}

// Open reads a bundle's table of contents, which takes no time and finds a truncated file. Verify finds an altered one.
// Errors of both are refusals. The caller must Close the bundle.
func Open(path string) (*Bundle, error) {
	// Opening a pipe could block, and a bundle has to be read more than once.
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		err = errNotBundle
	}
	if err != nil {
		return nil, refusal(path, err)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, refusal(path, err)
	}
	b, err := read(io.NewSectionReader(file, 0, info.Size()))
	if err != nil {
		return nil, errors.Join(refusal(path, err), file.Close())
	}
	b.path, b.file = path, file
	return b, nil
}

// Is reports whether a file starts like a bundle, of any format and in any state.
func Is(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	first, err := tar.NewReader(file).Next()
	return err == nil && first.Name == headerName
}

func refusal(path string, err error) error {
	return fault.Refusef("cannot use the bundle %s: %v", path, err).
		Hintf("Copy the file again, or write a new one with the command `images save`.")
}

// Close releases the file.
func (b *Bundle) Close() { _ = b.file.Close() }

// Verify reads the whole bundle and compares it with its checksum.
func (b *Bundle) Verify(ctx context.Context) error {
	const chunk = 64 << 20
	sum := sha256.New()
	body := b.whole.Size() - trailerSize
	for at := int64(0); at < body; at += chunk {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if _, err := io.Copy(sum, io.NewSectionReader(b.whole, at, min(chunk, body-at))); err != nil {
			return refusal(b.path, err)
		}
	}
	ending := make([]byte, trailerSize)
	if _, err := b.whole.ReadAt(ending, body); err != nil || !bytes.Equal(ending, trailer(sum.Sum(nil))) {
		return refusal(b.path, errAltered)
	}
	return nil
}

// CRDs reads the release's crds.tar.gz.
func (b *Bundle) CRDs() io.Reader { return b.section(crdsName) }

// Resolve finds an image.
func (b *Bundle) Resolve(_ context.Context, ref, arch string) (oci.Image, error) {
	name := kube.FullImageName(ref)
	if i := slices.IndexFunc(b.Images, func(image oci.Image) bool { return image.Name == name && image.Arch == arch }); i >= 0 {
		return b.Images[i], nil
	}
	return oci.Image{}, fmt.Errorf("the bundle has no %s for linux/%s", ref, arch)
}

// Open reads a blob of one of the bundle's Images.
func (b *Bundle) Open(_ context.Context, _ oci.Image, blob ocispec.Descriptor) (io.ReadCloser, error) {
	return io.NopCloser(b.section(oci.BlobPath(blob.Digest))), nil
}

func (b *Bundle) section(name string) *io.SectionReader {
	return io.NewSectionReader(b.files[name].Outer())
}

func read(whole *io.SectionReader) (*Bundle, error) {
	b := &Bundle{whole: whole, files: map[string]*io.SectionReader{}}
	archive := tar.NewReader(whole)
	if first, err := b.next(archive); err != nil || first != headerName {
		return nil, errNotBundle
	}
	// The format comes first, because a newer one may differ in all the rest.
	if err := b.readHeader(); err != nil {
		return nil, err
	}
	for entries := 1; b.files[checksumName] == nil; entries++ {
		if entries > maxEntries {
			return nil, fmt.Errorf("it has more than %d entries", maxEntries)
		}
		if _, err := b.next(archive); err != nil {
			return nil, errTruncated
		}
	}
	if _, at, _ := b.files[checksumName].Outer(); at-512+trailerSize > whole.Size() || b.files[crdsName] == nil {
		return nil, errTruncated
	}
	return b, b.readImages()
}

// next notes where the archive's next file is, without reading it.
func (b *Bundle) next(archive *tar.Reader) (name string, err error) {
	entry, err := archive.Next()
	if err != nil {
		return "", err
	}
	at, err := b.whole.Seek(0, io.SeekCurrent)
	b.files[entry.Name] = io.NewSectionReader(b.whole, at, entry.Size)
	return entry.Name, err
}

func (b *Bundle) readHeader() error {
	var h header
	data, err := b.document(headerName)
	switch {
	case err != nil || json.Unmarshal(data, &h) != nil || h.Format < 1:
		return errTruncated
	case h.Format > format:
		return fmt.Errorf("it has format %d, and this karmada-install reads up to %d", h.Format, format)
	}
	b.KarmadaVersion = h.KarmadaVersion
	return nil
}

func (b *Bundle) readImages() error {
	var index ocispec.Index
	if data, err := b.document(ocispec.ImageIndexFile); err != nil || json.Unmarshal(data, &index) != nil {
		return errTruncated
	}
	if len(index.Manifests) > maxImages {
		return fmt.Errorf("it has more than %d images", maxImages)
	}
	for _, entry := range index.Manifests {
		if entry.Digest.Validate() != nil || entry.Platform == nil {
			return errTruncated
		}
		manifest, err := b.document(oci.BlobPath(entry.Digest))
		if err != nil {
			return err
		}
		image, err := oci.NewImage(entry.Annotations[oci.NameAnnotation], entry.Platform.Architecture, entry, manifest)
		if err != nil {
			return fmt.Errorf("it was altered or damaged: %w", err)
		}
		for _, blob := range image.Blobs() {
			if file := b.files[oci.BlobPath(blob.Digest)]; file == nil || file.Size() != blob.Size {
				return errTruncated
			}
		}
		b.Images = append(b.Images, image)
	}
	return nil
}

func (b *Bundle) document(name string) ([]byte, error) {
	if file := b.files[name]; file == nil || file.Size() > oci.MaxDocumentSize {
		return nil, errTruncated
	}
	return io.ReadAll(b.section(name))
}

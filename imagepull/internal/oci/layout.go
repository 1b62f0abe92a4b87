package oci

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"path"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// NameAnnotation holds an image's whole name in an index. containerd imports it under exactly that.
const NameAnnotation = "io.containerd.image.name"

// BlobPath is where a layout keeps a blob.
func BlobPath(id digest.Digest) string {
	return path.Join(ocispec.ImageBlobsDir, id.Algorithm().String(), id.Encoded())
}

// WriteLayout streams images into an archive, each blob once.
func WriteLayout(ctx context.Context, archive *tar.Writer, source Source, images ...Image) error {
	index := ocispec.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageIndex}
	for _, image := range images {
		entry := image.Target
		entry.Platform = &ocispec.Platform{OS: "linux", Architecture: image.Arch}
		entry.Annotations = map[string]string{NameAnnotation: image.Name, ocispec.AnnotationRefName: image.Name}
		index.Manifests = append(index.Manifests, entry)
	}
	if err := WriteJSON(archive, ocispec.ImageLayoutFile, ocispec.ImageLayout{Version: ocispec.ImageLayoutVersion}); err != nil {
		return err
	}
	if err := WriteJSON(archive, ocispec.ImageIndexFile, index); err != nil {
		return err
	}
	written := map[digest.Digest]bool{}
	for _, image := range images {
		for _, blob := range image.Blobs() {
			if written[blob.Digest] {
				continue
			}
			written[blob.Digest] = true
			if err := writeBlob(ctx, archive, source, image, blob); err != nil {
				return err
			}
		}
	}
	return nil
}

func writeBlob(ctx context.Context, archive *tar.Writer, source Source, image Image, blob ocispec.Descriptor) error {
	content, err := source.Open(ctx, image, blob)
	if err != nil {
		return err
	}
	defer content.Close()
	return WriteFile(archive, BlobPath(blob.Digest), blob.Size, content)
}

// WriteJSON adds a document to an archive.
func WriteJSON[T any](archive *tar.Writer, name string, document T) error {
	data, err := json.Marshal(document)
	if err != nil {
		return err
	}
	return WriteFile(archive, name, int64(len(data)), bytes.NewReader(data))
}

// WriteFile adds a file with no time or owner, so that equal content makes an equal archive.
func WriteFile(archive *tar.Writer, name string, size int64, content io.Reader) error {
	if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Size: size, Mode: 0o644}); err != nil {
		return err
	}
	if _, err := io.Copy(archive, content); err != nil {
		return err
	}
	return archive.Flush()
}

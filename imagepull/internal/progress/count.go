package progress

import (
	"context"
	"io"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/karmada-install/karmada-install/imagepull/internal/oci"
)

// Counting returns a source that counts for the node every byte of a layer that is read from it.
func (n *Node) Counting(source oci.Source) oci.Source { return countingSource{source, n} }

type countingSource struct {
	oci.Source
	node *Node
}

func (s countingSource) Open(ctx context.Context, image oci.Image, blob ocispec.Descriptor) (io.ReadCloser, error) {
	content, err := s.Source.Open(ctx, image, blob)
	if err != nil {
		return nil, err
	}
	return &countingReader{ReadCloser: content, node: s.node, id: blob.Digest}, nil
}

type countingReader struct {
	io.ReadCloser
	node *Node
	id   digest.Digest
	read int64
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.read += int64(n)
	r.node.Advance(r.id, r.read)
	return n, err
}

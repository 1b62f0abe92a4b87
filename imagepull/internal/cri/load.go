package cri

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	diffapi "github.com/containerd/containerd/api/services/diff/v1"
	imagesapi "github.com/containerd/containerd/api/services/images/v1"
	"github.com/containerd/containerd/api/types"
	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/core/diff"
	diffproxy "github.com/containerd/containerd/v2/core/diff/proxy"
	"github.com/containerd/containerd/v2/pkg/rootfs"
	"github.com/containerd/log"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/identity"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/sirupsen/logrus"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/karmada-install/karmada-install/imagepull/internal/oci"
	"github.com/karmada-install/karmada-install/imagepull/internal/progress"
	"github.com/karmada-install/karmada-install/imagepull/internal/transfer"
)

// LoadAll uploads the images that the node lacks, blob by blob. That skips what is there, and resumes.
func (r *Runtime) LoadAll(ctx context.Context, images []*progress.Image, source oci.Source, arch string) error {
	if r.store == nil {
		return fmt.Errorf("only containerd can load images from a bundle, and the node runs %s", r.Name)
	}
	// containerd's helpers would log to the terminal.
	ctx = log.WithLogger(inKubernetes(ctx), logrus.NewEntry(&logrus.Logger{Out: io.Discard}))
	defer r.store.deleteLeases(ctx)
	images, err := r.absent(ctx, images)
	if len(images) == 0 {
		return err
	}
	node := images[0].Node()
	_, err = transfer.All(ctx, images, source, arch, func(ctx context.Context, source oci.Source, image oci.Image) error {
		return r.explain(r.load(ctx, node, source, image))
	})
	return err
}

func (r *Runtime) load(ctx context.Context, node *progress.Node, source oci.Source, image oci.Image) error {
	ctx, err := r.store.withLease(ctx, image.Name)
	if err != nil {
		return err
	}
	for _, blob := range image.Blobs() {
		if err := r.store.upload(ctx, source, image, blob); err != nil {
			return err
		}
		node.Advance(blob.Digest, blob.Size)
	}
	top, err := r.store.unpack(ctx, source, image)
	if err != nil {
		return err
	}
	if err := r.store.link(ctx, image, top); err != nil {
		return err
	}
	if err := r.store.name(ctx, image); err != nil {
		return err
	}
	// The CRI learns of the image from an event, a moment later, and has no watch.
	err = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, connectTimeout, true, func(ctx context.Context) (bool, error) {
		return r.has(ctx, image.Name)
	})
	if wait.Interrupted(err) {
		return errors.New("containerd imported the image, but its CRI does not list it")
	}
	return err
}

func (s *store) upload(ctx context.Context, source oci.Source, image oci.Image, blob ocispec.Descriptor) error {
	data, err := source.Open(ctx, image, blob)
	if err != nil {
		return err
	}
	defer data.Close()
	return content.WriteBlob(ctx, s.content, "karmada-install-"+blob.Digest.String(), data, blob)
}

// unpack makes the image's snapshots, and returns the name of the last.
func (s *store) unpack(ctx context.Context, source oci.Source, image oci.Image) (digest.Digest, error) {
	config, err := image.Config(ctx, source)
	if err != nil {
		return "", err
	}
	applier := diffproxy.NewDiffApplier(diffapi.NewDiffClient(s.conn)).(diff.Applier)
	var chain []digest.Digest
	for i, blob := range image.Manifest.Layers {
		unpacked := ocispec.Descriptor{MediaType: ocispec.MediaTypeImageLayer, Digest: config.RootFS.DiffIDs[i]}
		if _, err := rootfs.ApplyLayer(ctx, rootfs.Layer{Blob: blob, Diff: unpacked}, chain, s.snapshots, applier); err != nil {
			return "", err
		}
		chain = append(chain, unpacked.Digest)
	}
	return identity.ChainID(chain), nil
}

// link sets the labels that the garbage collector follows from an image, once the lease is gone.
func (s *store) link(ctx context.Context, image oci.Image, snapshot digest.Digest) error {
	const gc = "containerd.io/gc.ref."
	children := map[string]string{gc + "content.config": image.Manifest.Config.Digest.String()}
	for i, layer := range image.Manifest.Layers {
		children[fmt.Sprintf("%scontent.l.%d", gc, i)] = layer.Digest.String()
	}
	if err := s.label(ctx, image.Target.Digest, children); err != nil {
		return err
	}
	return s.label(ctx, image.Manifest.Config.Digest, map[string]string{gc + "snapshot." + s.snapshotter: snapshot.String()})
}

func (s *store) label(ctx context.Context, id digest.Digest, labels map[string]string) error {
	var fields []string
	for key := range labels {
		fields = append(fields, "labels."+key)
	}
	_, err := s.content.Update(ctx, content.Info{Digest: id, Labels: labels}, fields...)
	return err
}

func (s *store) name(ctx context.Context, image oci.Image) error {
	record := &imagesapi.Image{
		Name:   image.Name,
		Target: &types.Descriptor{MediaType: image.Target.MediaType, Digest: image.Target.Digest.String(), Size: image.Target.Size},
	}
	client := imagesapi.NewImagesClient(s.conn)
	_, err := client.Create(ctx, &imagesapi.CreateImageRequest{Image: record})
	if status.Code(err) == codes.AlreadyExists {
		_, err = client.Update(ctx, &imagesapi.UpdateImageRequest{Image: record})
	}
	return err
}

// Package kindload is the route for kind: it streams images from this machine into the nodes' containers.
package kindload

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"regexp"
	"slices"

	"github.com/karmada-install/karmada-install/imagepull/internal/oci"
	"github.com/karmada-install/karmada-install/imagepull/internal/progress"
	"github.com/karmada-install/karmada-install/imagepull/internal/transfer"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kind"
)

var (
	// In every version of containerd's config, the first snapshotter to be named is that of the CRI's images.
	snapshotterSetting = regexp.MustCompile(`(?m)^\s*snapshotter = ['"]([\w.-]+)['"]`)
	// containerd 1 dumps its config as version 2, and containerd 2 as 3 or later.
	containerd1 = regexp.MustCompile(`(?m)^version = 2\b`)
)

var errImportEnded = errors.New("the import ended")

// LoadAll imports the images that the node lacks. It also replaces those among rebuilt of which the source has another build.
func LoadAll(ctx context.Context, node *kind.Node, rows []*progress.Image, source oci.Source, arch string, rebuilt []string) error {
	present, err := node.Images(ctx, rebuilt)
	if err != nil {
		return err
	}
	var absent []*progress.Image
	for _, row := range rows {
		current := present.Digest(row.Ref) != ""
		if current && slices.Contains(rebuilt, row.Ref) {
			image, err := source.Resolve(ctx, row.Ref, arch)
			current = err == nil && present.Is(row.Ref, image.Manifest.Config.Digest.String())
		}
		if current {
			row.Set(event.PullCached, "")
		} else {
			absent = append(absent, row)
		}
	}
	if len(absent) == 0 {
		return nil
	}
	settings, err := node.Output(ctx, "containerd", "config", "dump")
	if err != nil {
		return err
	}
	args := importArgs(settings)
	_, err = transfer.All(ctx, absent, source, arch, func(ctx context.Context, source oci.Source, image oci.Image) error {
		return load(ctx, node, args, source, image)
	})
	return err
}

// importArgs are ctr's arguments for a node with these containerd settings.
// Unlike kind's, they lack --digests, whose generated names can stop a container from starting.
func importArgs(settings string) []string {
	args := []string{"--namespace=k8s.io", "images", "import", "--all-platforms"}
	if match := snapshotterSetting.FindStringSubmatch(settings); match != nil {
		args = append(args, "--snapshotter="+match[1])
	}
	// Otherwise ctr 2 uses the transfer service, which cannot unpack for the snapshotters
	// that kind picks on ZFS or under a rootless engine. ctr 1.6 has no such flag.
	if !containerd1.MatchString(settings) {
		args = append(args, "--local")
	}
	return append(args, "-")
}

func load(ctx context.Context, node *kind.Node, args []string, source oci.Source, image oci.Image) error {
	reader, writer := io.Pipe()
	written := make(chan error, 1)
	go func() {
		archive := tar.NewWriter(writer)
		err := oci.WriteLayout(ctx, archive, source, image)
		if err == nil {
			err = archive.Close()
		}
		written <- err
		writer.CloseWithError(err)
	}()
	err := node.RunWithInput(ctx, reader, "ctr", args...)
	reader.CloseWithError(errImportEnded)
	// If the source failed, ctr knows only that its input ended early.
	if sourceErr := <-written; sourceErr != nil && !errors.Is(sourceErr, errImportEnded) {
		return sourceErr
	}
	return err
}

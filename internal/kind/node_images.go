package kind

import (
	"context"
	"encoding/json"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/karmada-install/karmada-install/internal/kube"
)

// Images maps each name in a node's containerd to its digest.
// Besides its tags, an image is named by its ID, and by the digest that it was pulled at.
type Images map[string]string

// Images lists what the node has. It makes sure that the given images are named by their ID,
// which containerd leaves out when an import replaces a tag.
func (n *Node) Images(ctx context.Context, refs []string) (Images, error) {
	table, err := n.Output(ctx, "ctr", "--namespace=k8s.io", "images", "list")
	images, identified := Images{}, map[string]bool{}
	for row := range strings.Lines(table) {
		if columns := strings.Fields(row); len(columns) > 2 {
			images[columns[0]] = columns[2]
			identified[columns[2]] = identified[columns[2]] || strings.HasPrefix(columns[0], "sha256:")
		}
	}
	for _, ref := range refs {
		if digest := images.Digest(ref); digest != "" && !identified[digest] {
			var manifest ocispec.Manifest
			content, _ := n.Output(ctx, "ctr", "--namespace=k8s.io", "content", "get", digest)
			if json.Unmarshal([]byte(content), &manifest) == nil && manifest.Config.Digest != "" {
				images[manifest.Config.Digest.String()] = digest
			}
		}
	}
	return images, err
}

// Digest is "" for an image that the node lacks.
func (i Images) Digest(ref string) string { return i[kube.FullImageName(ref)] }

// Is reports whether a reference points to the image with that ID, as an engine or a pod's status gives it.
func (i Images) Is(ref, id string) bool {
	digest := i.Digest(ref)
	return digest != "" && (digest == id || digest == i[id])
}

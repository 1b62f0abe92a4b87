package kind

import (
	"context"
	"strings"

	"github.com/karmada-install/karmada-install/internal/oci"
)

// Images maps each name in a node's containerd to the digest that it stands for.
// Beside its tags, an image is named by its ID, and by the digest that it was pulled at.
type Images map[string]string

// Images lists what the node has.
func (n *Node) Images(ctx context.Context) (Images, error) {
	table, err := n.Output(ctx, "ctr", "--namespace=k8s.io", "images", "list")
	images := Images{}
	for row := range strings.Lines(table) {
		if columns := strings.Fields(row); len(columns) > 2 {
			images[columns[0]] = columns[2]
		}
	}
	return images, err
}

// Digest is "" for an image that the node lacks.
func (i Images) Digest(ref string) string { return i[oci.FullName(ref)] }

// Is reports whether a reference stands for the image with that ID, as an engine or a pod's status gives it.
func (i Images) Is(ref, id string) bool {
	digest := i.Digest(ref)
	return digest != "" && (digest == id || digest == i[id])
}

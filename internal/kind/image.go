package kind

import (
	"bytes"
	"cmp"
	"context"
	"strings"

	"github.com/containerd/platforms"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/kind/pkg/apis/config/defaults"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// cgroupV1Image is the default where kind's own is too new.
const cgroupV1Image = "kindest/node:v1.34.3"

// needsCgroupV2 is the first Kubernetes whose kubelet does not support cgroup v1.
var needsCgroupV2 = version.MajorMinor(1, 35)

// NodeImage is the image that new nodes run.
type NodeImage struct {
	Ref string
	// Present is set if the engine has it.
	Present bool
	// Arch is the engine's, such as amd64.
	Arch string
	// Note says why it is not kind's default, if the user did not choose it.
	Note string

	cgroupV1 bool
}

func (e Engine) chooseImage(ctx context.Context, given string) (NodeImage, error) {
	format := "{{.CgroupVersion}} {{.Architecture}}"
	if e == podman {
		format = "{{.Host.CgroupsVersion}} {{.Host.Arch}}"
	}
	info, err := e.output(ctx, "info", "--format", format)
	if err != nil {
		return NodeImage{}, fault.Refusef("%v", err)
	}
	cgroups, arch, _ := strings.Cut(info, " ")
	image := NodeImage{
		Ref: cmp.Or(given, defaults.Image), cgroupV1: strings.TrimPrefix(cgroups, "v") == "1",
		Arch: platforms.Normalize(platforms.Platform{OS: "linux", Architecture: arch}).Architecture,
	}
	if err := e.checkImage(ctx, &image); err == nil || given != "" {
		return image, err
	}
	image.Ref = cgroupV1Image
	image.Note = "This " + string(e) + " uses cgroup v1, which Kubernetes 1.35 and later do not support, so the nodes run " + image.Ref + "."
	return image, e.checkImage(ctx, &image)
}

// checkImage refuses an image whose kubelet would not start. The tag is used only if the engine does not have the image.
func (e Engine) checkImage(ctx context.Context, image *NodeImage) error {
	image.Present = e.imageID(ctx, image.Ref) != ""
	if !image.cgroupV1 {
		return nil
	}
	kubernetes := config.TagOf(image.Ref)
	if image.Present {
		var err error
		if kubernetes, err = e.output(ctx, "run", "--rm", "--network=none", "--entrypoint=cat", image.Ref, "/kind/version"); err != nil {
			return fault.Refusef("cannot read /kind/version in %s: %v", image.Ref, err).Hintf("Give --kind-image a kind node image, such as %s.", cgroupV1Image)
		}
	}
	if parsed, err := version.ParseGeneric(kubernetes); err == nil && parsed.AtLeast(needsCgroupV2) {
		return fault.Refusef("%s has Kubernetes %s, which does not support cgroup v1, and this %s uses cgroup v1", image.Ref, kubernetes, e).
			Hintf("Use --kind-image %s, or switch this machine to cgroup v2.", cgroupV1Image)
	}
	return nil
}

// ImageIDs has the ID of each of the images that the engine has.
func (e Engine) ImageIDs(ctx context.Context, refs []string) map[string]string {
	ids := map[string]string{}
	// Most users have none of them, and one call shows that.
	if found, _ := e.Command(ctx, append([]string{"image", "inspect", "--format", "{{.Id}}", "--"}, refs...)...).Output(); len(bytes.TrimSpace(found)) == 0 {
		return ids
	}
	for _, ref := range refs {
		if id := e.imageID(ctx, ref); id != "" {
			ids[ref] = id
		}
	}
	return ids
}

// imageID is "" if the engine does not have the image.
func (e Engine) imageID(ctx context.Context, ref string) string {
	id, _ := e.output(ctx, "image", "inspect", "--format", "{{.Id}}", "--", ref)
	if id == "" {
		return ""
	}
	return "sha256:" + strings.TrimPrefix(id, "sha256:") // Podman leaves the algorithm out
}

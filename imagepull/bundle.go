package imagepull

import (
	"context"
	"io"
	"os"
	"strings"

	"github.com/karmada-install/karmada-install/imagepull/internal/bundle"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// BundleVersions returns the versions in the bundle at path. They are empty if the path is.
func BundleVersions(path string) (versions config.BundleVersions, err error) {
	if path == "" {
		return versions, nil
	}
	b, err := bundle.Open(path)
	if err != nil {
		return versions, err
	}
	defer b.Close()
	versions.Karmada = b.KarmadaVersion
	for _, image := range b.Images {
		if strings.Contains(image.Name, "/etcd:") {
			versions.Etcd = config.TagOf(image.Name)
		}
	}
	return versions, nil
}

// VerifyBundle checks every byte of the bundle at path, and then passes its CRD archive to readCRDs.
func VerifyBundle(ctx context.Context, path string, readCRDs func(io.Reader) error) error {
	b, err := bundle.Open(path)
	if err != nil {
		return err
	}
	defer b.Close()
	if err := b.Verify(ctx); err != nil {
		return err
	}
	return readCRDs(b.CRDs())
}

// CheckPath refuses to replace a file that is not a bundle.
func (r SaveRequest) CheckPath() error {
	info, err := os.Stat(r.Path)
	if err != nil || info.Mode().IsRegular() && (info.Size() == 0 || bundle.Is(r.Path)) {
		return nil
	}
	return fault.Refusef("%s exists and is not a bundle", r.Path).Hintf("Choose another name.")
}

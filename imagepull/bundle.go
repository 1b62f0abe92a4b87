package imagepull

import (
	"context"
	"io"
	"os"

	"github.com/karmada-install/karmada-install/imagepull/internal/bundle"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// BundleVersion returns the Karmada version in the bundle at path. It is empty if the path is.
func BundleVersion(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	b, err := bundle.Open(path)
	if err != nil {
		return "", err
	}
	defer b.Close()
	return b.KarmadaVersion, nil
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

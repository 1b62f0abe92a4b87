package controlplane

import (
	"context"
	"io"
	"time"

	"github.com/karmada-install/karmada-install/imagepull"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/crds"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// LocalFiles is the content of the files on this machine that a config names.
type LocalFiles struct {
	Keys pki.Keys
	// NextCA is the CA that a rotation moves to. It is empty if one is to be made.
	NextCA pki.Pair
	// CRDs is nil if they come from the host or from a URL.
	CRDs *crds.Archive
}

// ReadFiles comes before Open, so that a bad file is refused before any cluster is asked or created.
// A file may be a pipe, so all copies of a request read it only once.
func (r Request) ReadFiles(ctx context.Context) (LocalFiles, error) {
	return r.files.get(func() (LocalFiles, error) { return readLocalFiles(ctx, &r.Config) })
}

func readLocalFiles(ctx context.Context, c *config.Config) (files LocalFiles, err error) {
	if files.Keys, err = pki.FromFiles(c, time.Now()); err != nil {
		return files, fault.Usagef("%v", err)
	}
	files.CRDs, err = ReadLocalCRDs(ctx, c)
	return files, err
}

// ReadLocalCRDs takes the CRDs from a local --crds file or else from the bundle. It checks every byte of a bundle.
func ReadLocalCRDs(ctx context.Context, c *config.Config) (archive *crds.Archive, err error) {
	if path := c.Images.Bundle; path != "" {
		err = imagepull.VerifyBundle(ctx, path, func(packed io.Reader) error {
			if archive, err = crds.Read(packed); err != nil {
				return fault.Refusef("cannot use the CRD archive in the bundle %s: %v", path, err)
			}
			return nil
		})
	}
	if source := c.CRDSource(); err == nil && !config.IsURL(source) {
		return crds.Open(source)
	}
	return archive, err
}

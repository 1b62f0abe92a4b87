package steps

import (
	"bytes"
	"context"
	"io"

	"github.com/karmada-install/karmada-install/imagepull"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/crds"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// readLocalCRDs takes the CRDs from a local --crds file or else from the bundle, and checks every byte of a bundle.
func (s *session) readLocalCRDs(ctx context.Context) (err error) {
	if s.archive != nil {
		return nil
	}
	if path := s.config.Images.Bundle; path != "" {
		if s.archive, err = bundledCRDs(ctx, path); err != nil {
			return err
		}
	}
	if source := s.config.CRDSource(); !config.IsURL(source) {
		s.archive, err = crds.Open(source)
	}
	return err
}

func bundledCRDs(ctx context.Context, path string) (archive *crds.Archive, err error) {
	err = imagepull.VerifyBundle(ctx, path, func(packed io.Reader) error {
		if archive, err = crds.Read(packed); err != nil {
			return fault.Refusef("cannot use the CRD archive in the bundle %s: %v", path, err)
		}
		return nil
	})
	return archive, err
}

// fetchCRDs takes a local file, or what the host keeps from an earlier run with the same source, or else downloads.
func (s *session) fetchCRDs(ctx context.Context, emit event.Sink) (err error) {
	if s.archives, err = state.LoadArchives(ctx, s.host, s.config.Namespace()); err != nil || s.archive != nil {
		return err
	}
	stored := s.request.Stored
	if kept := s.archives[s.config.KarmadaVersion]; kept != nil && (s.config.CRDs == "" || stored != nil && s.config.CRDs == stored.Config.CRDs) {
		if s.archive, err = crds.Read(bytes.NewReader(kept)); err == nil {
			return nil
		}
	}
	s.archive, err = crds.Fetch(ctx, s.config, emit)
	return err
}

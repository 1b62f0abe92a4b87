package steps

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/karmada-install/karmada-install/imagepull"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/crds"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
)

// PullImages is the pull phase of Install alone. A dry run only says which routes it would take.
func PullImages(request Request, dryRun bool) engine.Operation {
	s := newSession("images pull", request)
	op := engine.Operation{Command: s.command, Target: s.target()}
	op.Phases = []engine.Phase{{Name: event.PhaseCheck, Do: func(ctx context.Context, emit event.Sink) error {
		routes, err := s.checkPull(ctx, emit)
		if dryRun { // a pull phase would say this itself
			for _, route := range routes {
				emit(route)
			}
		}
		return err
	}}}
	if !dryRun {
		op.Phases = append(op.Phases, engine.Phase{Name: event.PhasePull, Do: s.pull})
	}
	op.Finish = func(ctx context.Context, _ event.Sink, result *event.Result) {
		if s.lock != nil {
			s.lock.Release(ctx)
		}
		switch {
		case !result.OK:
		case dryRun || s.config.Images.PullVia == config.RouteNone:
			result.Summary = "No image was pulled."
		default:
			result.Summary = fmt.Sprintf("The images of Karmada %s are on the nodes that could run them.", s.config.KarmadaVersion)
		}
	}
	return op
}

// checkPull is as much of the check phase as a pull needs.
func (s *session) checkPull(ctx context.Context, emit event.Sink) (routes []event.Notice, err error) {
	if err := s.readLocalCRDs(ctx); err != nil {
		return nil, err
	}
	if err := s.request.Unavailable; err != nil {
		return nil, err
	}
	host, namespace := s.request.Host, s.config.Namespace()
	if s.survey, err = preflight.Survey(ctx, host, namespace); err != nil {
		return nil, err
	}
	if err := s.survey.AwaitNodes(ctx, host, s.config, s.request.Stored, emit); err != nil {
		return nil, err
	}
	s.record.Facts = s.survey.Facts(ctx, host, s.config, s.request.Stored)
	if routes, err = imagepull.Preview(ctx, s.pullRequest(host)); err != nil {
		return nil, err
	}
	s.abandoned, err = state.Abandoned(ctx, host, namespace, emit)
	return routes, err
}

// SaveImages writes an offline bundle for nodes of the given architectures. It needs no cluster.
func SaveImages(c config.Config, images []string, path string, architectures []string) engine.Operation {
	save := func(ctx context.Context, emit event.Sink) error {
		archive, err := crds.Fetch(ctx, &c, emit)
		if err != nil {
			return err
		}
		return imagepull.Save(ctx, imagepull.SaveRequest{
			Path: path, KarmadaVersion: c.KarmadaVersion, CRDs: archive.Packed,
			Images: images, Architectures: architectures,
		}, emit)
	}
	return engine.Operation{
		Command: "images save",
		Target:  path,
		Phases: []engine.Phase{
			{Name: event.PhaseCheck, Do: func(context.Context, event.Sink) error { return imagepull.SaveRequest{Path: path}.CheckPath() }},
			{Name: event.PhasePull, Do: save},
		},
		Finish: func(_ context.Context, _ event.Sink, result *event.Result) {
			if info, err := os.Stat(path); result.OK && err == nil {
				result.Summary = fmt.Sprintf("Saved Karmada %s for linux/%s in %s (%s). Install it with --bundle and the same settings.",
					c.KarmadaVersion, strings.Join(architectures, " and linux/"), path, humanize.IBytes(uint64(info.Size())))
				result.Outputs["bundle"], _ = filepath.Abs(path)
			}
		},
	}
}

package reconcile

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/karmada-install/karmada-install/imagepull"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// pull takes the lock, and downloads the images and the CRDs. It has no deadline.
func (s *sequence) pull(ctx context.Context, emit event.Sink) error {
	if err := s.lock(ctx); err != nil {
		return err
	}
	op, run := s.checked, s.run
	return run.Guard(ctx, func(ctx context.Context) error {
		group, pulling := errgroup.WithContext(ctx)
		group.Go(func() error {
			_, err := run.CRDs(pulling, emit)
			if err == nil && op.ReportsChanges && run.Exists() && run.Stored.Status == state.Verified {
				reportDrift(pulling, run, emit)
			}
			return err
		})
		group.Go(func() error { return imagepull.Run(pulling, run.PullRequest(run.Client), emit) })
		if err := group.Wait(); err != nil || op.Pull == nil {
			return err
		}
		return op.Pull(ctx, run, emit)
	})
}

// PullImages is the pull phase of an install alone.
func PullImages(request controlplane.Request) engine.Operation {
	s := &sequence{command: "images pull", request: request, decide: decidePull}
	s.readFiles = func(ctx context.Context) (controlplane.LocalFiles, error) { // a pull needs no key
		archive, err := controlplane.ReadLocalCRDs(ctx, &request.Config)
		return controlplane.LocalFiles{CRDs: archive}, err
	}
	return s.operation(engine.Phase{Name: event.PhaseCheck, Do: s.checkRoutes}, engine.Phase{Name: event.PhasePull, Do: s.pull})
}

func (s *sequence) checkRoutes(ctx context.Context, emit event.Sink) (err error) {
	if s.checked.Operation, err = s.decideOnReadyNodes(ctx, emit); err != nil {
		return err
	}
	in := s.checked.From
	if _, err := imagepull.Preview(ctx, in.PullRequest(in.Host)); err != nil {
		return err
	}
	s.checked.abandoned, err = state.Abandoned(ctx, in.Host, in.Config.Namespace(), emit)
	return err
}

func decidePull(ctx context.Context, in *controlplane.Installation) (controlplane.Operation, error) {
	in = in.WithHostFacts(ctx)
	op := controlplane.Operation{From: in}
	op.Plan.Summary = fmt.Sprintf("The images of Karmada %s will be pulled to the nodes of %s.", in.Config.KarmadaVersion, in.Host.Context)
	op.Plan.Explain("Images", in.Manifests().Images()...)
	op.MorePlan = func(ctx context.Context) (plan engine.Plan, err error) {
		routes, err := imagepull.Preview(ctx, in.PullRequest(in.Host))
		for _, route := range routes {
			severity := fault.Info
			if route.Level != event.LevelInfo {
				severity = fault.Warning
			}
			plan.Findings = append(plan.Findings, fault.Finding{Severity: severity, Cause: route.Text, Hint: route.Hint})
		}
		return plan, err
	}
	op.Summarize = func(_ context.Context, _ *controlplane.Locked, _ event.Sink, result *event.Result) {
		result.Summary = fmt.Sprintf("The images of Karmada %s are on the nodes that could run them.", in.Config.KarmadaVersion)
		if in.Config.Images.PullVia == config.RouteNone {
			result.Summary = "No image was pulled."
		}
	}
	return op, nil
}

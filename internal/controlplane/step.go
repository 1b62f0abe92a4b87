package controlplane

import (
	"context"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/controlplane/verify"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Step is a step with the configured timeout, which stops if the run loses the lock.
func (in *Installation) Step(id, title string, do engine.StepFunc, needs ...string) engine.Step {
	return engine.Step{
		ID: id, Title: title, Needs: needs, Timeout: in.Config.Timeout.Duration(),
		Do: func(ctx context.Context, progress *engine.Progress) error {
			return in.lock.Guard(ctx, func(ctx context.Context) error { return do(ctx, progress) })
		},
	}
}

// WorkloadStep is a step that has the name of the workload that it starts.
func (in *Installation) WorkloadStep(name config.Name, title string, rollOut func(config.Name) engine.StepFunc, needs ...string) engine.Step {
	return in.WithLogsOf(string(name), in.Step(string(name), title, rollOut(name), needs...))
}

// WithLogsOf lets a live view show a workload's events and log beside a step.
func (in *Installation) WithLogsOf(workload string, step engine.Step) engine.Step {
	if in.Host == nil {
		return step
	}
	step.Inspect = func(ctx context.Context) (event.Inspection, error) {
		ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
		defer cancel()
		inspection, err := rollout.Inspect(ctx, in.Host, in.Config.Namespace(), workload)
		return inspection, kube.Unreachable(in.Host, err)
	}
	return step
}

// InKarmada passes the Karmada API to the work of a step. That step must come after the certificates.
func (in *Installation) InKarmada(do func(context.Context, *kube.Cluster, *engine.Progress) error) engine.StepFunc {
	return func(ctx context.Context, progress *engine.Progress) error {
		karmada, err := in.karmada()
		if err != nil {
			return err
		}
		return do(ctx, karmada, progress)
	}
}

// RollOut applies a component's workload, and waits until it is ready.
func (in *Installation) RollOut(name config.Name) engine.StepFunc {
	return func(ctx context.Context, progress *engine.Progress) error {
		return in.observer.Rollout(ctx, in.Manifests().Workload(name), progress)
	}
}

// Verify waits until a check passes.
func (in *Installation) Verify(check verify.Check) engine.StepFunc {
	return in.InKarmada(func(ctx context.Context, karmada *kube.Cluster, progress *engine.Progress) error {
		return check.Await(verify.Target{Host: in.client, Karmada: karmada, Observer: in.observer, Manifests: in.Manifests()}, ctx, progress)
	})
}

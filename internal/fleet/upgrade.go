// Package fleet holds the work that involves both a control plane and its members.
package fleet

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/imagepull"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Companions moves the members' estimators and agents along with an upgrade of the control plane.
type Companions struct {
	Direct karmada.Direct
	// outdated are the estimators whose new image is on the nodes.
	outdated []appsv1.Deployment
}

// Pulled adds the pull of the estimators' image to an operation.
func (e *Companions) Pulled(decide controlplane.Decide) controlplane.Decide {
	return func(ctx context.Context, in *controlplane.Installation) (controlplane.Operation, error) {
		op, err := decide(ctx, in)
		op.Pull = e.pull
		return op, err
	}
}

// pull continues without the image, which a bundle or a private registry may lack.
func (e *Companions) pull(ctx context.Context, run *controlplane.Locked, emit event.Sink) (err error) {
	e.outdated, err = member.OutdatedEstimators(ctx, run.Client, run.Config)
	if len(e.outdated) == 0 {
		return err
	}
	request := run.PullRequest(run.Client)
	request.Pods = []corev1.PodSpec{e.outdated[0].Spec.Template.Spec}
	if err := imagepull.Run(ctx, request, emit); err != nil && ctx.Err() == nil {
		e.outdated = nil
		emit(fault.Warning.Findingf("The estimators stay at their version: %v", err).
			WithHint("Add their image, which --for-members lists and saves, and run upgrade again.").Notice())
	}
	return ctx.Err()
}

// Upgrade comes after the control plane has moved.
func (e *Companions) Upgrade(ctx context.Context, run *controlplane.Locked, api *kube.Cluster, progress *engine.Progress) error {
	plane, err := karmada.NewControlPlane(api, run.Client, run.Manifests())
	if err != nil {
		return err
	}
	if len(e.outdated) > 0 {
		run.MarkChanged()
	}
	if err := member.MoveEstimators(ctx, plane, e.outdated, progress); err != nil {
		return err
	}
	moved, err := member.MoveAgents(ctx, plane, e.Direct, run.Stored.Config.Image(config.NameAgent), progress)
	if moved {
		run.MarkChanged()
	}
	return err
}

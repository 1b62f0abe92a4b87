// Package fleet holds the work that involves both a control plane and its members.
package fleet

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/imagepull"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Upgrade is the upgrade of a control plane, and then of the estimators of its members.
type Upgrade struct {
	controlplane.Upgrade
	// estimators are the outdated ones, once their new image is on the nodes.
	estimators []appsv1.Deployment
}

// Pull continues without the estimators' image, which a bundle or a private registry may lack.
func (u *Upgrade) Pull(ctx context.Context, emit event.Sink) (err error) {
	if err := u.Upgrade.Pull(ctx, emit); err != nil {
		return err
	}
	if u.estimators, err = member.OutdatedEstimators(ctx, u.Client(), u.Config); len(u.estimators) == 0 {
		return err
	}
	request := u.PullRequest(u.Client())
	request.Pods = []corev1.PodSpec{u.estimators[0].Spec.Template.Spec}
	if err := imagepull.Run(ctx, request, emit); err != nil && ctx.Err() == nil {
		u.estimators = nil
		emit(fault.Warning.Findingf("The estimators stay at their version: %v", err).
			WithHint("Add their image, which --for-members lists and saves, and run upgrade again.").Notice())
	}
	return ctx.Err()
}

// UpgradeEstimators also names the agents that are still at another version.
func (u *Upgrade) UpgradeEstimators(ctx context.Context, karmada *kube.Cluster, progress *engine.Progress) error {
	plane, err := member.NewControlPlane(karmada, u.Client(), u.Manifests())
	if err != nil {
		return err
	}
	if len(u.estimators) > 0 {
		u.MarkChanged()
	}
	if err := plane.MoveEstimators(ctx, u.estimators, progress); err != nil {
		return err
	}
	return plane.ReportAgents(ctx, progress.Emit)
}

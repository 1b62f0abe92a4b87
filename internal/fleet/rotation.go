package fleet

import (
	"context"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
)

// RotateAgents returns the step that moves the agents to the CAs that the control plane has now, and then records the stage that is reached.
func RotateAgents(r *controlplane.Reconciler, direct member.Direct, reached state.Rotation) engine.StepFunc {
	return func(ctx context.Context, progress *engine.Progress) error {
		plane, err := member.Connect(r.Host, r.Manifests())
		if err != nil {
			return err
		}
		if _, err := plane.UpdateAgents(ctx, direct, progress); err != nil && !engine.IsSkip(err) {
			return err
		}
		return r.RecordRotation(ctx, reached)
	}
}

// RotationEnd is the end of a control plane's rotation, once no agent depends on the old CA.
type RotationEnd struct {
	controlplane.RotationEnd
	Direct member.Direct
}

// Plan reads only.
func (r RotationEnd) Plan(ctx context.Context) (engine.Plan, error) {
	plan, err := r.RotationEnd.Plan(ctx)
	if err != nil {
		return plan, err
	}
	return plan, r.checkAgents(ctx)
}

// Check also refuses to disconnect a pull member.
func (r RotationEnd) Check(ctx context.Context, emit event.Sink) error {
	if err := r.RotationEnd.Check(ctx, emit); err != nil {
		return err
	}
	return r.checkAgents(ctx)
}

func (r RotationEnd) checkAgents(ctx context.Context) error {
	if r.Stored.Rotation != state.RotationPrepared {
		return nil
	}
	plane, err := member.Connect(r.Host, r.Manifests())
	if err != nil {
		return err
	}
	return plane.CheckAgentsOnNewCA(ctx, r.Direct)
}

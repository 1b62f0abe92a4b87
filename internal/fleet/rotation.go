package fleet

import (
	"context"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/certs"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
)

// RotateAgents moves the agents to the CAs that the control plane has now, and then records the stage that is reached.
func RotateAgents(direct karmada.Direct, reached state.Rotation) controlplane.Work {
	return func(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
		plane, err := karmada.Connect(run.Host, run.Manifests())
		if err != nil {
			return err
		}
		if err := member.UpdateAgents(ctx, plane, direct, progress); err != nil && !engine.IsSkip(err) {
			return err
		}
		return run.UpdateState(ctx, func(record *state.State) { record.Rotation = reached })
	}
}

// RotationEnd is certs.RotationEnd, once no agent depends on the old CA.
func RotationEnd(direct karmada.Direct) controlplane.Decide {
	return func(ctx context.Context, in *controlplane.Installation) (controlplane.Operation, error) {
		op, err := certs.RotationEnd(ctx, in)
		if err != nil || in.Stored.Rotation != state.RotationPrepared {
			return op, err
		}
		plane, err := karmada.Connect(in.Host, in.Manifests())
		if err != nil {
			return op, err
		}
		return op, member.CheckAgentsOnNewCA(ctx, plane, direct)
	}
}

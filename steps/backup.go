package steps

import (
	"context"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
)

// Backup writes the install to one file, as it is at one revision.
func Backup(request Request, path string) engine.Operation {
	open := func(ctx context.Context) (*controlplane.Installation, error) {
		return controlplane.Open(ctx, "backup", request)
	}
	return engine.Deferred(controlplane.Unopened("backup", request), open, func(in *controlplane.Installation) engine.Operation {
		b := &controlplane.Backup{Installation: in, Path: path}
		return engine.Operation{
			Command: b.Command, Target: b.Target(), Plan: b.Plan, Finish: b.Finish,
			Phases: []engine.Phase{
				{Name: event.PhaseCheck, Do: b.Check},
				{Name: "backup", Steps: []engine.Step{{ID: "write", Title: "Write the backup", Do: b.Write, Timeout: b.Config.Timeout.Duration(), TimeoutFromProgress: true}}},
			},
		}
	})
}

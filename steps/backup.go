package steps

import (
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
)

// Backup writes the install to one file, as it is at one revision.
func Backup(request controlplane.Request, target backup.Target) engine.Operation {
	b := &backup.Command{Request: request, Target: target}
	write := engine.Step{ID: "write", Title: "Write the backup", Do: b.Write, Timeout: request.Config.Timeout.Duration(), TimeoutFromProgress: true}
	return engine.Operation{
		Command: "backup", Target: request.Target(), Plan: b.Plan, Finish: b.Finish,
		Phases: []engine.Phase{{Name: event.PhaseCheck, Do: b.Check}, {Name: "backup", Steps: []engine.Step{write}}},
	}
}

package steps

import (
	"context"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
)

// Uninstall removes what karmada-install created. Unless purge is set, etcd's data stays, with its keys and settings.
func Uninstall(request Request, purge bool) engine.Operation {
	open := func(ctx context.Context) (*controlplane.Installation, error) {
		return controlplane.Open(ctx, "uninstall", request)
	}
	return engine.Deferred(controlplane.Unopened("uninstall", request), open, func(in *controlplane.Installation) engine.Operation {
		u := &controlplane.Uninstall{Installation: in, Purge: purge}
		steps := []engine.Step{
			u.Step("workloads", "Workloads", u.RemoveWorkloads),
			u.Step("objects", "Services and Secrets", u.RemoveSupporting, "workloads"),
		}
		if purge {
			steps = append(steps,
				u.WithLogsOf("etcd-purge-0", u.Step(stepEtcdData, "Data in etcd", u.PurgeData, "workloads")),
				u.Step("keys", "Keys and settings", u.RemoveKeys, "objects", stepEtcdData),
				// Not under the lock, which is deleted with the namespace.
				engine.Step{ID: "namespace", Title: "Namespace", Needs: []string{"keys"}, Timeout: u.Config.Timeout.Duration(), Do: u.RemoveNamespace},
			)
		}
		return engine.Operation{
			Command: u.Command, Target: u.Target(), Plan: u.Plan, Finish: u.Finish,
			Phases: []engine.Phase{
				{Name: event.PhaseCheck, Do: u.Check},
				{Name: "uninstall", Do: u.Begin, Steps: steps},
			},
		}
	})
}

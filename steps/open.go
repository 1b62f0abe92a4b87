package steps

import (
	"context"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/engine"
)

// Request is what an operation on an install starts from.
type Request = controlplane.Request

// Changes lists the settings that a request would change in the install that the host has.
// No command uses it; it is a released name.
func Changes(request Request) []config.Change { return controlplane.Unopened("", request).Changes() }

// reconcile is the operation that list describes, once the user's files and the host have been read.
func reconcile(command string, request Request, list func(*controlplane.Reconciler) engine.Operation) engine.Operation {
	var files *controlplane.LocalFiles // the plan and the run share them, since one may be a pipe
	return engine.Deferred(unopened(command, request), func(ctx context.Context) (*controlplane.Reconciler, error) {
		if files == nil {
			read, err := controlplane.ReadLocalFiles(ctx, &request.Config)
			if err != nil {
				return nil, err
			}
			files = &read
		}
		return controlplane.OpenReconciler(ctx, command, request, *files)
	}, list)
}

func unopened(command string, request Request) *controlplane.Reconciler {
	return &controlplane.Reconciler{Installation: controlplane.Unopened(command, request)}
}

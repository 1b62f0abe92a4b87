package reconcile

import (
	"cmp"
	"context"
	"time"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/retry"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// TryAddress tries the API's advertised address from this machine. It never fails: the install works without it, and the summary says what to do.
func TryAddress(ctx context.Context, run *controlplane.Locked, _ *engine.Progress) error {
	m := run.Manifests()
	if m.Endpoint() == m.InternalEndpoint() {
		run.Unreachable = "a ClusterIP Service is for pods of the host"
		return engine.Skip("only inside the host")
	}
	// kube-proxy takes a moment to route to a new pod, and longer if it is starting too. A port that kind maps always works in the end.
	limit := 3 * time.Second
	if run.Config.HostCluster.Kind && kube.IsLocal(m.Endpoint()) {
		limit = time.Minute
	}
	trying, cancel := context.WithTimeout(ctx, min(limit, cmp.Or(run.Config.Timeout.Duration()/2, time.Hour)))
	defer cancel()
	var problem error
	err := retry.Do(trying, 250*time.Millisecond, 250*time.Millisecond, func(attempt int) (bool, error) {
		// An attempt that the limit cut short says less than the one before it.
		if err := karmadaapi.Probe(trying, m); err == nil || attempt == 1 || trying.Err() == nil {
			problem = err
		}
		return problem != nil, problem
	})
	if err == nil {
		return nil
	}
	run.Unreachable = err.Error()
	return cmp.Or(ctx.Err(), engine.Skip("not reachable from this machine"))
}

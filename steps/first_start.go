package steps

import (
	"slices"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/engine"
)

const stepAPIReady = "api-ready"

// overlapFirstStart lets the steps of a new install use its API server as soon as that answers. Only kube-controller-manager
// waits until it is ready, because it exits if a server that answers is not healthy within ten seconds.
func overlapFirstStart(r *controlplane.Reconciler, steps []engine.Step) []engine.Step {
	// The Service would also route to a second replica that does not answer yet, and encryption may replace the pod.
	if r.Stored != nil || r.Config.Component(config.NameAPIServer).Replicas != 1 || r.Config.Components.APIServer.EncryptSecrets {
		return steps
	}
	first := controlplane.FirstStart{Installation: r.Installation}
	i := slices.IndexFunc(steps, func(step engine.Step) bool { return step.ID == stepAPIServer })
	steps = slices.Replace(steps, i, i+1,
		r.WithLogsOf(stepAPIServer, r.Step(stepAPIServer, steps[i].Title, first.StartAPIServer, steps[i].Needs...)),
		r.WithLogsOf(stepAPIServer, r.Step(stepAPIReady, "API server is ready", first.FinishAPIServer, stepAPIServer)))
	return engine.After(steps, stepAPIReady, string(config.NameKubeControllerManager))
}

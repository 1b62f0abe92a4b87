package steps

import (
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/verify"
	"github.com/karmada-install/karmada-install/internal/engine"
)

func verifySteps(r *controlplane.Reconciler) []engine.Step {
	var steps []engine.Step
	var all []string
	for _, check := range verify.Checks(r.Config) {
		all = append(all, check.ID)
		steps = append(steps, r.WithLogsOf(string(check.Component), r.Step(check.ID, check.Title, r.Verify(check))))
	}
	return append(steps, r.Step("kubeconfig", "Kubeconfig", r.Complete, all...))
}

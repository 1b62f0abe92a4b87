package steps

import (
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/verify"
	"github.com/karmada-install/karmada-install/internal/engine"
)

// verifySteps end by writing the kubeconfig. The steps in last run before that, one at a time, once all checks have passed.
func verifySteps(r *controlplane.Reconciler, last ...engine.Step) (steps []engine.Step) {
	for _, check := range verify.Checks(r.Config) {
		steps = append(steps, r.WithLogsOf(string(check.Component), r.Step(check.ID, check.Title, r.Verify(check))))
	}
	if r.ResizesEtcd() {
		steps = append(steps, verifyEtcdStep(r))
	}
	var before []string
	for _, step := range steps {
		before = append(before, step.ID)
	}
	for _, step := range append(last, r.Step("kubeconfig", "Kubeconfig", r.InKarmada(r.Complete))) {
		step.Needs, before = before, []string{step.ID}
		steps = append(steps, step)
	}
	return steps
}

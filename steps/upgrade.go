package steps

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/pki"
	"github.com/karmada-install/karmada-install/internal/plan"
	"github.com/karmada-install/karmada-install/internal/run"
)

// upgradeOrder puts storage and schemas first, then the servers, and last the controllers that write through them.
var upgradeOrder = []string{
	stepEtcd, stepAPIServer, string(config.NameKubeControllerManager),
	stepCRDs, stepAggregated, stepClusterAPI, stepWebhook, stepAdmission,
	string(config.NameControllerManager), string(config.NameScheduler),
	string(config.NameDescheduler), string(config.NameSearch), string(config.NameMetricsAdapter),
}

// Upgrade is Install with other versions allowed, and with one component rolling at a time,
// so that a bad version stops at the first that shows it.
func Upgrade(request Request) run.Operation {
	s := newSession("upgrade", request)
	s.upgrading = true
	return s.operation(oneAtATime(s.installSteps(), upgradeOrder))
}

// RenewCertificates is Install with every leaf certificate reissued. A pod whose files change is replaced.
// Nothing is asked of the Karmada API before its new pods are up, so expired certificates do not matter.
func RenewCertificates(request Request) run.Operation {
	s := newSession("certs renew", request)
	s.renewing = true
	return s.operation(append(s.installSteps(), s.step("guests", "Estimators and other addons", s.restartGuests, stepAPIServer)))
}

// restartGuests rolls what mounts the shared certificate without being in the plan: estimators, and karmadactl's addons.
// It does not wait for them, since the estimator of a member that is down would never be ready.
func (s *session) restartGuests(ctx context.Context, progress *run.Progress) error {
	patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{%q:%q}}}}}`, plan.SecretsAnnotation, s.plan().Keys[pki.Admin].Fingerprint())
	outcome := run.Skip("none")
	for _, d := range s.observer.Deployments.Items() {
		if !slices.ContainsFunc(d.Spec.Template.Spec.Volumes, func(v corev1.Volume) bool { return v.Secret != nil && v.Secret.SecretName == plan.SharedSecret }) {
			continue
		}
		if _, err := s.host.AppsV1().Deployments(d.Namespace).Patch(ctx, d.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return fmt.Errorf("cannot restart %s: %w", d.Name, err)
		}
		progress.Emit.Infof("%s is restarting with the new certificate.", d.Name)
		outcome = nil
	}
	return outcome
}

// oneAtATime makes each of the named steps need the one before, and lists every step after its needs again.
func oneAtATime(steps []run.Step, order []string) []run.Step {
	previous := ""
	for _, id := range order {
		i := slices.IndexFunc(steps, func(step run.Step) bool { return step.ID == id })
		if i < 0 {
			continue
		}
		if previous != "" && !slices.Contains(steps[i].Needs, previous) {
			steps[i].Needs = append(slices.Clone(steps[i].Needs), previous)
		}
		previous = id
	}

	var sorted []run.Step
	listed := map[string]bool{}
	var list func(id string)
	list = func(id string) {
		if listed[id] {
			return
		}
		listed[id] = true
		step := steps[slices.IndexFunc(steps, func(step run.Step) bool { return step.ID == id })]
		for _, need := range step.Needs {
			list(need)
		}
		sorted = append(sorted, step)
	}
	for _, step := range steps {
		list(step.ID)
	}
	return sorted
}

package steps

import (
	"slices"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/reconcile"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/controlplane/verify"
	"github.com/karmada-install/karmada-install/internal/engine/event"
)

// The IDs of steps that others need. A component's step has the component's name.
const (
	stepServices     = "services"
	stepCertificates = "certificates"
	stepData         = "data"
	stepAccess       = "access"
	stepCRDs         = "crds"
	stepAdmission    = "admission"
	stepClusterAPI   = "cluster-api"
	stepAPIReady     = "api-ready"
	stepEtcd         = string(config.NameEtcd)
	stepAPIServer    = string(config.NameAPIServer)
	stepAggregated   = string(config.NameAggregatedAPIServer)
	stepWebhook      = string(config.NameWebhook)
)

// components is the graph that every operation on an install shares. Its fields are the places where they differ.
type components struct {
	config *config.Config
	stored *state.State

	// first names the steps that all others wait for.
	first []string
	// certificates issues the leaves.
	certificates controlplane.Work
	// storage makes etcd's data ready for the API server, which needs the last of these steps.
	storage []controlplane.Step
	// startsEarly uses the API server as soon as it answers.
	startsEarly bool
}

// componentsOf is the graph that keeps etcd's members, and the certificates that are still good.
func componentsOf(request controlplane.Request) components {
	g := components{config: &request.Config, stored: request.Stored, certificates: reconcile.IssueCertificates}
	if !request.Config.Etcd.IsExternal() {
		g.storage = []controlplane.Step{etcdDataStep(etcd.PrepareStorage), etcdStep().After(stepCertificates, stepEtcdData)}
	}
	return g
}

// steps start each pod only once all it needs is there. One that starts early and exits has a back-off of 10 s.
func (g components) steps() []controlplane.Step {
	steps := []controlplane.Step{
		step(stepServices, "Services", reconcile.ApplyServices).DuringHold(),
		step(stepCertificates, "Certificates", g.certificates).After(stepServices).DuringHold(),
	}
	for _, s := range g.storage {
		steps = append(steps, s.DuringHold())
	}
	for i, s := range steps {
		if len(s.Needs) == 0 {
			steps[i] = s.After(g.first...)
		}
	}
	storage := steps[len(steps)-1].ID
	// Two components need no data, so they can start early. With lost data, they would fail before the step that names that cause.
	// They do wait for etcd: kube-proxy applies changes once a second, and a change of theirs would delay the route to etcd.
	early := storage
	if g.stored != nil && g.stored.HoldsData {
		early = stepData
	}
	kubeControllers := workloadStep(config.NameKubeControllerManager, "kube-controller-manager", reconcile.RollOut).After(early)
	if g.startsEarly {
		steps = append(steps,
			step(stepAPIServer, "API server", reconcile.StartAPIServer).After(storage).WithLogsOf(stepAPIServer),
			step(stepAPIReady, "API server is ready", reconcile.FinishAPIServer).After(stepAPIServer).WithLogsOf(stepAPIServer))
		// It exits if a server that answers is not healthy within ten seconds.
		kubeControllers = kubeControllers.After(stepAPIReady)
	} else {
		steps = append(steps, step(stepAPIServer, "API server", reconcile.RollOutAPIServer).After(storage).WithLogsOf(stepAPIServer).DuringHold())
	}
	steps = append(steps,
		karmadaStep(stepData, "Data in etcd", reconcile.CheckData).After(stepAPIServer).WithLogsOf(stepEtcd).DuringHold(),
		workloadStep(config.NameWebhook, "Webhook", reconcile.RollOut).After(early).DuringHold(),
		kubeControllers,
		workloadStep(config.NameAggregatedAPIServer, "Aggregated API server", reconcile.RollOutBackend).After(stepData).DuringHold(),
		karmadaStep(stepCRDs, "CRDs", reconcile.ApplyCRDs).After(stepData).DuringHold(),
		karmadaStep(stepAccess, "Namespace and RBAC", reconcile.ApplyAccess).After(stepData).DuringHold(),
		karmadaStep(stepAdmission, "Webhook configurations", reconcile.ApplyAdmission).After(stepData, stepWebhook).DuringHold(),
		step(stepClusterAPI, "APIService for clusters", reconcile.RegisterAPIs(config.NameAggregatedAPIServer)).
			After(stepAggregated, stepAccess).WithLogsOf(stepAggregated).DuringHold(),
		workloadStep(config.NameControllerManager, "Controller manager", reconcile.RollOut).After(stepCRDs, stepClusterAPI, stepAdmission),
		workloadStep(config.NameScheduler, "Scheduler", reconcile.RollOut).After(stepCRDs, stepClusterAPI),
	)
	if g.config.Components.APIServer.EncryptSecrets {
		steps = append(steps, karmadaStep("encryption", "Encrypt the Secrets", reconcile.EncryptSecrets).After(stepCRDs, stepAdmission).TimedByProgress().DuringHold())
	}
	if g.stored != nil {
		steps = append(steps,
			step("guests", "Estimators and other addons", reconcile.RestartCertificateConsumers).After(stepData).DuringHold(),
			karmadaStep("users", "Users' roles", reconcile.UpdateUsers).After(stepAccess, stepClusterAPI).DuringHold())
	}
	if g.stored != nil || g.config.Failover.Enabled {
		steps = append(steps, karmadaStep("failover", "Failover", reconcile.ApplyFailover).After(stepCRDs, stepAdmission, stepClusterAPI))
	}
	for _, name := range g.config.Enabled() {
		if addon, ok := name.Addon(); ok {
			s := workloadStep(name, "Addon "+string(addon), reconcile.RollOutAddon).After(stepCRDs, stepClusterAPI)
			s.RunsDuringHold = addon == config.Search || addon == config.MetricsAdapter // these two addons only read
			steps = append(steps, s)
		}
	}
	return append(steps,
		karmadaStep("prune", "Remove unused components", reconcile.Prune).After(stepData).DuringHold(),
		step("address", "API address", reconcile.TryAddress).After(stepAccess).DuringHold(),
	)
}

// checkSteps prove that the install works.
func checkSteps(c *config.Config) (steps []controlplane.Step) {
	for _, check := range verify.Checks(c) {
		s := step(check.ID, check.Title, reconcile.Verify(check)).WithLogsOf(string(check.Component))
		s.RunsDuringHold = check.Component != config.NameControllerManager
		steps = append(steps, s)
	}
	return steps
}

// verifyPhase ends by writing the kubeconfig. The steps in last run before that, one at a time, once all checks have passed.
func verifyPhase(checks []controlplane.Step, last ...controlplane.Step) controlplane.Phase {
	last = append(last, karmadaStep("kubeconfig", "Kubeconfig", reconcile.Complete))
	return phase(event.PhaseVerify, slices.Concat(checks, inSequence(idsOf(checks), last...))...)
}

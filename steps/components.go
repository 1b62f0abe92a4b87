package steps

import (
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/engine"
)

// The IDs of steps that others need. A component's step has the component's name.
const (
	stepServices     = "services"
	stepCertificates = "certificates"
	stepEtcdData     = "etcd-data"
	stepData         = "data"
	stepAccess       = "access"
	stepCRDs         = "crds"
	stepAdmission    = "admission"
	stepClusterAPI   = "cluster-api"
	stepAgents       = "agents"
	stepEtcd         = string(config.NameEtcd)
	stepAPIServer    = string(config.NameAPIServer)
	stepAggregated   = string(config.NameAggregatedAPIServer)
	stepWebhook      = string(config.NameWebhook)
)

// componentSteps starts each pod only once all it needs is there: one that starts early and exits has a 10 s back-off.
func componentSteps(r *controlplane.Reconciler, issueCertificates engine.StepFunc) []engine.Step {
	steps := []engine.Step{
		r.Step(stepServices, "Services", r.ApplyServices),
		r.Step(stepCertificates, "Certificates", issueCertificates, stepServices),
	}
	storage := stepCertificates
	if !r.Config.Etcd.IsExternal() {
		storage = stepEtcd
		steps = append(steps, etcdSteps(r)...)
	}
	// Two components need no data, so they can start early. With lost data, they would fail before the step that names that cause.
	// They do wait for etcd: kube-proxy applies changes once a second, and a change of theirs would delay the route to etcd.
	early := storage
	if r.Stored != nil && r.Stored.HoldsData {
		early = stepData
	}
	steps = append(steps,
		r.WithLogsOf(stepAPIServer, r.Step(stepAPIServer, "API server", r.RollOutAPIServer, storage)),
		r.WithLogsOf(stepEtcd, r.Step(stepData, "Data in etcd", r.InKarmada(r.CheckData), stepAPIServer)),
		r.WorkloadStep(config.NameWebhook, "Webhook", r.RollOut, early),
		r.WorkloadStep(config.NameKubeControllerManager, "kube-controller-manager", r.RollOut, early),
		r.WorkloadStep(config.NameAggregatedAPIServer, "Aggregated API server", r.RollOutBackend, stepData),
		r.Step(stepCRDs, "CRDs", r.InKarmada(r.ApplyCRDs), stepData),
		r.Step(stepAccess, "Namespace and RBAC", r.InKarmada(r.ApplyAccess), stepData),
		r.Step(stepAdmission, "Webhook configurations", r.InKarmada(r.ApplyAdmission), stepData, stepWebhook),
		r.WithLogsOf(stepAggregated, r.Step(stepClusterAPI, "APIService for clusters", r.RegisterAPIs(config.NameAggregatedAPIServer), stepAggregated, stepAccess)),
		r.WorkloadStep(config.NameControllerManager, "Controller manager", r.RollOut, stepCRDs, stepClusterAPI, stepAdmission),
		r.WorkloadStep(config.NameScheduler, "Scheduler", r.RollOut, stepCRDs, stepClusterAPI),
	)
	if r.Config.Components.APIServer.EncryptSecrets {
		encryption := r.Step("encryption", "Encrypt the Secrets", r.InKarmada(r.EncryptSecrets), stepCRDs, stepAdmission)
		encryption.TimeoutFromProgress = true
		steps = append(steps, encryption)
	}
	if r.Stored != nil {
		steps = append(steps,
			r.Step("guests", "Estimators and other addons", r.RestartCertificateConsumers, stepData),
			r.Step("users", "Users' roles", r.InKarmada(r.UpdateUsers), stepAccess, stepClusterAPI))
	}
	for _, name := range r.Config.Enabled() {
		if addon, ok := name.Addon(); ok {
			steps = append(steps, r.WorkloadStep(name, "Addon "+string(addon), r.RollOutAddon, stepCRDs, stepClusterAPI))
		}
	}
	return append(steps,
		r.Step("prune", "Remove unused components", r.InKarmada(r.Prune), stepData),
		r.Step("address", "API address", r.TryAddress, stepAccess),
	)
}

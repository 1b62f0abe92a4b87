// Package steps spells out each operation as a list of steps. Every step applies and then waits,
// so running an operation again carries on from wherever the last run stopped.
package steps

import (
	"context"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/controlplane/verify"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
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

	stepEtcd       = string(config.NameEtcd)
	stepAPIServer  = string(config.NameAPIServer)
	stepAggregated = string(config.NameAggregatedAPIServer)
	stepWebhook    = string(config.NameWebhook)
)

// Install brings the host to the requested config, from nothing or from any earlier state.
func Install(request Request) engine.Operation {
	s := newSession("install", request)
	op := s.operation(s.installSteps())
	if s.config.HostCluster.Kind {
		return installOnKind(s, op)
	}
	return op
}

// Check is the first phase of Install alone. It changes nothing.
func Check(request Request) engine.Operation {
	s := newSession("check", request)
	op := s.operation(nil)
	op.Phases = op.Phases[:1]
	return op
}

func (s *session) operation(install []engine.Step) engine.Operation {
	return engine.Operation{
		Command: s.command,
		Target:  s.target(),
		Phases: []engine.Phase{
			{Name: event.PhaseCheck, Do: s.check},
			{Name: event.PhasePull, Do: s.pull},
			{Name: event.PhaseInstall, Do: s.begin, Steps: install},
			{Name: event.PhaseVerify, Steps: s.verifySteps()},
		},
		Finish: s.finish,
	}
}

// installSteps starts each pod only once all it needs is there: one that starts early and exits costs a 10 s back-off.
func (s *session) installSteps() []engine.Step {
	steps := []engine.Step{
		s.step(stepServices, "Services", s.applyServices),
		s.step(stepCertificates, "Certificates", s.issueCertificates, stepServices),
	}
	storage := stepCertificates
	if !s.config.Etcd.IsExternal() {
		storage = stepEtcd
		steps = append(steps,
			s.inspecting("etcd-prepare-0", s.step(stepEtcdData, "etcd's storage", s.prepareStorage)),
			s.inspecting(stepEtcd, s.step(stepEtcd, "etcd", s.rollOutEtcd, stepCertificates, stepEtcdData)),
		)
	}
	steps = append(steps,
		s.inspecting(stepAPIServer, s.step(stepAPIServer, "API server", s.rollOutStorage(config.NameAPIServer), storage)),
		s.inspecting(stepEtcd, s.step(stepData, "Data in etcd", s.checkData, stepAPIServer)),
	)
	// A new install starts these two while there is CPU to spare. On an old one, they would be blamed for a loss of data.
	beforeWebhook, beforeControllers := stepCertificates, storage
	if s.record.HoldsData {
		beforeWebhook, beforeControllers = stepData, stepData
	}
	steps = append(steps,
		s.component(config.NameWebhook, "Webhook", beforeWebhook),
		s.component(config.NameKubeControllerManager, "kube-controller-manager", beforeControllers),
		s.inspecting(stepAggregated, s.step(stepAggregated, "Aggregated API server", s.rollOutBackend(config.NameAggregatedAPIServer), stepData)),
		s.step(stepCRDs, "CRDs", s.applyCRDs, stepData),
		s.step(stepAccess, "Namespace and RBAC", s.applyAccess, stepData),
		s.step(stepAdmission, "Webhook configurations", s.applyAdmission, stepData, stepWebhook),
		s.inspecting(stepAggregated, s.step(stepClusterAPI, "Cluster API", s.registerAPIs(config.NameAggregatedAPIServer), stepAggregated, stepAccess)),
		s.component(config.NameControllerManager, "Controller manager", stepCRDs, stepClusterAPI, stepAdmission),
		s.component(config.NameScheduler, "Scheduler", stepCRDs, stepClusterAPI),
	)
	for _, name := range s.config.Enabled() {
		if addon, ok := name.Addon(); ok {
			steps = append(steps, s.inspecting(string(name), s.step(string(name), "Addon "+string(addon), s.rollOutAddon(name), stepCRDs, stepClusterAPI)))
		}
	}
	if s.renewing || s.record.Operation == state.Renewal {
		steps = append(steps, s.step("guests", "Estimators and other addons", s.restartGuests, stepData))
	}
	return append(steps,
		s.step("prune", "Parts no longer wanted", s.prune, stepData),
		s.step("address", "API address", s.tryAddress, stepAccess),
	)
}

func (s *session) verifySteps() []engine.Step {
	var steps []engine.Step
	var all []string
	for _, check := range verify.Checks(s.config) {
		all = append(all, check.ID)
		steps = append(steps, s.inspecting(string(check.Component), s.step(check.ID, check.Title, func(ctx context.Context, progress *engine.Progress) error {
			return check.Await(verify.Target{Host: s.host, Karmada: s.karmada, Observer: s.observer, Plan: s.plan()}, ctx, progress)
		})))
	}
	return append(steps, s.step("kubeconfig", "Kubeconfig", s.conclude, all...))
}

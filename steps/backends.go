package steps

import (
	"context"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine"
)

// rollOutBackend has kube-proxy route to the first pods of an APIService's backend while they start. Else the
// APIService's first check beats the route by a moment, and a dropped packet then costs it up to five seconds.
func (s *session) rollOutBackend(name config.Name) stepFunc {
	return func(ctx context.Context, progress *engine.Progress) error {
		p := s.plan()
		if _, exists := s.observer.Workload(string(name)); exists || len(p.APIServices(name)) == 0 {
			return s.observer.Rollout(ctx, p.Workload(name), progress)
		}
		early := p.Service(name)
		early.Spec.PublishNotReadyAddresses = true
		if _, err := s.host.Apply(ctx, early); err != nil {
			return err
		}
		if err := s.observer.Rollout(ctx, p.Workload(name), progress); err != nil {
			return err
		}
		_, err := s.host.Apply(ctx, p.Service(name))
		return err
	}
}

// registerAPIs comes after the backend is ready: an APIService that fails its first check is retried ever more slowly.
func (s *session) registerAPIs(backend config.Name) stepFunc {
	return func(ctx context.Context, progress *engine.Progress) error {
		p := s.plan()
		services := p.APIServices(backend)
		if len(services) == 0 {
			return nil
		}
		if _, err := s.karmada.Apply(ctx, p.BackendService(backend)); err != nil {
			return err
		}
		if err := s.karmada.ApplyAll(ctx, services...); err != nil {
			return err
		}
		var names []string
		for _, service := range services {
			names = append(names, service.GetName())
		}
		return s.observer.Available(ctx, s.karmada, string(backend), names, progress)
	}
}

func (s *session) rollOutAddon(name config.Name) stepFunc {
	return func(ctx context.Context, progress *engine.Progress) error {
		if err := s.rollOutBackend(name)(ctx, progress); err != nil {
			return err
		}
		return s.registerAPIs(name)(ctx, progress)
	}
}

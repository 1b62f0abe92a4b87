package steps

import (
	"context"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/plan"
	"github.com/karmada-install/karmada-install/internal/readiness"
	"github.com/karmada-install/karmada-install/internal/run"
)

// This file holds the steps that put objects inside Karmada.

func (s *session) applyAccess(ctx context.Context, _ *run.Progress) error {
	p := s.plan()
	// A new API server may be ready a moment before it has made kube-public.
	public := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespacePublic}}
	own := p.Namespace()
	// Members have no use for it, and unjoining one could then delete its namespace of that name.
	own.Labels["namespace.karmada.io/skip-auto-propagation"] = "true"
	if err := s.karmada.ApplyAll(ctx, own, public); err != nil {
		return err
	}
	access, err := p.Access()
	if err != nil {
		return err
	}
	return s.karmada.ApplyAll(ctx, access...)
}

func (s *session) applyAdmission(ctx context.Context, _ *run.Progress) error {
	return s.karmada.ApplyAll(ctx, s.plan().WebhookConfigurations()...)
}

func (s *session) applyCRDs(ctx context.Context, progress *run.Progress) error {
	restConfig := *s.karmada.REST
	restConfig.ContentType = runtime.ContentTypeProtobuf // the schemas are large
	client, err := apiextensions.NewForConfigAndClient(&restConfig, s.karmada.HTTP)
	if err != nil {
		return err
	}
	present := kube.Watch[*apiextensionsv1.CustomResourceDefinition](ctx, client.CustomResourceDefinitions(), kube.Selector{})
	if err := kube.Until(ctx, func() (bool, error) { return true, nil }, present); err != nil {
		return err
	}
	current := func(wanted *apiextensionsv1.CustomResourceDefinition) (*apiextensionsv1.CustomResourceDefinition, bool) {
		found, ok := present.Get("", wanted.Name)
		return found, ok && found.Annotations[plan.ChecksumAnnotation] == wanted.Annotations[plan.ChecksumAnnotation]
	}

	p := s.plan()
	var wanted []*apiextensionsv1.CustomResourceDefinition
	for _, released := range s.archive.Definitions {
		definition, err := p.CRD(released)
		if err != nil {
			return err
		}
		wanted = append(wanted, definition)
	}
	writes, writing := errgroup.WithContext(ctx)
	writes.SetLimit(4)
	for _, definition := range wanted {
		if found, ok := current(definition); !ok {
			writes.Go(func() (err error) {
				// A create costs the server far less than an apply, which it must parse as YAML.
				if found == nil {
					_, err = client.CustomResourceDefinitions().Create(writing, definition.DeepCopy(), metav1.CreateOptions{FieldManager: kube.FieldManager})
				}
				if found != nil || err != nil {
					_, err = s.karmada.Apply(writing, definition)
				}
				return err
			})
		}
	}
	if err := writes.Wait(); err != nil {
		return err
	}

	return kube.Until(ctx, func() (bool, error) {
		status := run.Status{Desired: len(wanted)}
		for _, definition := range wanted {
			verdict := readiness.Verdict{Reason: "CRD " + definition.Name + " has not appeared yet"}
			if found, ok := current(definition); ok {
				verdict = readiness.JudgeCRD(found)
			}
			switch {
			case verdict.Failed:
				return false, fault.New("%s", verdict.Reason).Hintf("Remove the other CRD that has those names.")
			case verdict.Done:
				status.Ready++
			default:
				status.Detail = verdict.Reason
			}
		}
		progress.Report(status)
		return status.Ready == status.Desired, nil
	}, present)
}

// registerAPIs comes after the backend is ready: an APIService that fails its first check is retried ever more slowly.
func (s *session) registerAPIs(backend config.Name) stepFunc {
	return func(ctx context.Context, progress *run.Progress) error {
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

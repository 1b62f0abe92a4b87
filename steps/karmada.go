package steps

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/engine"
)

func (s *session) applyAccess(ctx context.Context, _ *engine.Progress) error {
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

func (s *session) applyAdmission(ctx context.Context, _ *engine.Progress) error {
	return s.karmada.ApplyAll(ctx, s.plan().WebhookConfigurations()...)
}

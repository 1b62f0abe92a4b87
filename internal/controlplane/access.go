package controlplane

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// ApplyAccess creates the namespaces and the RBAC objects inside Karmada.
func (in *Installation) ApplyAccess(ctx context.Context, karmada *kube.Cluster, _ *engine.Progress) error {
	m := in.Manifests()
	// A new API server may be ready a moment before it has made kube-public.
	public := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespacePublic}}
	if err := karmada.ApplyAll(ctx, m.KarmadaNamespace(), public); err != nil {
		return err
	}
	access, err := m.Access()
	if err != nil {
		return err
	}
	return karmada.ApplyAll(ctx, access...)
}

// ApplyAdmission registers the webhook.
func (in *Installation) ApplyAdmission(ctx context.Context, karmada *kube.Cluster, _ *engine.Progress) error {
	return karmada.ApplyAll(ctx, in.Manifests().WebhookConfigurations()...)
}

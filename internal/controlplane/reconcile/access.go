package reconcile

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/users"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// ApplyAccess creates the namespaces and the RBAC objects inside Karmada.
func ApplyAccess(ctx context.Context, run *controlplane.Locked, karmada *kube.Cluster, _ *engine.Progress) error {
	m := run.Manifests()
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

// ApplyAdmission registers the webhook and the admission policy.
func ApplyAdmission(ctx context.Context, run *controlplane.Locked, karmada *kube.Cluster, _ *engine.Progress) error {
	m := run.Manifests()
	return karmada.ApplyAll(ctx, append(m.WebhookConfigurations(), m.IPFamiliesPolicy()...)...)
}

// UpdateUsers gives each user's role the namespaces that it covers now, and no others.
func UpdateUsers(ctx context.Context, run *controlplane.Locked, karmada *kube.Cluster, progress *engine.Progress) error {
	changes, err := users.PlanChanges(ctx, karmada, run.Config.Namespace())
	if err != nil {
		return err
	}
	if changes.IsEmpty() {
		return engine.Skip("up to date")
	}
	run.MarkChanged()
	if len(changes.Shared) > 0 {
		progress.Emit(fault.Info.Findingf("The roles view and edit no longer reach Karmada's own namespaces.").
			WithHint(fault.CommandHint("To see who has them", run.Commands().Installer("kubeconfig", "--list"))).Notice())
	}
	return changes.Apply(ctx, karmada)
}

func compareUsers(ctx context.Context, in *controlplane.Installation) (found []objectChange, err error) {
	karmada, err := in.KarmadaAsFound()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	changes, err := users.PlanChanges(ctx, karmada, in.Config.Namespace())
	name := func(object kube.Object) string {
		kind, _ := kube.KindOf(object) // these kinds are all built in, so this cannot fail
		return kind.Kind + " " + cache.MetaObjectToName(object).String()
	}
	for _, object := range changes.Shared {
		found = append(found, objectChange{object: name(object), cluster: event.InKarmada})
	}
	for _, binding := range changes.Missing {
		found = append(found, objectChange{object: name(binding), cluster: event.InKarmada, Difference: kube.Difference{Missing: true}})
	}
	for _, binding := range changes.Surplus {
		found = append(found, objectChange{object: name(binding), cluster: event.InKarmada, deleted: true})
	}
	return found, err
}

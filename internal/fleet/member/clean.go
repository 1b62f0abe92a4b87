package member

import (
	"context"
	"fmt"

	"github.com/karmada-io/karmada/pkg/util"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// ownObjects are what this member's join put on it. An agent makes itself a push account too.
func (u *Unjoin) ownObjects() []kube.Object {
	objects := pushAccount(u.Name).withToken()
	if u.record.Spec.SyncMode == Pull {
		objects = append(objects, &appsv1.Deployment{ObjectMeta: systemMeta(u.agentNamespace, agentName)}, agentSecret(u.agentNamespace, nil))
		objects = append(objects, agentAccount(u.agentNamespace).objects()...)
	}
	if u.hasEstimator || u.member != nil {
		objects = append(objects, estimatorAccount(u.Name).withToken()...)
	}
	return objects
}

func impersonatorObjects() []kube.Object {
	return append(impersonatorAccount.withToken(),
		&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: karmada.Impersonator}}, &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: karmada.Impersonator}})
}

// CleanMember removes the agent and the accounts, and the namespaces made for them if nothing else is there.
func (u *Unjoin) CleanMember(ctx context.Context, progress *engine.Progress) error {
	if u.member == nil {
		return u.skipWithoutMember()
	}
	if u.plane.Host == nil {
		if _, err := u.member.CoreV1().ServiceAccounts(accessNamespace).Get(ctx, estimatorAccount(u.Name).name, metav1.GetOptions{}); err == nil {
			progress.Emit.Warnf("Deployment and Service %s and Secret %s stay on the host: removing them needs the host's kubeconfig.",
				estimatorName(u.Name), manifests.EstimatorSecret(u.Name))
		}
	}
	if err := kube.Parallel(ctx, u.ownObjects(), u.member.Delete); err != nil {
		return err
	}
	if u.record.Spec.SyncMode == Pull {
		if namespace := u.unusedNamespace(ctx, u.agentNamespace); namespace != nil {
			if err := u.member.Delete(ctx, namespace); err != nil {
				return err
			}
		}
	}
	if err := u.removeImpersonator(ctx, progress); err != nil || u.unregistered() {
		return err
	}
	return u.plane.PatchMember(ctx, u.Name, kube.Annotated(releasedAnnotation, "true").Patch())
}

// unusedNamespace returns a namespace if it was made for Karmada, and has nothing left in it but the impersonator.
func (u *Unjoin) unusedNamespace(ctx context.Context, name string) *corev1.Namespace {
	namespace, err := u.member.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if err != nil || namespace.Labels[util.KarmadaSystemLabel] != util.KarmadaSystemLabelValue {
		return nil
	}
	contents, err := namespaceContents(ctx, u.member, name, func(object *unstructured.Unstructured) bool { return object.GetName() == karmada.Impersonator })
	if err != nil || len(contents) > 0 {
		return nil
	}
	return namespace
}

// removeImpersonator may be deleting the account that its own connection uses. So it makes the namespace own the
// account's role, and deletes all of it with one last request.
func (u *Unjoin) removeImpersonator(ctx context.Context, progress *engine.Progress) error {
	namespace := u.unusedNamespace(ctx, accessNamespace)
	if namespace == nil {
		progress.Emit.Infof("Namespace %s and its account %s stay on the member: something else there may use them.", accessNamespace, karmada.Impersonator)
		return nil
	}
	owned := kube.Metadata{OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: namespace.Name, UID: namespace.UID}}}.Patch()
	for _, resource := range []string{"clusterroles", "clusterrolebindings"} {
		_, err := u.member.Dynamic.Resource(rbacv1.SchemeGroupVersion.WithResource(resource)).Patch(ctx,
			karmada.Impersonator, types.MergePatchType, owned, metav1.PatchOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("cannot remove the role of %s: %w", karmada.Impersonator, err)
		}
	}
	return u.member.Delete(ctx, namespace)
}

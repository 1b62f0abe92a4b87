package member

import (
	"context"
	"fmt"

	"github.com/karmada-io/karmada/pkg/util"
	"github.com/karmada-io/karmada/pkg/util/names"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

const (
	// accessNamespace holds the accounts on a member, and their tokens in the control plane.
	accessNamespace = names.NamespaceKarmadaCluster
)

func systemMeta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{util.KarmadaSystemLabel: util.KarmadaSystemLabelValue}}
}

// account is a ServiceAccount on a member, with a ClusterRole of its own if role is set.
type account struct {
	namespace, name string
	role            string
	rules           []rbacv1.PolicyRule
}

func pushAccount(member string) account {
	name := names.GenerateServiceAccountName(member)
	return account{accessNamespace, name, names.GenerateRoleName(name), util.ClusterPolicyRules}
}

// impersonatorAccount serves the cluster proxy. Karmada gives it its role later, through Works.
var impersonatorAccount = account{namespace: accessNamespace, name: karmada.Impersonator}

func (a account) objects() []kube.Object {
	objects := []kube.Object{&corev1.ServiceAccount{ObjectMeta: systemMeta(a.namespace, a.name)}}
	if a.role != "" {
		objects = append(objects, &rbacv1.ClusterRole{ObjectMeta: systemMeta("", a.role), Rules: a.rules}, a.binding())
	}
	return objects
}

func (a account) binding() *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		ObjectMeta: systemMeta("", a.role),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: a.role},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: a.namespace, Name: a.name}},
	}
}

func (a account) tokenSecret() *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: systemMeta(a.namespace, a.name), Type: corev1.SecretTypeServiceAccountToken}
	secret.Annotations = map[string]string{corev1.ServiceAccountNameKey: a.name}
	return secret
}

func (a account) withToken() []kube.Object { return append(a.objects(), a.tokenSecret()) }

// credential is an account's token, and the CA of the cluster that issued it.
type credential struct{ token, ca []byte }

// issue creates the account and waits for its token.
func (a account) issue(ctx context.Context, cluster *kube.Cluster, progress *engine.Progress) (credential, error) {
	if err := ensureNamespace(ctx, cluster, a.namespace, progress); err != nil {
		return credential{}, err
	}
	// The account comes first: the token controller deletes a Secret that has none.
	if err := cluster.ApplyAll(ctx, a.objects()...); err != nil {
		return credential{}, err
	}
	if _, err := cluster.Apply(ctx, a.tokenSecret()); err != nil {
		return credential{}, err
	}
	progress.Report(engine.Status{
		Detail: fmt.Sprintf("waiting for the member to issue a token for %s/%s", a.namespace, a.name),
		Hint:   "Check that the member's kube-controller-manager is running.",
	})
	var issued credential
	secrets := kube.Watch[*corev1.Secret](ctx, cluster.CoreV1().Secrets(a.namespace), kube.Named(a.name))
	err := kube.Until(ctx, func() (bool, error) {
		if secret, found := secrets.Get(a.namespace, a.name); found {
			issued = credential{secret.Data[corev1.ServiceAccountTokenKey], secret.Data[corev1.ServiceAccountRootCAKey]}
		}
		return len(issued.token) > 0, nil
	}, secrets)
	return issued, err
}

// ensureNamespace leaves an existing namespace as it is, and waits for one that an unjoin has just deleted to go.
func ensureNamespace(ctx context.Context, cluster *kube.Cluster, name string, progress *engine.Progress) error {
	namespaces := cluster.CoreV1().Namespaces()
	if existing, err := namespaces.Get(ctx, name, metav1.GetOptions{}); err == nil {
		if existing.DeletionTimestamp == nil {
			return nil
		}
		if progress != nil {
			progress.Report(engine.Status{Detail: "waiting for the old namespace " + name + " to be deleted"})
		}
		if err := kube.AwaitGone(ctx, cluster.Dynamic.Resource(namespaceResource), existing); err != nil {
			return err
		}
	}
	_, err := namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: systemMeta("", name)}, metav1.CreateOptions{FieldManager: kube.FieldManager})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("cannot create namespace %s: %w", name, err)
	}
	return nil
}

var namespaceResource = corev1.SchemeGroupVersion.WithResource("namespaces")

// describeObjects names objects for a plan.
func describeObjects(all []kube.Object) []string {
	var lines []string
	for _, object := range all {
		line := object.GetName()
		if kind, err := kube.KindOf(object); err == nil {
			line = objects.Ref{GroupKind: kind.GroupKind(), Namespace: object.GetNamespace(), Name: object.GetName()}.String()
		}
		lines = append(lines, line)
	}
	return lines
}

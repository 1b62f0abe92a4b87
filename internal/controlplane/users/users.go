// Package users gives other people credentials for the Karmada API. Each is a token of a ServiceAccount,
// because a token expires and ends with its account, and a client certificate cannot be revoked.
package users

import (
	"context"
	"errors"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// ShortestTTL is Kubernetes' limit for a token.
const ShortestTTL = 10 * time.Minute

const accountPrefix, bindingPrefix = "user-", "karmada-install:user:"

// User is one person or program in one install.
type User struct{ Namespace, Name string }

// Validate refuses a name that no ServiceAccount can have.
func (u User) Validate() error {
	if len(validation.IsDNS1123Subdomain(u.Name)) > 0 || len(u.Name) > 200 {
		return fault.Usagef("--user: %q must be up to 200 lower-case letters, digits, and inner dashes or dots", u.Name)
	}
	return nil
}

func (u User) account() *corev1.ServiceAccount {
	return &corev1.ServiceAccount{ObjectMeta: manifests.Meta(u.Namespace, accountPrefix+u.Name)}
}

func (u User) binding(clusterRole string) *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		ObjectMeta: manifests.Meta("", bindingPrefix+u.Name),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: clusterRole},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: u.Namespace, Name: u.account().Name}},
	}
}

// Find reports whether the user has an account, and its ClusterRole if it has one. It refuses an account that someone else made.
func (u User) Find(ctx context.Context, karmada *kube.Cluster) (exists bool, clusterRole string, err error) {
	account, err := karmada.CoreV1().ServiceAccounts(u.Namespace).Get(ctx, u.account().Name, metav1.GetOptions{})
	if exists = err == nil; exists && !manifests.IsManaged(account) {
		return true, "", fault.Refusef("ServiceAccount %s/%s in Karmada was not made by karmada-install", u.Namespace, account.Name).Hintf("Choose another --user.")
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return false, "", err
	}
	binding, err := karmada.RbacV1().ClusterRoleBindings().Get(ctx, u.binding("").Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return exists, "", nil
	}
	return exists || err == nil, binding.RoleRef.Name, err
}

// Issue returns a new token. If the role changes, it first revokes the earlier ones, which would otherwise get the new role.
func (u User) Issue(ctx context.Context, karmada *kube.Cluster, role string, ttl time.Duration) (authenticationv1.TokenRequestStatus, error) {
	exists, clusterRole, err := u.Find(ctx, karmada)
	if err == nil && exists && clusterRole != Roles[role] {
		err = u.Revoke(ctx, karmada)
	}
	if err == nil {
		err = applyRoles(ctx, karmada)
	}
	if err == nil {
		err = karmada.ApplyAll(ctx, u.account(), u.binding(Roles[role]))
	}
	if err != nil {
		return authenticationv1.TokenRequestStatus{}, err
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(ttl.Seconds()))}}
	issued, err := karmada.CoreV1().ServiceAccounts(u.Namespace).CreateToken(ctx, u.account().Name, request, metav1.CreateOptions{})
	return issued.Status, err
}

// Revoke ends every token of the user.
func (u User) Revoke(ctx context.Context, karmada *kube.Cluster) error {
	return errors.Join(karmada.Delete(ctx, u.binding("")), karmada.Delete(ctx, u.account()))
}

// Kubeconfig has one context of the given name, so that it can be merged with those of other installs.
func (u User) Kubeconfig(m manifests.Builder, name, token string) ([]byte, error) {
	user := u.Name + "@" + name
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: m.Endpoint(), CertificateAuthorityData: m.Keys.Bundle(pki.CA)}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{user: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: user}},
		CurrentContext: name,
	})
}

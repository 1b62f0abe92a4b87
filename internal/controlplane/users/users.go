// Package users gives other people credentials for the Karmada API. Each is a token of a ServiceAccount,
// because a token expires and ends with its account, and a client certificate cannot be revoked.
//
// A user's ClusterRoleBinding is the record of their role and namespaces. Their RoleBindings are derived from it.
package users

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// ShortestTTL is Kubernetes' limit for a token.
const ShortestTTL = 10 * time.Minute

const (
	accountPrefix, bindingPrefix = "user-", rolePrefix + "user:"
	namespacesAnnotation         = "karmada-install.io/namespaces"
	ownBindings                  = karmadaapi.HiddenLabel + "=" + karmadaapi.HiddenUserBinding
)

// User is one person or program in one install.
type User struct {
	InstallNamespace, Name, Role string
	// Namespaces is empty for a role that covers all the users' namespaces.
	Namespaces []string
}

// Validate refuses a name that no ServiceAccount can have, and a namespace that no role may cover.
func (u User) Validate() error {
	if len(validation.IsDNS1123Subdomain(u.Name)) > 0 || len(u.Name) > 200 {
		return fault.Usagef("--user: %q must be up to 200 lower-case letters, digits, and inner dashes or dots", u.Name)
	}
	for _, namespace := range u.Namespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return fault.Usagef("--namespaces: %q is not a valid namespace name", namespace)
		}
	}
	return nil
}

// Flags are those of the kubeconfig command that gives the user this role.
func (u User) Flags() []string {
	flags := []string{"--user", u.Name, "--role", cmp.Or(u.Role, "ROLE")}
	if len(u.Namespaces) > 0 {
		flags = append(flags, "--namespaces", strings.Join(u.Namespaces, ","))
	}
	return flags
}

// Scope says where the role applies.
func (u User) Scope() string {
	switch {
	case u.isClusterAdmin():
		return "all of Karmada"
	case len(u.Namespaces) == 0:
		return "all namespaces but Karmada's own"
	}
	return strings.Join(u.Namespaces, ", ")
}

// CoversNewNamespaces reports whether a later run has to extend the role to the namespaces that are created meanwhile.
func (u User) CoversNewNamespaces() bool { return len(u.Namespaces) == 0 && !u.isClusterAdmin() }

func (u User) isClusterAdmin() bool { return u.Role == admin && len(u.Namespaces) == 0 }

// covered selects the namespaces in which the user needs a RoleBinding.
func (u User) covered(open []string) []string {
	if u.CoversNewNamespaces() {
		return open
	}
	return slices.DeleteFunc(slices.Clone(open), func(namespace string) bool { return !slices.Contains(u.Namespaces, namespace) })
}

// keepsTokensOf reports whether the tokens from an earlier role stay valid: if the role is the same, and at most has more namespaces.
func (u User) keepsTokensOf(earlier User) bool {
	sameKind := u.Role == earlier.Role && (len(u.Namespaces) == 0) == (len(earlier.Namespaces) == 0)
	return sameKind && sets.New(u.Namespaces...).HasAll(earlier.Namespaces...)
}

func (u User) account() *corev1.ServiceAccount {
	return &corev1.ServiceAccount{ObjectMeta: manifests.Meta(u.InstallNamespace, accountPrefix+u.Name)}
}

func (u User) roleBinding(namespace string) *rbacv1.RoleBinding {
	binding := &rbacv1.RoleBinding{
		ObjectMeta: manifests.Meta(namespace, bindingPrefix+u.Name),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: u.Role},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: u.InstallNamespace, Name: u.account().Name}},
	}
	// Otherwise a policy for all RoleBindings would send it to the members.
	binding.Labels[karmadaapi.HiddenLabel] = karmadaapi.HiddenUserBinding
	return binding
}

func (u User) clusterBinding() *rbacv1.ClusterRoleBinding {
	binding := u.roleBinding(metav1.NamespaceNone)
	binding.RoleRef.Name = rolePrefix + u.Role
	if u.isClusterAdmin() {
		binding.RoleRef.Name = clusterAdmin
	}
	if len(u.Namespaces) > 0 {
		binding.Annotations = map[string]string{namespacesAnnotation: strings.Join(u.Namespaces, " ")}
	}
	return &rbacv1.ClusterRoleBinding{ObjectMeta: binding.ObjectMeta, RoleRef: binding.RoleRef, Subjects: binding.Subjects}
}

// userOf is the reverse of clusterBinding.
func userOf(binding *rbacv1.ClusterRoleBinding, installNamespace string) User {
	u := User{
		InstallNamespace: installNamespace, Name: strings.TrimPrefix(binding.Name, bindingPrefix),
		Role: strings.TrimPrefix(binding.RoleRef.Name, rolePrefix), Namespaces: strings.Fields(binding.Annotations[namespacesAnnotation]),
	}
	if u.Role == clusterAdmin {
		u.Role = admin
	}
	return u
}

// List returns the users that have a role, by name.
func List(ctx context.Context, karmada *kube.Cluster, installNamespace string) (all []User, err error) {
	bindings, err := karmada.RbacV1().ClusterRoleBindings().List(ctx, metav1.ListOptions{LabelSelector: manifests.ManagedSelector})
	if err != nil {
		return nil, fmt.Errorf("cannot list the users: %w", err)
	}
	for _, binding := range bindings.Items {
		if strings.HasPrefix(binding.Name, bindingPrefix) {
			all = append(all, userOf(&binding, installNamespace))
		}
	}
	return all, nil
}

// Find returns the user of that name as Karmada has them, or nil. It refuses an account that someone else made.
func (u User) Find(ctx context.Context, karmada *kube.Cluster) (*User, error) {
	var found *User
	account, err := karmada.CoreV1().ServiceAccounts(u.InstallNamespace).Get(ctx, u.account().Name, metav1.GetOptions{})
	switch {
	case err == nil && !manifests.IsManaged(account):
		return nil, fault.Refusef("ServiceAccount %s/%s in Karmada was not made by karmada-install", account.Namespace, account.Name).
			Hintf("Choose another --user.")
	case err == nil:
		found = &User{InstallNamespace: u.InstallNamespace, Name: u.Name}
	case !apierrors.IsNotFound(err):
		return nil, err
	}
	binding, err := karmada.RbacV1().ClusterRoleBindings().Get(ctx, bindingPrefix+u.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return found, nil
	}
	return new(userOf(binding, u.InstallNamespace)), err
}

// Check refuses a namespace that the role cannot cover. It reports whether Issue would revoke the user's earlier tokens.
func (u User) Check(ctx context.Context, karmada *kube.Cluster) (revokes bool, err error) {
	if len(u.Namespaces) > 0 {
		open, err := openNamespaces(ctx, karmada, u.InstallNamespace)
		if err != nil {
			return false, err
		}
		if closed := sets.List(sets.New(u.Namespaces...).Delete(open...)); len(closed) > 0 {
			return false, fault.Refusef("--namespaces: %s is one of Karmada's own, or does not exist", closed[0]).
				Hintf("A role can cover these: %s. Create any other in Karmada first.", fault.FirstFew(open))
		}
	}
	earlier, err := u.Find(ctx, karmada)
	return earlier != nil && !u.keepsTokensOf(*earlier), err
}

// Issue returns a new token. If the role changes, it first revokes the earlier ones, which would otherwise get the new role.
func (u User) Issue(ctx context.Context, karmada *kube.Cluster, ttl time.Duration) (authenticationv1.TokenRequestStatus, error) {
	revokes, err := u.Check(ctx, karmada)
	if err == nil && revokes {
		err = u.Revoke(ctx, karmada)
	}
	if err == nil {
		err = Changes{Shared: shared()}.Apply(ctx, karmada)
	}
	if err == nil {
		err = karmada.ApplyAll(ctx, u.account(), u.clusterBinding())
	}
	if err == nil {
		err = u.updateBindings(ctx, karmada)
	}
	if err != nil {
		return authenticationv1.TokenRequestStatus{}, err
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(ttl.Seconds()))}}
	issued, err := karmada.CoreV1().ServiceAccounts(u.InstallNamespace).CreateToken(ctx, u.account().Name, request, metav1.CreateOptions{})
	return issued.Status, err
}

// updateBindings updates those of all users, since they share the roles that Issue has just applied.
func (u User) updateBindings(ctx context.Context, karmada *kube.Cluster) error {
	changes, err := PlanChanges(ctx, karmada, u.InstallNamespace)
	if err != nil {
		return err
	}
	return changes.Apply(ctx, karmada)
}

// Revoke ends every token of the user. The API server remembers a token for some seconds, so the bindings are deleted too.
func (u User) Revoke(ctx context.Context, karmada *kube.Cluster) error {
	if err := errors.Join(karmada.Delete(ctx, u.clusterBinding()), karmada.Delete(ctx, u.account())); err != nil {
		return err
	}
	own := metav1.ListOptions{LabelSelector: ownBindings, FieldSelector: kube.Named(bindingPrefix + u.Name).Fields}
	bindings, err := karmada.RbacV1().RoleBindings(metav1.NamespaceAll).List(ctx, own)
	if err != nil {
		return err
	}
	return kube.Parallel(ctx, bindings.Items, func(ctx context.Context, binding rbacv1.RoleBinding) error { return karmada.Delete(ctx, &binding) })
}

// Kubeconfig has one context of the given name, so that it can be merged with those of other installs.
func (u User) Kubeconfig(m manifests.Builder, name, token string) ([]byte, error) {
	user := u.Name + "@" + name
	context := &clientcmdapi.Context{Cluster: name, AuthInfo: user}
	if len(u.Namespaces) > 0 {
		context.Namespace = u.Namespaces[0]
	}
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: m.Endpoint(), TLSServerName: m.TLSName(m.Endpoint()), CertificateAuthorityData: m.Keys.Bundle(pki.CA)}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{user: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: context},
		CurrentContext: name,
	})
}

package users

import (
	"context"
	"fmt"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	"github.com/karmada-io/karmada/pkg/generated/clientset/versioned"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Roles are named after the roles of Kubernetes that a user gets in each namespace.
var Roles = []string{"view", "edit", admin}

const (
	admin        = "admin"
	clusterAdmin = "cluster-admin"
	rolePrefix   = "karmada-install:"
	fleetLabel   = "karmada-install.io/aggregate-to-users"
)

// clusterRoles give what belongs to no namespace. They are the same for every role, and a user's binding to one records the role.
// They are aggregated roles, so that the aggregation controller replaces any wider rules that an existing install has.
func clusterRoles() []kube.Object {
	read := []string{"get", "list", "watch"}
	fleet := &rbacv1.ClusterRole{ObjectMeta: manifests.Meta("", rolePrefix+"read-fleet"), Rules: []rbacv1.PolicyRule{
		{Verbs: read, APIGroups: []string{""}, Resources: []string{"namespaces"}},
		{Verbs: read, APIGroups: []string{"cluster.karmada.io"}, Resources: []string{"clusters"}},
		{Verbs: read, APIGroups: []string{"work.karmada.io"}, Resources: []string{"clusterresourcebindings"}},
		{Verbs: read, APIGroups: []string{"policy.karmada.io"}, Resources: []string{"clusterpropagationpolicies", "clustertaintpolicies"}},
	}}
	fleet.Labels[fleetLabel] = "true"
	roles := []kube.Object{fleet}
	for _, role := range Roles {
		roles = append(roles, &rbacv1.ClusterRole{
			ObjectMeta: manifests.Meta("", rolePrefix+role), Rules: fleet.Rules,
			AggregationRule: &rbacv1.AggregationRule{ClusterRoleSelectors: []metav1.LabelSelector{{MatchLabels: map[string]string{fleetLabel: "true"}}}},
		})
	}
	return roles
}

// Changes bring the roles and their RoleBindings in line with the users and the namespaces that exist.
type Changes struct{ Shared, Missing, Surplus []kube.Object }

// IsEmpty reports whether all is as it should be.
func (c Changes) IsEmpty() bool { return len(c.Shared)+len(c.Missing)+len(c.Surplus) == 0 }

// PlanChanges only reads.
func PlanChanges(ctx context.Context, karmada *kube.Cluster, installNamespace string) (changes Changes, err error) {
	// These are read before the users, so that those of a user who is being added are never taken for surplus.
	existing, err := karmada.RbacV1().RoleBindings(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: ownBindings})
	if err != nil {
		return changes, fmt.Errorf("cannot list the users' RoleBindings: %w", err)
	}
	all, err := List(ctx, karmada, installNamespace)
	if err != nil {
		return changes, err
	}
	var open []string
	if slices.ContainsFunc(all, func(u User) bool { return !u.isClusterAdmin() }) {
		if open, err = openNamespaces(ctx, karmada, installNamespace); err != nil {
			return changes, err
		}
		if changes.Shared, err = outdatedShared(ctx, karmada); err != nil {
			return changes, err
		}
	}
	type identity struct{ namespace, name, role string }
	identify := func(b *rbacv1.RoleBinding) identity { return identity{b.Namespace, b.Name, b.RoleRef.Name} }
	found, wanted := sets.New[identity](), sets.New[identity]()
	for _, binding := range existing.Items {
		found.Insert(identify(&binding))
	}
	for _, u := range all {
		for _, namespace := range u.covered(open) {
			binding := u.roleBinding(namespace)
			wanted.Insert(identify(binding))
			if !found.Has(identify(binding)) {
				changes.Missing = append(changes.Missing, binding)
			}
		}
	}
	for _, binding := range existing.Items {
		if !wanted.Has(identify(&binding)) {
			changes.Surplus = append(changes.Surplus, &binding)
		}
	}
	return changes, nil
}

// shared is what all users' roles are made of.
func shared() []kube.Object { return append(clusterRoles(), overridesPolicy()...) }

func outdatedShared(ctx context.Context, karmada *kube.Cluster) (outdated []kube.Object, err error) {
	for _, object := range shared() {
		difference, err := karmada.Compare(ctx, object)
		if err != nil {
			return nil, err
		}
		if difference.Missing && apierrors.IsNotFound(karmada.DryRun(ctx, object)) {
			continue // Kubernetes is older than its kind
		}
		if difference.Exists() {
			outdated = append(outdated, object)
		}
	}
	return outdated, nil
}

// Apply deletes first, because the role of a binding cannot change.
func (c Changes) Apply(ctx context.Context, karmada *kube.Cluster) error {
	if err := kube.Parallel(ctx, c.Surplus, karmada.Delete); err != nil {
		return err
	}
	return kube.Parallel(ctx, slices.Concat(c.Missing, c.Shared), func(ctx context.Context, object kube.Object) error {
		_, err := karmada.Apply(ctx, object)
		// Its namespace has just been deleted, or Kubernetes is older than its kind.
		if apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			return nil
		}
		return err
	})
}

// openNamespaces lists the users' namespaces: all but those in which Kubernetes or Karmada keep credentials and Works.
func openNamespaces(ctx context.Context, karmada *kube.Cluster, installNamespace string) (open []string, err error) {
	client, err := versioned.NewForConfigAndClient(karmada.REST, karmada.HTTP)
	if err != nil {
		return nil, err
	}
	members, err := client.ClusterV1alpha1().Clusters().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("cannot list Karmada's members: %w", err)
	}
	own := sets.New(installNamespace)
	for _, member := range members.Items {
		// karmadactl join can put a member's tokens into any namespace.
		for _, token := range []*clusterv1alpha1.LocalSecretReference{member.Spec.SecretRef, member.Spec.ImpersonatorSecretRef} {
			if token != nil {
				own.Insert(token.Namespace)
			}
		}
	}
	namespaces, err := karmada.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("cannot list Karmada's namespaces: %w", err)
	}
	for _, namespace := range namespaces.Items {
		if !own.Has(namespace.Name) && !karmadaapi.IsReserved(namespace.Name) && namespace.DeletionTimestamp == nil {
			open = append(open, namespace.Name)
		}
	}
	return open, nil
}

package users

import (
	"context"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Roles maps each role to its ClusterRole.
var Roles = map[string]string{"view": "karmada-install:view", "edit": "karmada-install:edit", "admin": "cluster-admin"}

const fleetLabel = "karmada-install.io/aggregate-to-users"

// applyRoles adds the members and the cluster-wide policies to Kubernetes' view and edit roles.
// A viewer does not get Karmada's own addition to view, which reads Works, and with them every Secret that is propagated.
func applyRoles(ctx context.Context, karmada *kube.Cluster) error {
	read := []string{"get", "list", "watch"}
	fleet := &rbacv1.ClusterRole{ObjectMeta: manifests.Meta("", "karmada-install:read-fleet"), Rules: []rbacv1.PolicyRule{
		{Verbs: read, APIGroups: []string{"cluster.karmada.io"}, Resources: []string{"clusters"}},
		{Verbs: read, APIGroups: []string{"work.karmada.io"}, Resources: []string{"resourcebindings", "clusterresourcebindings"}},
		{Verbs: read, APIGroups: []string{"policy.karmada.io", "autoscaling.karmada.io", "networking.karmada.io", "multicluster.x-k8s.io"}, Resources: []string{rbacv1.ResourceAll}},
	}}
	fleet.Labels[fleetLabel] = "true"
	if _, err := karmada.Apply(ctx, fleet); err != nil {
		return err
	}
	for role, selector := range map[string]metav1.LabelSelector{
		"view": {
			MatchLabels:      map[string]string{"rbac.authorization.k8s.io/aggregate-to-view": "true"},
			MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "karmada.io/bootstrapping", Operator: metav1.LabelSelectorOpDoesNotExist}},
		},
		"edit": {MatchLabels: map[string]string{"rbac.authorization.k8s.io/aggregate-to-edit": "true"}},
	} {
		// Created, since an apply would empty the rules that kube-controller-manager has gathered.
		_, err := karmada.RbacV1().ClusterRoles().Create(ctx, &rbacv1.ClusterRole{
			ObjectMeta:      manifests.Meta("", Roles[role]),
			AggregationRule: &rbacv1.AggregationRule{ClusterRoleSelectors: []metav1.LabelSelector{selector, {MatchLabels: map[string]string{fleetLabel: "true"}}}},
		}, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("cannot create ClusterRole %s: %w", Roles[role], err)
		}
	}
	return nil
}

package member

import (
	"slices"

	"github.com/karmada-io/karmada/pkg/util/names"
	certificatesv1 "k8s.io/api/certificates/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/karmada-install/karmada-install/internal/kube"
)

func agentRole(member string) string { return "system:karmada:" + member + ":agent" }

// agentRBAC let an agent see its own Works and tokens, and no other member's.
func agentRBAC(member, user string) []kube.Object {
	rule := func(group, resource string, named []string, verbs ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, ResourceNames: named, Verbs: verbs}
	}
	const clusters, works, config = "cluster.karmada.io", "work.karmada.io", "config.karmada.io"
	name, own := agentRole(member), []string{member}
	subjects := []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: user}}
	namespaced := func(namespace, name string, rules ...rbacv1.PolicyRule) []kube.Object {
		return []kube.Object{
			&rbacv1.Role{ObjectMeta: systemMeta(namespace, name), Rules: rules},
			&rbacv1.RoleBinding{ObjectMeta: systemMeta(namespace,
				name), Subjects: subjects, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name}},
		}
	}
	return slices.Concat(
		[]kube.Object{
			&rbacv1.ClusterRole{ObjectMeta: systemMeta("", name), Rules: []rbacv1.PolicyRule{
				rule(clusters, "clusters", nil, "create", "list", "watch"),
				rule(clusters, "clusters", own, "get"),
				rule(clusters, "clusters/status", own, "update"),
				rule(config, "resourceinterpretercustomizations", nil, "get", "list", "watch"),
				rule(config, "resourceinterpreterwebhookconfigurations", nil, "get", "list", "watch"),
				rule(certificatesv1.GroupName, "certificatesigningrequests", nil, "create", "get"),
				rule("", "namespaces", nil, "get"),
				rule("", "services", nil, "list", "watch"),
				rule("", "events", nil, "create", "patch", "update"),
			}},
			&rbacv1.ClusterRoleBinding{ObjectMeta: systemMeta("",
				name), Subjects: subjects, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name}},
		},
		namespaced(accessNamespace, name+"-secret",
			rule("", "secrets", nil, "create"),
			rule("", "secrets", []string{member, names.GenerateImpersonationSecretName(member)}, "get", "patch"),
			rule("coordination.k8s.io", "leases", nil, "create"),
			rule("coordination.k8s.io", "leases", []string{member, agentLease(member)}, "get", "update")),
		namespaced(names.GenerateExecutionSpaceName(member), name+"-work",
			rule(works, "works", nil, "create", "delete", "get", "list", "update", "watch"),
			rule(works, "works/status", nil, "patch", "update")),
	)
}

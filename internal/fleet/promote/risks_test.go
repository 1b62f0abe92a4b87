package promote

import (
	"strings"
	"testing"

	"github.com/karmada-install/karmada-install/internal/fleet/objects/objectstest"
)

func TestWhatATemplateDoesInTheControlPlane(t *testing.T) {
	const rbac = "apiVersion: rbac.authorization.k8s.io/v1, "
	for _, c := range []struct {
		object, want string
	}{
		{rbac + `kind: RoleBinding, metadata: {namespace: shop}, subjects: [{kind: ServiceAccount, name: api, namespace: shop}]`, ""},
		{rbac + `kind: ClusterRoleBinding, subjects: [{kind: ServiceAccount, name: api, namespace: shop}]`, "permissions"},
		{rbac + `kind: ClusterRoleBinding, subjects: [{kind: ServiceAccount, name: api, namespace: kube-system}]`, "permissions"},
		{rbac + `kind: RoleBinding, subjects: [{kind: User, name: dev}]`, `User "dev"`},
		{rbac + `kind: ClusterRole, metadata: {labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}}`, "built-in roles"},
		{`apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {annotations: {storageclass.kubernetes.io/is-default-class: "true"}}`, "default class"},
	} {
		live := objectstest.FromYAML(t, "{"+c.object+"}")
		if got := effectInControlPlane(live); (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.object, got, c.want)
		}
	}
}

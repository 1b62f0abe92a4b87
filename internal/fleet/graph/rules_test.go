package graph

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karmada-install/karmada-install/internal/fleet/objects/objectstest"
)

func TestWhatAnObjectsMetadataShows(t *testing.T) {
	for _, c := range []struct {
		judge        func(*unstructured.Unstructured) string
		object, want string
	}{
		{WhyNotPromotable, `apiVersion: policy/v1, kind: PodDisruptionBudget`, ""},
		{WhyNotPromotable, `apiVersion: cluster.x-k8s.io/v1, kind: Cluster`, ""},
		{WhyNotPromotable, `apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy`, "never propagates"},
		{WhyNotPromotable, `apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {annotations: {cert-manager.io/inject-ca-from: a/b}}`, ""},
		{WhyNotPromotable, `apiVersion: v1, kind: Endpoints, metadata: {labels: {endpoints.kubernetes.io/managed-by: endpoint-controller}}`, "its Service"},
		{whyLeftOut, `apiVersion: v1, kind: ServiceAccount, metadata: {name: default}`, "every cluster"},
		{whyLeftOut, `apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, imagePullSecrets: [{name: registry}]`, ""},
		{whyLeftOut, `apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token`, "only this member accepts"},
		{whyLeftOut, `apiVersion: v1, kind: ConfigMap, metadata: {name: sh.helm.release.v1.shop.v1, labels: {owner: helm}}`, "Helm"},
		{whyLeftOut, `apiVersion: v1, kind: ConfigMap, metadata: {name: charts, labels: {owner: helm}}`, ""},
		{whyLeftOut, `apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, secrets: [{name: signing-key}]`, ""},
		{whyLeftOut, `apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, secrets: [{name: default-token-abcde}]`, "every cluster"},
		{whyLeftOut, `apiVersion: v1, kind: Endpoints, metadata: {name: database}`, ""},
		{whyLeftOut, `apiVersion: storage.k8s.io/v1, kind: CSIStorageCapacity`, "this member only"},
		{WhyNotPromotable, `apiVersion: resource.k8s.io/v1, kind: ResourceSlice`, "one cluster only"},
		{whyLeftOut, `apiVersion: batch/v1, kind: Job, status: {conditions: [{type: Failed, status: "True"}]}`, "finished"},
		{whyLeftOut, `apiVersion: batch/v1, kind: Job, status: {conditions: [{type: Suspended, status: "True"}]}`, ""},
		{whyLeftOut, `apiVersion: v1, kind: Pod, metadata: {ownerReferences: [{kind: ReplicaSet, name: web, controller: true}]}`, "kept up to date"},
		{whyLeftOut, `apiVersion: v1, kind: Event`, "never propagated"},
		{whyLeftOut, `apiVersion: batch/v1, kind: Job, status: {completionTime: "2026-01-01T00:00:00Z"}`, "finished"},
		{whyLeftOut, `apiVersion: cilium.io/v2, kind: CiliumEndpoint, metadata: {ownerReferences: [{kind: Pod, name: web}]}`, "owned by another object"},
		{DeployerOf, `kind: Secret, metadata: {labels: {app.kubernetes.io/instance: shop}}`, ""},
		{DeployerOf, `kind: Secret, metadata: {labels: {app.kubernetes.io/instance: shop}, managedFields: [{manager: argocd-controller}]}`, "Argo CD application shop"},
		{DeployerOf, `kind: Secret, metadata: {annotations: {argocd.argoproj.io/tracking-id: "shop:/Secret:a/b"}}`, "Argo CD application shop"},
		{DeployerOf, `kind: Secret, metadata: {labels: {helm.toolkit.fluxcd.io/name: shop}, annotations: {meta.helm.sh/release-name: shop}}`, "Flux HelmRelease shop"},
	} {
		live := objectstest.FromYAML(t, "{"+c.object+"}")
		keepOnlyManagers(live)
		if got := c.judge(live); (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.object, got, c.want)
		}
	}
}

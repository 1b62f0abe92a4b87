package objects

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/karmada-io/karmada/pkg/resourceinterpreter/default/native/prune"

	"github.com/karmada-install/karmada-install/internal/fleet/objects/objectstest"
)

func TestPortableAgreesWithKarmada(t *testing.T) {
	const server = `name: x, namespace: shop, uid: u, resourceVersion: "7", generation: 2, creationTimestamp: "2026-01-01T00:00:00Z", finalizers: [f], ownerReferences: [{name: o}], labels: {a: b}`
	for _, text := range []string{
		`{apiVersion: apps/v1, kind: Deployment, metadata: {%s, annotations: {keep: me, deployment.kubernetes.io/revision: "3"}}, spec: {replicas: 2}, status: {replicas: 2}}`,
		`{apiVersion: v1, kind: Service, metadata: {%s}, spec: {clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1], ports: [{port: 80, nodePort: 30000}]}}`,
		`{apiVersion: v1, kind: Service, metadata: {%s}, spec: {clusterIP: None, clusterIPs: [None]}}`,
		`{apiVersion: v1, kind: ServiceAccount, metadata: {%s}, secrets: [{name: x-token-abc}, {name: mine}]}`,
		`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {%s, annotations: {keep: me, volume.kubernetes.io/selected-node: one}}, spec: {volumeName: v}}`,
		`{apiVersion: batch/v1, kind: Job, metadata: {%s}, spec: {selector: {matchLabels: {batch.kubernetes.io/controller-uid: u}}, template: {metadata: {labels: {app: a, job-name: x, controller-uid: u}}}}}`,
		`{apiVersion: batch/v1, kind: Job, metadata: {%s}, spec: {manualSelector: true, selector: {matchLabels: {controller-uid: u}}}}`,
	} {
		live := objectstest.FromYAML(t, fmt.Sprintf(text, server))
		want, untouched := live.DeepCopy(), live.DeepCopy()
		if err := prune.RemoveIrrelevantFields(want); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, Portable(live)) + cmp.Diff(untouched, live); diff != "" {
			t.Errorf("%s: %s", live.GetKind(), diff)
		}
	}
}

func TestPortableDropsAnEarlierClaim(t *testing.T) {
	got := Portable(objectstest.FromYAML(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: x,
  labels: {karmada.io/managed: "true", propagationpolicy.karmada.io/permanent-id: old, resourcetemplate.karmada.io/retain-replicas: "true"},
  annotations: {propagationpolicy.karmada.io/name: old, work.karmada.io/conflict-resolution: abort}}}`))
	want := objectstest.FromYAML(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: x, labels: {resourcetemplate.karmada.io/retain-replicas: "true"}}}`)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestDifferencesNameFieldsAndNoValues(t *testing.T) {
	a := objectstest.FromYAML(t, `{apiVersion: v1, kind: Secret, metadata: {name: x, uid: "1"}, data: {same: a, changed: b, ours: c}, list: [{k: 1}], longer: [1], empty: {}}`)
	b := objectstest.FromYAML(t, `{apiVersion: v1, kind: Secret, metadata: {name: x, uid: "2"}, data: {same: a, changed: z}, list: [{k: 2}], longer: [1, 2], status: {x: 1}}`)
	want := []string{"data.changed", "data.ours", "list[0].k", "longer"}
	for _, got := range [][]string{Differences(a, b), Differences(b, a)} {
		if !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

package migrate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/karmada-io/karmada/pkg/resourceinterpreter/default/native/prune"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"
)

func object(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	parsed := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), parsed); err != nil {
		t.Fatal(err)
	}
	return parsed
}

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
		live := object(t, fmt.Sprintf(text, server))
		want, untouched := live.DeepCopy(), live.DeepCopy()
		if err := prune.RemoveIrrelevantFields(want); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, portable(live)) + cmp.Diff(untouched, live); diff != "" {
			t.Errorf("%s: %s", live.GetKind(), diff)
		}
	}
}

func TestPortableDropsAnEarlierClaim(t *testing.T) {
	got := portable(object(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: x,
  labels: {karmada.io/managed: "true", propagationpolicy.karmada.io/permanent-id: old, resourcetemplate.karmada.io/retain-replicas: "true"},
  annotations: {propagationpolicy.karmada.io/name: old, work.karmada.io/conflict-resolution: abort}}}`))
	want := object(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: x, labels: {resourcetemplate.karmada.io/retain-replicas: "true"}}}`)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestDifferencesNameFieldsAndNoValues(t *testing.T) {
	a := object(t, `{apiVersion: v1, kind: Secret, metadata: {name: x, uid: "1"}, data: {same: a, changed: b, ours: c}, list: [{k: 1}], longer: [1], empty: {}}`)
	b := object(t, `{apiVersion: v1, kind: Secret, metadata: {name: x, uid: "2"}, data: {same: a, changed: z}, list: [{k: 2}], longer: [1, 2], status: {x: 1}}`)
	want := []string{"data.changed", "data.ours", "list[0].k", "longer"}
	for _, got := range [][]string{differences(a, b), differences(b, a)} {
		if !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestIsOptional(t *testing.T) {
	pod := object(t, `{apiVersion: example.com/v1, kind: Wrapper, spec: {deep: [{template: {spec: {
  imagePullSecrets: [{name: pull}],
  volumes: [{configMap: {name: soft, optional: true}}, {secret: {secretName: soft}}, {configMap: {name: mixed, optional: true}}, {projected: {sources: [{secret: {name: projected, optional: true}}]}}],
  containers: [{name: unmentioned, env: [{valueFrom: {configMapKeyRef: {name: mixed}}}]}]}}}]}}`)
	for ref, want := range map[Ref]bool{
		{GroupKind: configMapKind, Name: "soft"}:        true,
		{GroupKind: secretKind, Name: "pull"}:           true,
		{GroupKind: secretKind, Name: "projected"}:      true,
		{GroupKind: secretKind, Name: "soft"}:           false,
		{GroupKind: configMapKind, Name: "mixed"}:       false,
		{GroupKind: configMapKind, Name: "unmentioned"}: false,
		{GroupKind: claimKind, Name: "soft"}:            false,
	} {
		if got := isOptional(pod.Object, ref); got != want {
			t.Errorf("%s: got %t", ref, got)
		}
	}
}

func TestPolicyNamesAreValidAndDistinct(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(letters string, longest int) string {
		text := make([]byte, 1+random.IntN(longest))
		for i := range text {
			text[i] = letters[random.IntN(len(letters))]
		}
		return string(text)
	}
	taken := map[string]string{}
	for range 3000 {
		ref := Ref{schema.GroupKind{Group: word("ab", 1), Kind: word("AB", 2)}, word("ab", 1), word("a:.-Z", []int{2, 253}[random.IntN(2)])}
		member := word("ab", 1)
		key, readable := applicationKey(Request{Selection: Selection{Objects: []Name{{}}, Members: []string{member}}}, []*item{{Ref: ref}})
		name := hashedName(readable, key)
		if problems := validation.IsDNS1123Label(name + "-deps"); len(problems) > 0 {
			t.Fatalf("%s gives %q: %v", key, name, problems)
		}
		if other, found := taken[name]; found && other != key {
			t.Fatalf("%s and %s are both %s", key, other, name)
		}
		taken[name] = key
	}
}

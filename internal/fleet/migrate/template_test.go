package migrate

import (
	"math/rand/v2"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

func TestIsOptional(t *testing.T) {
	pod := object(t, `{apiVersion: example.com/v1, kind: Wrapper, spec: {deep: [{template: {spec: {
  imagePullSecrets: [{name: pull}],
  volumes: [{configMap: {name: soft, optional: true}}, {secret: {secretName: soft}}, {configMap: {name: mixed, optional: true}}, {projected: {sources: [{secret: {name: projected, optional: true}}]}}],
  containers: [{name: unmentioned, env: [{valueFrom: {configMapKeyRef: {name: mixed}}}]}]}}}]}}`)
	for ref, want := range map[objects.Ref]bool{
		{GroupKind: objects.ConfigMapKind, Name: "soft"}:        true,
		{GroupKind: objects.SecretKind, Name: "pull"}:           true,
		{GroupKind: objects.SecretKind, Name: "projected"}:      true,
		{GroupKind: objects.SecretKind, Name: "soft"}:           false,
		{GroupKind: objects.ConfigMapKind, Name: "mixed"}:       false,
		{GroupKind: objects.ConfigMapKind, Name: "unmentioned"}: false,
		{GroupKind: objects.ClaimKind, Name: "soft"}:            false,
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
		ref := objects.Ref{GroupKind: schema.GroupKind{Group: word("ab", 1), Kind: word("AB", 2)}, Namespace: word("ab", 1), Name: word("a:.-Z", []int{2, 253}[random.IntN(2)])}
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

func object(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	parsed := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), parsed); err != nil {
		t.Fatal(err)
	}
	return parsed
}

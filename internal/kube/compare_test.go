package kube

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func differenceOf(t *testing.T, before, after Object) Difference {
	t.Helper()
	old, _ := Manifest(before)
	next, _ := Manifest(after)
	found, err := difference(old, next)
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func TestADifferenceNamesASecretsKeysAndNoValue(t *testing.T) {
	secret := func(data map[string][]byte) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{corev1.LastAppliedConfigAnnotation: "copy"}}, Data: data}
	}
	before := secret(map[string][]byte{"same": []byte("one"), "changed": []byte("two"), "gone": []byte("three")})
	after := secret(map[string][]byte{"same": []byte("one"), "changed": []byte("four"), "added": []byte("five")})
	want := []string{
		"@@ -1,6 +1,6 @@", " apiVersion: v1", " data:", "-  changed: (hidden)", "-  gone: (hidden)",
		"+  added: (hidden, new value)", "+  changed: (hidden, new value)", "   same: (hidden)", " kind: Secret",
	}
	if got := differenceOf(t, before, after).Lines; !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
	if differenceOf(t, before, before).Exists() {
		t.Error("a Secret differs from itself")
	}
}

func TestOnlyAChangedTemplateReplacesPods(t *testing.T) {
	before := &appsv1.Deployment{}
	written, scaled, labelled := before.DeepCopy(), before.DeepCopy(), before.DeepCopy()
	written.ResourceVersion, written.Generation = "7", 2
	scaled.Spec.Replicas = new(int32(2))
	labelled.Spec.Template.Labels = map[string]string{"team": "platform"}
	for after, want := range map[*appsv1.Deployment][2]bool{written: {false, false}, scaled: {true, false}, labelled: {true, true}} {
		if found := differenceOf(t, before, after); [2]bool{found.Exists(), found.ReplacesPods} != want {
			t.Errorf("got %+v, want %v", found, want)
		}
	}
}

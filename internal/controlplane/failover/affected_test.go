package failover

import (
	"slices"
	"testing"
	"time"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

func TestWhichPoliciesFailoverAffects(t *testing.T) {
	var bindings []*workv1alpha2.ResourceBinding
	add := func(name, policy, spec string) {
		binding := &workv1alpha2.ResourceBinding{ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: name, Annotations: map[string]string{policyv1alpha1.PropagationPolicyNameAnnotation: policy},
		}}
		if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &binding.Spec); err != nil {
			t.Fatal(err)
		}
		bindings = append(bindings, binding)
	}
	const workload, claim = "resource: {kind: Deployment}, ", "resource: {kind: PersistentVolumeClaim, namespace: shop, name: data}, "
	add("stays", "tolerant", claim+"placement: {clusterTolerations: [{operator: Exists}]}")
	add("waits", "patient", workload+"placement: {clusterTolerations: [{operator: Exists, effect: NoExecute, tolerationSeconds: 60}]}")
	add("kept", "preserving", claim+"placement: {}, preserveResourcesOnDeletion: true")
	add("db", "with-claim", workload+"placement: {}")
	add("data", "", claim+"requiredBy: [{namespace: shop, name: db}]")
	want := []Affected{
		{Policy: "PropagationPolicy shop/patient", Objects: 1, Wait: time.Minute},
		{Policy: "PropagationPolicy shop/preserving", Objects: 1},
		{Policy: "PropagationPolicy shop/with-claim", Objects: 1, Data: "PersistentVolumeClaim shop/data"},
	}
	if got := affectedOf(bindings); !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

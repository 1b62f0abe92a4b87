package demote

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/fleet/objects/objectstest"
)

func TestWithoutMarksLeavesOtherKeysAndOtherControlPlanes(t *testing.T) {
	marked := objectstest.FromYAML(t, `{kind: Secret, metadata: {labels: {karmada.io/managed: "true", notkarmada.io/a: b, karmada.io: c}, annotations: {work.karmada.io/namespace: karmada-es-east}}}`)
	if got, want := string(withoutMarks(marked)), `{"metadata":{"labels":{"karmada.io/managed":null},"annotations":{"work.karmada.io/namespace":null}}}`; got != want {
		t.Errorf("got %s", got)
	}
	if isManagedAs(marked, "west") || !isManagedAs(marked, "east") {
		t.Error("another control plane's object counts as ours, or ours does not")
	}
}

func TestADemotionContinuesOnlyItsOwn(t *testing.T) {
	shop := graph.Selection{Objects: []graph.Name{{Kind: "deploy", Namespace: "shop", Name: "web"}}}
	clusterWide := graph.Selection{Objects: []graph.Name{{Kind: "clusterrole", Name: "reader"}}}
	for _, c := range []struct {
		selection   graph.Selection
		annotations string
		want        bool
	}{
		{shop, "install.karmada.io/demoted-with: 'blog,shop'", true},
		{shop, "install.karmada.io/demoted-with: shop-2", false},
		{shop, "install.karmada.io/demoted-with: ''", false},
		{shop, "", true},
		{clusterWide, "install.karmada.io/demoted-with: ''", true},
		{clusterWide, "install.karmada.io/demoted-with: shop", false},
		{graph.Selection{Namespaces: []string{"shop"}}, "install.karmada.io/demoted-with: shop", true},
	} {
		hidden := objectstest.FromYAML(t, "{kind: Namespace, metadata: {annotations: {"+c.annotations+"}}}")
		if got := continues(c.selection, hidden); got != c.want {
			t.Errorf("%s, with the annotations {%s}: got %t", c.selection, c.annotations, got)
		}
	}
}

func TestWithoutAllowsExactlyTheOtherMembers(t *testing.T) {
	random, members := rand.New(rand.NewPCG(5, 6)), []string{"a", "b", "c"}
	some := func() []string {
		return slices.DeleteFunc(slices.Clone(members), func(string) bool { return random.IntN(2) == 0 })
	}
	affinity := func() policyv1alpha1.ClusterAffinity {
		return policyv1alpha1.ClusterAffinity{ClusterNames: some(), ExcludeClusters: some()}
	}
	for range 1000 {
		placement := []policyv1alpha1.Placement{
			{}, {ClusterAffinity: new(affinity())},
			{ClusterAffinities: []policyv1alpha1.ClusterAffinityTerm{{ClusterAffinity: affinity()}, {ClusterAffinity: affinity(), OverflowAffinities: []policyv1alpha1.OverflowClusterAffinity{{ClusterAffinity: affinity()}}}}},
		}[random.IntN(3)]
		leaving, untouched := some(), placement.DeepCopy()
		narrowed := without(placement, leaving)
		for _, name := range members {
			record := &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
			if objects.Allows(*narrowed, record) != (objects.Allows(placement, record) && !slices.Contains(leaving, name)) || !reflect.DeepEqual(&placement, untouched) {
				t.Fatalf("%s without %v is %s, which is wrong for %s", objects.AsJSON(untouched), leaving, objects.AsJSON(narrowed), name)
			}
		}
	}
}

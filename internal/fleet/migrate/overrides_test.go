package migrate

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

func TestOverridesLeaveOutWhatTheMemberKeeps(t *testing.T) {
	p := &Plan{graph: &graph{hooks: objects.BuiltInInterpreter(), members: make([]*objects.Cluster, 2)}}
	const claim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: x, annotations: {kubectl.kubernetes.io/last-applied-configuration: %[1]s, %[2]s}},
  spec: {volumeName: %[1]s, storageClassName: %[1]s}}`
	for _, bound := range []string{"pv.kubernetes.io/bound-by-controller: 'yes'", "by: hand"} {
		east, west := object(t, fmt.Sprintf(claim, "east", bound)), object(t, fmt.Sprintf(claim, "west", bound))
		i := &item{Ref: objects.RefOf(east), live: east}
		template := p.templateFor(i)
		changes, err := p.overridesFor(i, template, west)
		if err != nil || objects.HasField(template, "spec", "volumeName") != (bound == "by: hand") || fmt.Sprint(changes) != "[{replace /spec/storageClassName west}]" {
			t.Errorf("%s: the template is %v, and the changes are %v: %v", bound, template, changes, err)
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

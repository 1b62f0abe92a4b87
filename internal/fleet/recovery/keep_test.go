package recovery

import (
	"testing"

	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

// A new policy gives every member all the replicas, so what matched the members before may no longer.
func TestAWorkloadUnderANewPolicyIsMatchedToItsMembersAgain(t *testing.T) {
	web := objects.Ref{GroupKind: schema.GroupKind{Group: "apps", Kind: "Deployment"}, Namespace: "shop", Name: "web"}
	conf := objects.Ref{GroupKind: schema.GroupKind{Kind: "ConfigMap"}, Namespace: "shop", Name: "conf"}
	bindings := map[objects.Ref][]*binding{
		web: {{name: cache.NewObjectName("shop", "web-deployment")}},
		conf: {{requiredBy: []workv1alpha2.BindingSnapshot{
			{Namespace: "shop", Name: "web-deployment", Clusters: []workv1alpha2.TargetCluster{{Name: "member2"}}},
		}}},
	}
	for chosen, object := range map[remedy]objects.Ref{usePolicy: web, detach: conf} {
		k := &keeper{
			comparison: &comparison{snapshot: &snapshot{bindings: bindings}},
			tried:      map[objects.Ref]map[remedy]int{web: {mergeChanges: 1, addOverride: 1}},
			toPlace:    map[objects.Ref]situation{},
		}
		if err := k.apply(t.Context(), situation{Ref: object, holders: []string{"member1"}}, chosen); err != nil {
			t.Fatal(err)
		}
		if _, placed := k.toPlace[web]; !placed {
			t.Fatalf("remedy %d gives the workload no policy", chosen)
		}
		if next := (situation{Ref: web}).next(k.tried[web]); next != mergeChanges {
			t.Errorf("after remedy %d, the workload's next is %d", chosen, next)
		}
	}
}

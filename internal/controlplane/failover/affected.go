package failover

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/generated/clientset/versioned"
	"github.com/karmada-io/karmada/pkg/util/helper"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Affected is a policy of the user's that does not tolerate a member that is down.
type Affected struct {
	// Policy is a kind and a name.
	Policy  string
	Objects int
	// Wait is how long it tolerates that.
	Wait time.Duration
	// Data names an object with data that its evictions would delete, or is empty.
	Data string
}

// FindAffected goes by the bindings, so a policy that has claimed nothing is left out.
func FindAffected(ctx context.Context, karmada *kube.Cluster) ([]Affected, error) {
	client, err := versioned.NewForConfigAndClient(karmada.REST, karmada.HTTP)
	if err != nil {
		return nil, err
	}
	namespaced, err := kube.ReadOnce[*workv1alpha2.ResourceBinding](ctx, client.WorkV1alpha2().ResourceBindings(""), kube.Selector{})
	if err != nil {
		return nil, err
	}
	clusterScoped, err := kube.ReadOnce[*workv1alpha2.ClusterResourceBinding](ctx, client.WorkV1alpha2().ClusterResourceBindings(), kube.Selector{})
	bindings := namespaced.Items()
	for _, binding := range clusterScoped.Items() {
		bindings = append(bindings, (*workv1alpha2.ResourceBinding)(binding))
	}
	return affectedOf(bindings), err
}

func affectedOf(bindings []*workv1alpha2.ResourceBinding) (all []Affected) {
	// dataOf has, for each binding, an object with data that would be deleted if it left a member.
	dataOf := map[cache.ObjectName]string{}
	for _, binding := range bindings {
		if bound := binding.Spec.Resource; slices.Contains(dataKinds, bound.Kind) && !ptr.Deref(binding.Spec.PreserveResourcesOnDeletion, false) {
			object := bound.Kind + " " + cache.NewObjectName(bound.Namespace, bound.Name).String()
			dataOf[cache.MetaObjectToName(binding)] = object
			for _, parent := range binding.Spec.RequiredBy {
				dataOf[cache.NewObjectName(parent.Namespace, parent.Name)] = object
			}
		}
	}
	byPolicy := map[string]Affected{}
	for _, binding := range bindings {
		policy := policyOf(binding)
		if policy == "" || binding.Spec.Placement == nil {
			continue
		}
		tolerated, used := helper.GetMatchingTolerations([]corev1.Taint{{Key: karmadaapi.DownTaint, Effect: corev1.TaintEffectNoExecute}}, binding.Spec.Placement.ClusterTolerations)
		if tolerated && used[0].TolerationSeconds == nil {
			continue
		}
		affected := byPolicy[policy]
		affected.Policy, affected.Objects, affected.Data = policy, affected.Objects+1, cmp.Or(affected.Data, dataOf[cache.MetaObjectToName(binding)])
		if tolerated {
			affected.Wait = time.Duration(*used[0].TolerationSeconds) * time.Second
		}
		byPolicy[policy] = affected
	}
	for _, policy := range slices.Sorted(maps.Keys(byPolicy)) {
		all = append(all, byPolicy[policy])
	}
	return all
}

func policyOf(binding metav1.Object) string {
	if name := binding.GetAnnotations()[policyv1alpha1.PropagationPolicyNameAnnotation]; name != "" {
		return policyv1alpha1.ResourceKindPropagationPolicy + " " + binding.GetNamespace() + "/" + name
	}
	if name := binding.GetAnnotations()[policyv1alpha1.ClusterPropagationPolicyAnnotation]; name != "" {
		return policyv1alpha1.ResourceKindClusterPropagationPolicy + " " + name
	}
	return ""
}

package objects

import (
	"context"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util/overridemanager"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
)

// overrider applies the override policies for one member with Karmada's own code. It is that code's client, and answers from memory.
type overrider struct {
	client.Client
	member        *clusterv1alpha1.Cluster
	clusterScoped []policyv1alpha1.ClusterOverridePolicy
	namespaced    map[string][]policyv1alpha1.OverridePolicy
}

func loadOverrider(ctx context.Context, plane *karmada.ControlPlane, member *clusterv1alpha1.Cluster) (*overrider, error) {
	o := &overrider{member: member, namespaced: map[string][]policyv1alpha1.OverridePolicy{}}
	return o, VisitBothScopes(ctx, plane.API.Dynamic, OverridePolicies, func(policy *policyv1alpha1.OverridePolicy) {
		if policy.Namespace == "" {
			o.clusterScoped = append(o.clusterScoped, policyv1alpha1.ClusterOverridePolicy(*policy))
		} else {
			o.namespaced[policy.Namespace] = append(o.namespaced[policy.Namespace], *policy)
		}
	})
}

func (o *overrider) apply(template *unstructured.Unstructured) error {
	_, _, err := overridemanager.New(o, &record.FakeRecorder{}).ApplyOverridePolicies(template, o.member.Name) // that recorder drops the events
	return err
}

func (o *overrider) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	o.member.DeepCopyInto(into.(*clusterv1alpha1.Cluster))
	return nil
}

func (o *overrider) List(_ context.Context, into client.ObjectList, options ...client.ListOption) error {
	switch list := into.(type) {
	case *policyv1alpha1.ClusterOverridePolicyList:
		list.Items = o.clusterScoped
	case *policyv1alpha1.OverridePolicyList:
		list.Items = o.namespaced[new(client.ListOptions).ApplyOptions(options).Namespace]
	}
	return nil
}

package objects

import (
	"context"
	"fmt"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util/overridemanager"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Overrider applies override policies with Karmada's own code.
type Overrider struct {
	clusterScoped []policyv1alpha1.ClusterOverridePolicy
	namespaced    map[string][]policyv1alpha1.OverridePolicy
}

// Add takes a policy of either scope.
func (o *Overrider) Add(policy *policyv1alpha1.OverridePolicy) {
	if policy.Namespace == "" {
		o.clusterScoped = append(o.clusterScoped, policyv1alpha1.ClusterOverridePolicy(*policy))
		return
	}
	if o.namespaced == nil {
		o.namespaced = map[string][]policyv1alpha1.OverridePolicy{}
	}
	o.namespaced[policy.Namespace] = append(o.namespaced[policy.Namespace], *policy)
}

// Apply changes a template into what a member gets. It returns the policies that it has tried, in order. After an error, the last is the one that failed.
func (o *Overrider) Apply(template *unstructured.Unstructured, member *clusterv1alpha1.Cluster) ([]cache.ObjectName, error) {
	run := &overrideRun{policies: o, member: member}
	_, _, err := overridemanager.New(run, run).ApplyOverridePolicies(template, member.Name)
	return slices.Compact(run.tried), err
}

// overrideRun is the client and the event recorder of Karmada's code. It answers from memory.
type overrideRun struct {
	client.Client
	record.EventRecorder
	policies *Overrider
	member   *clusterv1alpha1.Cluster
	tried    []cache.ObjectName
}

func (r *overrideRun) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	r.member.DeepCopyInto(into.(*clusterv1alpha1.Cluster))
	return nil
}

func (r *overrideRun) List(_ context.Context, into client.ObjectList, options ...client.ListOption) error {
	switch list := into.(type) {
	case *policyv1alpha1.ClusterOverridePolicyList:
		list.Items = r.policies.clusterScoped
	case *policyv1alpha1.OverridePolicyList:
		list.Items = r.policies.namespaced[new(client.ListOptions).ApplyOptions(options).Namespace]
	}
	return nil
}

// Eventf is called for each rule. Its arguments are the policy's namespace if it has one, its name, and the member.
func (r *overrideRun) Eventf(_ runtime.Object, _, _, _ string, args ...any) {
	policy := cache.ObjectName{Name: fmt.Sprint(args[len(args)-2])}
	if len(args) > 2 {
		policy.Namespace = fmt.Sprint(args[0])
	}
	r.tried = append(r.tried, policy)
}

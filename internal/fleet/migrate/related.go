package migrate

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	configv1alpha1 "github.com/karmada-io/karmada/pkg/apis/config/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/util"
	"github.com/karmada-io/karmada/pkg/util/names"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// scopedResource is a namespaced kind of Karmada's and its cluster-scoped counterpart, which has the same fields.
type scopedResource struct {
	version  schema.GroupVersion
	resource string
}

var (
	propagationPolicies = scopedResource{schema.GroupVersion(policyv1alpha1.GroupVersion), "propagationpolicies"}
	overridePolicies    = scopedResource{schema.GroupVersion(policyv1alpha1.GroupVersion), "overridepolicies"}
	resourceBindings    = scopedResource{schema.GroupVersion(workv1alpha2.GroupVersion), "resourcebindings"}
)

// in returns the client for a namespace, or for the cluster-scoped kind if that is empty.
func (t scopedResource) in(client dynamic.Interface, namespace string) dynamic.ResourceInterface {
	if namespace == "" {
		return client.Resource(t.version.WithResource("cluster" + t.resource))
	}
	return client.Resource(t.version.WithResource(t.resource)).Namespace(namespace)
}

func visitBothScopes[T any](ctx context.Context, client dynamic.Interface, t scopedResource, see func(*T)) error {
	for _, scope := range []dynamic.ResourceInterface{client.Resource(t.version.WithResource(t.resource)), t.in(client, "")} {
		if err := visit(ctx, scope, see); err != nil {
			return fmt.Errorf("cannot list the %s: %w", t.resource, err)
		}
	}
	return nil
}

// relatedObjects are the objects in the control plane that could act on the plan's items.
type relatedObjects struct {
	policies  []*policyv1alpha1.PropagationPolicy
	overrides []*policyv1alpha1.OverridePolicy
	// bindings holds the binding that has each item's binding's name.
	bindings map[*item]*workv1alpha2.ResourceBinding
	// wantedBy holds, for an item, other workloads that have Karmada send it wherever they go.
	wantedBy map[*item][]Ref
}

func (i *item) bindingName() cache.ObjectName {
	return cache.NewObjectName(i.Namespace, names.GenerateBindingName(i.Kind, i.Name))
}

func (p *Plan) listRelated(ctx context.Context) (*relatedObjects, error) {
	related := &relatedObjects{bindings: map[*item]*workv1alpha2.ResourceBinding{}, wantedBy: map[*item][]Ref{}}
	byBinding := map[cache.ObjectName]*item{}
	for _, i := range p.items {
		if other := byBinding[i.bindingName()]; other != nil {
			p.report(fault.Fatal, "Rename one of them.", "Karmada cannot tell %s of group %q from that of group %q", i.Ref, i.Group, other.Group)
		}
		byBinding[i.bindingName()] = i
	}

	client := p.clusters.API.Dynamic
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return visitBothScopes(ctx, client, propagationPolicies, func(policy *policyv1alpha1.PropagationPolicy) {
			related.policies = append(related.policies, policy)
		})
	})
	group.Go(func() error {
		return visitBothScopes(ctx, client, overridePolicies, func(policy *policyv1alpha1.OverridePolicy) {
			related.overrides = append(related.overrides, policy)
		})
	})
	group.Go(func() error {
		return visitBothScopes(ctx, client, resourceBindings, func(binding *workv1alpha2.ResourceBinding) {
			if i := byBinding[cache.MetaObjectToName(binding)]; i != nil {
				related.bindings[i] = binding
			}
			if owner := boundRef(binding); owner != p.root.Ref {
				for _, i := range p.dependenciesOf(binding) {
					related.wantedBy[i] = append(related.wantedBy[i], owner)
				}
			}
		})
	})
	return related, group.Wait()
}

func boundRef(binding *workv1alpha2.ResourceBinding) Ref {
	bound := binding.Spec.Resource
	return Ref{schema.FromAPIVersionAndKind(bound.APIVersion, bound.Kind).GroupKind(), bound.Namespace, bound.Name}
}

// dependenciesOf returns the items that Karmada has recorded as a binding's dependencies.
func (p *Plan) dependenciesOf(binding *workv1alpha2.ResourceBinding) []*item {
	var references []configv1alpha1.DependentObjectReference
	if !binding.Spec.PropagateDeps || json.Unmarshal([]byte(binding.Annotations[util.DependenciesAnnotationKey]), &references) != nil {
		return nil
	}
	return p.where(func(i *item) bool {
		return i.live != nil && slices.ContainsFunc(references, func(reference configv1alpha1.DependentObjectReference) bool {
			if reference.Kind != i.Kind || reference.Namespace != i.Namespace || reference.APIVersion != i.resource.GroupVersion().String() {
				return false
			}
			if reference.Name != "" {
				return reference.Name == i.Name
			}
			selector, err := metav1.LabelSelectorAsSelector(reference.LabelSelector)
			return err == nil && selector.Matches(labels.Set(i.live.GetLabels()))
		})
	})
}

// targets reports whether a binding, which may be nil, sends its object to a member.
func targets(binding *workv1alpha2.ResourceBinding, member string) bool {
	return binding != nil && (binding.Spec.TargetContains(member) ||
		slices.ContainsFunc(binding.Spec.RequiredBy, func(by workv1alpha2.BindingSnapshot) bool {
			return slices.ContainsFunc(by.Clusters, func(c workv1alpha2.TargetCluster) bool { return c.Name == member })
		}))
}

// appliedOn reports whether a binding, which may be nil, has its object applied on a member.
func appliedOn(binding *workv1alpha2.ResourceBinding, member string) bool {
	return binding != nil && slices.ContainsFunc(binding.Status.AggregatedStatus, func(status workv1alpha2.AggregatedStatusItem) bool {
		return status.ClusterName == member && status.Applied
	})
}

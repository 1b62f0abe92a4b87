package placement

import (
	"cmp"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

// An entry is one selector of a policy of karmada-install's, with the spec that it is to be under.
type entry struct {
	selector policyv1alpha1.ResourceSelector
	// item is nil if the selector is for later objects, or names one that does not exist.
	item *item
	// from is the policy that has it now. For an object under no policy, it is the one that the new policy is modelled on.
	from  *policyv1alpha1.PropagationPolicy
	class objects.Class
	// spec has no selectors and no priority.
	spec *policyv1alpha1.PropagationSpec
	// isLate is set if its members may change in other ways than by growing. That has to wait until the old copies are retained.
	isLate bool
	// added are the members that the run wants it on, beside any that it has.
	added sets.Set[string]
	group *group
}

// applicationOf is the same for the policies of one promotion. A restore's are separate in each namespace.
func applicationOf(policy *policyv1alpha1.PropagationPolicy) string {
	key := policy.Annotations[objects.PromotionAnnotation]
	if !strings.Contains(key, "/") {
		return key + "/" + policy.Namespace
	}
	return key
}

// touch adds a policy to those that the plan may rewrite, and if asked the others of its application.
func (p *Plan) touch(policy *policyv1alpha1.PropagationPolicy, withApplication bool) {
	for _, other := range p.Related.Policies {
		isWanted := other == policy || withApplication && objects.IsPromotion(other) && applicationOf(other) == applicationOf(policy)
		if isWanted && other.DeletionTimestamp == nil && !slices.Contains(p.touched, other) {
			p.touched = append(p.touched, other)
		}
	}
}

// collectEntries gives everything in the touched policies the spec of its class, on the members that it has.
func (p *Plan) collectEntries() {
	for _, i := range p.Where(func(i *item) bool { return slices.Contains(p.touched, i.policy) }) {
		i.entry = p.addEntry(i.Selector(), i, i.policy, i.class)
	}
	for _, policy := range p.touched {
		for _, selector := range policy.Spec.ResourceSelectors {
			if i := p.Known[objects.SelectedRef(policy, selector)]; i != nil && i.entry != nil {
				continue
			}
			class := objects.Class(policy.Annotations[karmadaapi.ClassAnnotation])
			if class == "" {
				class, _ = p.Interpreter.ClassOf(&unstructured.Unstructured{Object: map[string]any{"apiVersion": selector.APIVersion, "kind": selector.Kind}})
			}
			p.addEntry(selector, nil, policy, class)
		}
	}
}

func (p *Plan) addEntry(selector policyv1alpha1.ResourceSelector, i *item, from *policyv1alpha1.PropagationPolicy, class objects.Class) *entry {
	spec := comparableSpec(from)
	if objects.Class(from.Annotations[karmadaapi.ClassAnnotation]) != class {
		spec.ConflictResolution, spec.Placement.ClusterTolerations = policyv1alpha1.ConflictAbort, class.Tolerations(p.allowedBy(spec.Placement)...)
		if class == objects.Kept {
			spec.Placement.ReplicaScheduling, spec.Placement.SpreadConstraints = nil, nil
		}
	}
	e := &entry{selector: selector, item: i, from: from, class: class, spec: spec, isLate: class == objects.Movable}
	p.entries = append(p.entries, e)
	return e
}

func comparableSpec(policy *policyv1alpha1.PropagationPolicy) *policyv1alpha1.PropagationSpec {
	spec := policy.Spec.DeepCopy()
	spec.ResourceSelectors, spec.Priority = nil, nil
	// The API server fills these in.
	spec.Preemption, spec.SchedulerName = cmp.Or(spec.Preemption, policyv1alpha1.PreemptNever), cmp.Or(spec.SchedulerName, corev1.DefaultSchedulerName)
	return spec
}

// allowedBy is empty for the model of a new application's policies, which names no member yet.
func (p *Plan) allowedBy(placement policyv1alpha1.Placement) (records []*clusterv1alpha1.Cluster) {
	for _, name := range p.memberNames() {
		if !namesNoMember(placement) && objects.Allows(placement, p.records[name]) {
			records = append(records, p.records[name])
		}
	}
	return records
}

// namesNoMember reports whether clusterNames is empty but not nil. Karmada would read that as all members, so such a placement is never written.
func namesNoMember(placement policyv1alpha1.Placement) bool {
	affinity := placement.ClusterAffinity
	return affinity != nil && affinity.ClusterNames != nil && len(affinity.ClusterNames) == 0
}

// addMembers never takes one away.
func (p *Plan) addMembers(e *entry, members ...string) {
	allowed := sets.New[string]()
	for _, record := range p.allowedBy(e.spec.Placement) {
		allowed.Insert(record.Name)
	}
	e.added = e.added.Union(sets.New(members...))
	if allowed.HasAll(members...) && len(e.spec.Placement.ClusterAffinities) == 0 {
		return
	}
	if affinity := e.spec.Placement.ClusterAffinity; affinity != nil { // one that has left may join again
		allowed.Insert(slices.DeleteFunc(slices.Clone(affinity.ClusterNames), func(name string) bool { return p.records[name] != nil })...)
	}
	e.spec.Placement.ClusterAffinities = nil
	e.spec.Placement.ClusterAffinity = &policyv1alpha1.ClusterAffinity{ClusterNames: sets.List(allowed.Insert(members...))}
}

// model returns the policy that one for an unclaimed object is modelled on: one of the same application, or else a new one.
func (p *Plan) model(namespace string, class objects.Class) *policyv1alpha1.PropagationPolicy {
	applications, name := sets.New[string](), namespace
	for _, i := range p.Where(func(i *item) bool { return i.Selected || i.moves }) {
		if name = cmp.Or(name, i.Namespace); i.entry != nil {
			applications.Insert(applicationOf(i.entry.from))
		}
	}
	related := slices.DeleteFunc(slices.Clone(p.touched), func(policy *policyv1alpha1.PropagationPolicy) bool {
		return !applications.Has(applicationOf(policy)) || policy.Namespace != "" && policy.Namespace != namespace
	})
	if len(related) > 0 {
		hasClass := func(policy *policyv1alpha1.PropagationPolicy) bool {
			return policy.Annotations[karmadaapi.ClassAnnotation] == string(class)
		}
		return related[max(slices.IndexFunc(related, hasClass), 0)]
	}
	name = cmp.Or(name, "application")
	fresh := objects.NewPolicy(objects.PolicyID{Name: name}, []string{})
	fresh.Annotations = map[string]string{objects.PromotionAnnotation: "place/" + name}
	fresh.Spec.PropagateDeps = objects.PreservesDependencies(p.Plane)
	return fresh
}

// adopt puts an object that no policy has claimed under one of karmada-install's, on the members that it has.
func (p *Plan) adopt(i *item) {
	isSentAnyway := i.GroupKind == objects.NamespaceKind && i.Existing != nil &&
		(i.Name == metav1.NamespaceDefault || !strings.EqualFold(i.Existing.GetLabels()[objects.SkipAutoPropagation], "true"))
	if i.Existing == nil || i.entry != nil || objects.ClaimantOf(i.Existing) != "" || isSentAnyway {
		return
	}
	i.entry = p.addEntry(i.Selector(), i, p.model(i.Namespace, i.class), i.class)
	if i.class != objects.Kept {
		i.entry.spec.Placement.ClusterAffinity, i.entry.spec.Placement.ClusterAffinities = &policyv1alpha1.ClusterAffinity{ClusterNames: []string{}}, nil
	}
	i.entry.spec.PreserveResourcesOnDeletion = new(true)
	p.addMembers(i.entry, i.before.Members()...)
}

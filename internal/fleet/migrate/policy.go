package migrate

import (
	"crypto/sha256"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

const (
	// holdLabel hides a template from every policy.
	holdLabel = util.ResourceTemplateClaimedByLabel
	holdValue = "karmada-install"
	// stagedByAnnotation is "member/run" on what a run has written, so that it reverts nothing else.
	stagedByAnnotation = "install.karmada.io/staged-by"
	// promotionAnnotation names the member and workload on a policy that a promotion created.
	promotionAnnotation = "install.karmada.io/promotion"

	skipAutoPropagation = policyv1alpha1.NamespaceSkipAutoPropagationLabel
)

// policyID names a PropagationPolicy, or with no namespace a ClusterPropagationPolicy.
type policyID struct{ namespace, name string }

func (id policyID) kind() string {
	if id.namespace == "" {
		return policyv1alpha1.ResourceKindClusterPropagationPolicy
	}
	return policyv1alpha1.ResourceKindPropagationPolicy
}

func (id policyID) String() string {
	return id.kind() + " " + strings.TrimPrefix(id.namespace+"/"+id.name, "/")
}

// policy places some items, by name, only on the member.
type policy struct {
	policyID
	items         []*item
	priority      int32
	preserve      bool
	propagateDeps bool
	existing      *policyv1alpha1.PropagationPolicy
}

// policyID gives the workload a policy to itself, since only it may be deleted on the member.
// The rest share one for each namespace, and one for the cluster scope.
func (p *Plan) policyID(i *item) policyID {
	name := policyName(p.root.Ref, p.request.Member)
	switch {
	case i != p.root:
		name += "-deps"
	case p.request.PolicyName != "":
		name = p.request.PolicyName
	}
	return policyID{i.Namespace, name}
}

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// policyName is readable, and its hash keeps apart kinds, groups, namespaces and members that share a name.
func policyName(workload Ref, member string) string {
	readable := notInNames.ReplaceAllString(strings.ToLower(workload.Name+"-"+workload.Kind), "-")
	readable = strings.Trim(readable[:min(len(readable), 48)], "-")
	hash := sha256.Sum256([]byte(promotionKey(workload, member)))
	return fmt.Sprintf("%s-%x", readable, hash[:4])
}

func promotionKey(workload Ref, member string) string {
	return strings.Join([]string{member, workload.GroupKind.String(), workload.Namespace, workload.Name}, "/")
}

func (p *Plan) assignPolicies(others []*policyv1alpha1.PropagationPolicy) {
	for _, i := range p.where(func(i *item) bool { return i.action != skip }) {
		id := p.policyID(i)
		n := slices.IndexFunc(p.policies, func(known *policy) bool { return known.policyID == id })
		if n < 0 {
			n = len(p.policies)
			p.policies = append(p.policies, &policy{policyID: id, preserve: i != p.root || p.request.Preserve})
		} else if i == p.root {
			p.report(fault.Fatal, "Choose another --policy-name.", "%s is the name of the dependencies' policy", id)
		}
		i.policy = p.policies[n]
		i.policy.items = append(i.policy.items, i)
	}
	for _, planned := range p.policies {
		for _, other := range others {
			if (policyID{other.Namespace, other.Name}) == planned.policyID {
				p.reuse(planned, other)
			} else if slices.ContainsFunc(planned.items, func(i *item) bool { return selects(other, i) }) {
				planned.priority = max(planned.priority, min(other.ExplicitPriority(), math.MaxInt32-1)+1)
			}
		}
	}
}

func (p *Plan) reuse(planned *policy, existing *policyv1alpha1.PropagationPolicy) {
	planned.existing = existing
	switch {
	case existing.Annotations[promotionAnnotation] != promotionKey(p.root.Ref, p.request.Member):
		p.report(fault.Fatal, "Choose another --policy-name.", "%s already exists, for something else", planned)
	case existing.DeletionTimestamp != nil:
		p.report(fault.Fatal, "Try again when it is gone.", "%s is being deleted", planned)
	case !placesOnlyOn(existing, p.request.Member) && slices.ContainsFunc(planned.items, (*item).taken):
		p.report(fault.Fatal, "Make it place objects only on this member, or delete it if no object uses it.", "%s is left from an earlier promotion, and its placement has been changed", planned)
	}
}

func selects(policy *policyv1alpha1.PropagationPolicy, i *item) bool {
	return (policy.Namespace == "" || policy.Namespace == i.Namespace) && util.ResourceMatchSelectors(i.live, policy.Spec.ResourceSelectors...)
}

func placesOnlyOn(policy *policyv1alpha1.PropagationPolicy, member string) bool {
	affinity := policy.Spec.Placement.ClusterAffinity
	return affinity != nil && slices.Equal(affinity.ClusterNames, []string{member})
}

// manifest is a policy that selects the given items.
func (p *Plan) manifest(planned *policy, items []*item) *policyv1alpha1.PropagationPolicy {
	return &policyv1alpha1.PropagationPolicy{
		TypeMeta: metav1.TypeMeta{APIVersion: policyv1alpha1.GroupVersion.String(), Kind: planned.kind()},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: planned.namespace, Name: planned.name,
			Annotations: map[string]string{promotionAnnotation: promotionKey(p.root.Ref, p.request.Member)},
		},
		Spec: policyv1alpha1.PropagationSpec{
			ResourceSelectors: withSelectors(nil, items),
			Placement: policyv1alpha1.Placement{
				ClusterAffinity: &policyv1alpha1.ClusterAffinity{ClusterNames: []string{p.request.Member}},
				// The objects are there already and have no other member, so no taint may block or evict them.
				ClusterTolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			},
			Priority:                    &planned.priority,
			ConflictResolution:          policyv1alpha1.ConflictOverwrite,
			PreserveResourcesOnDeletion: &planned.preserve,
			PropagateDeps:               planned.propagateDeps,
		},
	}
}

func withSelectors(selectors []policyv1alpha1.ResourceSelector, items []*item) []policyv1alpha1.ResourceSelector {
	selectors = slices.Clone(selectors)
	for _, i := range items {
		selector := policyv1alpha1.ResourceSelector{APIVersion: i.resource.GroupVersion().String(), Kind: i.Kind, Namespace: i.Namespace, Name: i.Name}
		if !slices.Contains(selectors, selector) {
			selectors = append(selectors, selector)
		}
	}
	return selectors
}

// claimantOf names the policy or controller that is in charge of a template, or returns "".
func claimantOf(template *unstructured.Unstructured) string {
	labels, annotations := template.GetLabels(), template.GetAnnotations()
	switch {
	case labels[holdLabel] != "":
		return labels[holdLabel]
	case labels[policyv1alpha1.PropagationPolicyPermanentIDLabel] != "":
		return policyID{template.GetNamespace(), annotations[policyv1alpha1.PropagationPolicyNameAnnotation]}.String()
	case labels[policyv1alpha1.ClusterPropagationPolicyPermanentIDLabel] != "":
		return policyID{name: annotations[policyv1alpha1.ClusterPropagationPolicyAnnotation]}.String()
	}
	return ""
}

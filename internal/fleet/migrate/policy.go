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
)

const (
	// holdLabel hides a template from every policy.
	holdLabel = util.ResourceTemplateClaimedByLabel
	holdValue = "karmada-install"
	// stagedBy is "member/run" on what a run has written, so that it reverts nothing else.
	stagedBy = "install.karmada.io/staged-by"
	// madeFor names the member and workload on a policy of ours.
	madeFor = "install.karmada.io/promotion"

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

// policy places some items, by name, on the member alone.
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
			p.report(Blocker, "Choose another --policy-name.", "%s is the name of the dependencies' policy", id)
		}
		i.policy = p.policies[n]
		i.policy.items = append(i.policy.items, i)
	}
	for _, ours := range p.policies {
		for _, other := range others {
			if (policyID{other.Namespace, other.Name}) == ours.policyID {
				p.reuse(ours, other)
			} else if slices.ContainsFunc(ours.items, func(i *item) bool { return selects(other, i) }) {
				ours.priority = max(ours.priority, min(other.ExplicitPriority(), math.MaxInt32-1)+1)
			}
		}
	}
}

func (p *Plan) reuse(ours *policy, existing *policyv1alpha1.PropagationPolicy) {
	ours.existing = existing
	switch {
	case existing.Annotations[madeFor] != promotionKey(p.root.Ref, p.request.Member):
		p.report(Blocker, "Choose another --policy-name.", "%s already exists, for something else", ours)
	case existing.DeletionTimestamp != nil:
		p.report(Blocker, "Try again when it is gone.", "%s is being deleted", ours)
	case !placesOnlyOn(existing, p.request.Member) && slices.ContainsFunc(ours.items, (*item).taken):
		p.report(Blocker, "Place it on this member alone, or delete it if nothing is under it.", "%s is left from an earlier promotion, and its placement has been changed", ours)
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
func (p *Plan) manifest(ours *policy, items []*item) *policyv1alpha1.PropagationPolicy {
	return &policyv1alpha1.PropagationPolicy{
		TypeMeta: metav1.TypeMeta{APIVersion: policyv1alpha1.GroupVersion.String(), Kind: ours.kind()},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: ours.namespace, Name: ours.name,
			Annotations: map[string]string{madeFor: promotionKey(p.root.Ref, p.request.Member)},
		},
		Spec: policyv1alpha1.PropagationSpec{
			ResourceSelectors: withSelectors(nil, items),
			Placement: policyv1alpha1.Placement{
				ClusterAffinity: &policyv1alpha1.ClusterAffinity{ClusterNames: []string{p.request.Member}},
				// The objects are there already and have nowhere else to go, so no taint may bar or evict them.
				ClusterTolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			},
			Priority:                    &ours.priority,
			ConflictResolution:          policyv1alpha1.ConflictOverwrite,
			PreserveResourcesOnDeletion: &ours.preserve,
			PropagateDeps:               ours.propagateDeps,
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

// holder returns the member from which a template was staged, if it is still held.
func holder(template *unstructured.Unstructured) (member string, held bool) {
	member, _, _ = strings.Cut(template.GetAnnotations()[stagedBy], "/")
	return member, template.GetLabels()[holdLabel] == holdValue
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

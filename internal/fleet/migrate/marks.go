package migrate

import (
	"strings"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/kube"
)

const (
	// holdLabel hides a template from every policy. Its value says which operation holds it.
	holdLabel   = util.ResourceTemplateClaimedByLabel
	promoteHold = "karmada-install"
	demoteHold  = "karmada-install-demote"

	// stagedByAnnotation is "members/run" on what a promotion has written, so that it reverts nothing else.
	stagedByAnnotation = "install.karmada.io/staged-by"
	// demotedToAnnotation lists, on a template that a demotion holds, the members that get it back.
	demotedToAnnotation = "install.karmada.io/demoted-to"
	// promotionAnnotation is on every policy that karmada-install made, and identifies its application.
	promotionAnnotation = "install.karmada.io/promotion"

	skipAutoPropagation = policyv1alpha1.NamespaceSkipAutoPropagationLabel
)

func stagedFrom(template metav1.Object) string {
	members, _, _ := strings.Cut(template.GetAnnotations()[stagedByAnnotation], "/")
	return members
}

func isPromotion(policy metav1.Object) bool {
	return policy.GetAnnotations()[promotionAnnotation] != ""
}

// policyID names a PropagationPolicy, or with no namespace a ClusterPropagationPolicy.
type policyID struct{ namespace, name string }

func idOf(policy metav1.Object) policyID { return policyID{policy.GetNamespace(), policy.GetName()} }

func (id policyID) kind() string {
	if id.namespace == "" {
		return policyv1alpha1.ResourceKindClusterPropagationPolicy
	}
	return policyv1alpha1.ResourceKindPropagationPolicy
}

func (id policyID) String() string {
	return id.kind() + " " + strings.TrimPrefix(id.namespace+"/"+id.name, "/")
}

func (id policyID) idLabel() string {
	if id.namespace == "" {
		return policyv1alpha1.ClusterPropagationPolicyPermanentIDLabel
	}
	return policyv1alpha1.PropagationPolicyPermanentIDLabel
}

// claimOf returns the policy that has claimed a template, or the zero value.
func claimOf(template metav1.Object) policyID {
	labels, annotations := template.GetLabels(), template.GetAnnotations()
	switch {
	case labels[policyv1alpha1.PropagationPolicyPermanentIDLabel] != "":
		return policyID{template.GetNamespace(), annotations[policyv1alpha1.PropagationPolicyNameAnnotation]}
	case labels[policyv1alpha1.ClusterPropagationPolicyPermanentIDLabel] != "":
		return policyID{name: annotations[policyv1alpha1.ClusterPropagationPolicyAnnotation]}
	}
	return policyID{}
}

// claimantOf names the policy or controller that is in charge of a template, or returns "".
func claimantOf(template metav1.Object) string {
	if hold := template.GetLabels()[holdLabel]; hold != "" || claimOf(template) == (policyID{}) {
		return hold
	}
	return claimOf(template).String()
}

// unhold is the patch that removes a template's hold. With a policy, it writes that policy's claim
// in the same patch, so that no other policy sees the template unclaimed.
func unhold(template metav1.Object, policy metav1.Object) []byte {
	labels := map[string]*string{holdLabel: nil}
	annotations := map[string]*string{stagedByAnnotation: nil, demotedToAnnotation: nil}
	if policy != nil {
		id := idOf(policy)
		labels[id.idLabel()] = new(policy.GetLabels()[id.idLabel()])
		if id.namespace == "" {
			annotations[policyv1alpha1.ClusterPropagationPolicyAnnotation] = &id.name
		} else {
			annotations[policyv1alpha1.PropagationPolicyNamespaceAnnotation] = &id.namespace
			annotations[policyv1alpha1.PropagationPolicyNameAnnotation] = &id.name
		}
	}
	return kube.Metadata{UID: template.GetUID(), Labels: labels, Annotations: annotations}.Patch()
}

var patchOptions = metav1.PatchOptions{FieldManager: kube.FieldManager}

package objects

import (
	"strings"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/util"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/kube"
)

const (
	// StagedByAnnotation is "members/run" on what a promotion has written, so that it reverts nothing else.
	StagedByAnnotation = "install.karmada.io/staged-by"
	// DemotedToAnnotation lists, on a template that a demotion has hidden, the members that get it back.
	DemotedToAnnotation = "install.karmada.io/demoted-to"
	// DemotedWithAnnotation lists, on a hidden Namespace or CRD, the namespaces that its demotion selects from.
	DemotedWithAnnotation = "install.karmada.io/demoted-with"
	// PromotionAnnotation is on every policy that karmada-install made, and identifies its application.
	PromotionAnnotation = "install.karmada.io/promotion"

	SkipAutoPropagation = policyv1alpha1.NamespaceSkipAutoPropagationLabel
)

// annotationsWhileHidden come and go with a template's HiddenLabel.
var annotationsWhileHidden = []string{StagedByAnnotation, DemotedToAnnotation, DemotedWithAnnotation}

func StagedFrom(template metav1.Object) string {
	members, _, _ := strings.Cut(template.GetAnnotations()[StagedByAnnotation], "/")
	return members
}

func IsPromotion(policy metav1.Object) bool {
	return policy.GetAnnotations()[PromotionAnnotation] != ""
}

// PolicyID names a PropagationPolicy, or with no namespace a ClusterPropagationPolicy.
type PolicyID struct{ Namespace, Name string }

func IDOf(policy metav1.Object) PolicyID { return PolicyID{policy.GetNamespace(), policy.GetName()} }

func (id PolicyID) Kind() string {
	if id.Namespace == "" {
		return policyv1alpha1.ResourceKindClusterPropagationPolicy
	}
	return policyv1alpha1.ResourceKindPropagationPolicy
}

func (id PolicyID) String() string {
	return id.Kind() + " " + strings.TrimPrefix(id.Namespace+"/"+id.Name, "/")
}

func (id PolicyID) IDLabel() string {
	if id.Namespace == "" {
		return policyv1alpha1.ClusterPropagationPolicyPermanentIDLabel
	}
	return policyv1alpha1.PropagationPolicyPermanentIDLabel
}

// ClaimOf returns the policy that has claimed a template, or the zero value.
func ClaimOf(template metav1.Object) PolicyID {
	labels, annotations := template.GetLabels(), template.GetAnnotations()
	switch {
	case labels[policyv1alpha1.PropagationPolicyPermanentIDLabel] != "":
		return PolicyID{template.GetNamespace(), annotations[policyv1alpha1.PropagationPolicyNameAnnotation]}
	case labels[policyv1alpha1.ClusterPropagationPolicyPermanentIDLabel] != "":
		return PolicyID{Name: annotations[policyv1alpha1.ClusterPropagationPolicyAnnotation]}
	}
	return PolicyID{}
}

// ClaimantOf names the policy or controller that is in charge of a template, or returns "".
func ClaimantOf(template metav1.Object) string {
	if hiddenBy := template.GetLabels()[karmadaapi.HiddenLabel]; hiddenBy != "" || ClaimOf(template) == (PolicyID{}) {
		return hiddenBy
	}
	return ClaimOf(template).String()
}

// Unhide is the patch that removes a template's HiddenLabel. With a policy, it writes that policy's claim over any other
// in the same patch, so that no other policy sees the template unclaimed.
func Unhide(template metav1.Object, policy metav1.Object) []byte {
	labels := map[string]*string{karmadaapi.HiddenLabel: nil}
	annotations := map[string]*string{}
	for _, key := range annotationsWhileHidden {
		annotations[key] = nil
	}
	if policy != nil {
		labels[policyv1alpha1.PropagationPolicyPermanentIDLabel], labels[policyv1alpha1.ClusterPropagationPolicyPermanentIDLabel] = nil, nil
		annotations[policyv1alpha1.PropagationPolicyNamespaceAnnotation], annotations[policyv1alpha1.PropagationPolicyNameAnnotation] = nil, nil
		annotations[policyv1alpha1.ClusterPropagationPolicyAnnotation] = nil
		id := IDOf(policy)
		labels[id.IDLabel()] = new(policy.GetLabels()[id.IDLabel()])
		if id.Namespace == "" {
			annotations[policyv1alpha1.ClusterPropagationPolicyAnnotation] = &id.Name
		} else {
			annotations[policyv1alpha1.PropagationPolicyNamespaceAnnotation] = &id.Namespace
			annotations[policyv1alpha1.PropagationPolicyNameAnnotation] = &id.Name
		}
	}
	return kube.Metadata{UID: template.GetUID(), Labels: labels, Annotations: annotations}.Patch()
}

var PatchOptions = metav1.PatchOptions{FieldManager: kube.FieldManager}

// NewPolicy preserves objects on some members, and lets no taint evict them. It selects none yet, and overwrites none: see TakeOver.
func NewPolicy(id PolicyID, members []string) *policyv1alpha1.PropagationPolicy {
	return &policyv1alpha1.PropagationPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: policyv1alpha1.GroupVersion.String(), Kind: id.Kind()},
		ObjectMeta: metav1.ObjectMeta{Namespace: id.Namespace, Name: id.Name},
		Spec: policyv1alpha1.PropagationSpec{
			Placement: policyv1alpha1.Placement{
				ClusterAffinity: &policyv1alpha1.ClusterAffinity{ClusterNames: members}, ClusterTolerations: Kept.Tolerations(),
			},
			ConflictResolution: policyv1alpha1.ConflictAbort, PreserveResourcesOnDeletion: new(true),
		},
	}
}

// IsManagedKey reports whether a label or annotation is one that a control plane puts on the objects it manages.
func IsManagedKey(key string) bool {
	switch prefix, _, _ := strings.Cut(key, "/"); prefix {
	case "propagationpolicy.karmada.io", "clusterpropagationpolicy.karmada.io",
		"resourcebinding.karmada.io", "clusterresourcebinding.karmada.io", "work.karmada.io":
		return true
	case "resourcetemplate.karmada.io":
		return key != util.RetainReplicasLabel && key != workv1alpha2.DeletionProtectionLabelKey // users set these two
	}
	return key == util.ManagedByKarmadaLabel
}

// IsKarmadaKey reports whether a label or an annotation is in one of Karmada's domains.
func IsKarmadaKey(key string) bool {
	prefix, _, found := strings.Cut(key, "/")
	return found && strings.HasSuffix("."+prefix, ".karmada.io")
}

package graph

import (
	"slices"
	"strings"

	"github.com/karmada-io/karmada/pkg/util"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// neverPropagated has the kinds that Karmada's detector ignores.
var neverPropagated = util.NewSkippedResourceConfig()

func isNeverPropagated(kind schema.GroupVersionKind) bool {
	return neverPropagated.GroupDisabled(kind.Group) || neverPropagated.GroupVersionDisabled(kind.GroupVersion()) || neverPropagated.GroupVersionKindDisabled(kind)
}

// localKinds describe one cluster's machines, addresses or requests. In the control plane they would be false, or be acted on.
var localKinds = sets.New(
	"Node", "CSINode.storage.k8s.io", "VolumeAttachment.storage.k8s.io", "CSIStorageCapacity.storage.k8s.io", "ResourceSlice.resource.k8s.io",
	"IPAddress.networking.k8s.io", "ServiceCIDR.networking.k8s.io", "CertificateSigningRequest.certificates.k8s.io",
)

// rewrittenBy maps an annotation to the controller that then writes into the object's content, without owning it.
var rewrittenBy = map[string]string{
	"cert-manager.io/certificate-name":              "cert-manager",
	"cert-manager.io/inject-ca-from":                "cert-manager",
	"cert-manager.io/inject-ca-from-secret":         "cert-manager",
	"cert-manager.io/inject-apiserver-ca":           "cert-manager",
	"service.beta.openshift.io/inject-cabundle":     "OpenShift",
	"argo-rollouts.argoproj.io/managed-by-rollouts": "Argo Rollouts",
	"control-plane.alpha.kubernetes.io/leader":      "a leader election",
}

// WhyNotPromotable says why a live object must be left to the member, or returns "".
func WhyNotPromotable(live *unstructured.Unstructured) string {
	ref := objects.RefOf(live)
	namespace := ref.Namespace
	if ref.GroupKind == objects.NamespaceKind {
		namespace = ref.Name
	}
	switch writer := writerOf(live); {
	case live.GetDeletionTimestamp() != nil:
		return "it is being deleted on the member"
	case writer != "":
		return writer + " keeps it up to date on the member, and Karmada would undo its changes"
	case karmadaapi.IsReserved(namespace):
		return "Karmada propagates nothing in namespace " + namespace
	case isNeverPropagated(live.GroupVersionKind()):
		return "Karmada never propagates this kind"
	case localKinds.Has(ref.GroupKind.String()):
		return "it describes one cluster only"
	case isToken(live):
		return "it is a token that only this member accepts"
	case IsBuiltIn(live):
		return "every cluster creates its own"
	}
	return ""
}

// KeepsStatusHint is for an object that LosesStatus.
const KeepsStatusHint = "Give the kind a ResourceInterpreterCustomization whose retention rule copies the status, or leave it to the member."

// LosesStatus reports whether promoting an object would erase its status. A promotion does not write to one that Karmada manages already.
func (g *Graph) LosesStatus(on *objects.Cluster, live *unstructured.Unstructured) bool {
	return !objects.IsManaged(live) && g.Interpreter.ErasesStatus(on, live)
}

func isToken(object *unstructured.Unstructured) bool {
	return objects.RefOf(object).GroupKind == objects.SecretKind && object.Object["type"] == string(corev1.SecretTypeServiceAccountToken)
}

// writerOf names what changes an object's content on the member, or returns "".
func writerOf(live *unstructured.Unstructured) string {
	kind := objects.RefOf(live).GroupKind
	if owner := metav1.GetControllerOf(live); owner != nil {
		return owner.Kind + " " + owner.Name
	}
	if kind == objects.ClusterRoleKind && objects.HasField(live, "aggregationRule") {
		return "its aggregationRule"
	}
	if kind.String() == "Endpoints" && (live.GetLabels()["endpoints.kubernetes.io/managed-by"] != "" ||
		live.GetAnnotations()[corev1.EndpointsLastChangeTriggerTime] != "") {
		return "its Service"
	}
	if kind == objects.CRDKind { // it cannot be left out, so the plan has a conflict instead
		return ""
	}
	return RewriterOf(live)
}

// RewriterOf names the controller that an annotation lets write into an object, or returns "".
func RewriterOf(live *unstructured.Unstructured) string {
	for key := range live.GetAnnotations() {
		if writer := rewrittenBy[key]; writer != "" {
			return writer
		}
	}
	return ""
}

// IsBuiltIn reports whether a cluster creates an object by itself.
func IsBuiltIn(object *unstructured.Unstructured) bool {
	switch ref := objects.RefOf(object); ref.GroupKind.String() {
	case "ConfigMap":
		return ref.Name == "kube-root-ca.crt" || ref.Name == "istio-ca-root-cert"
	case "Secret":
		return isToken(object)
	case "Service", "Endpoints", "EndpointSlice.discovery.k8s.io":
		return ref.Namespace == metav1.NamespaceDefault && ref.Name == "kubernetes"
	case "PriorityClass.scheduling.k8s.io":
		return strings.HasPrefix(ref.Name, "system-")
	}
	labels := object.GetLabels()
	return labels["kubernetes.io/bootstrapping"] != "" || labels["kube-aggregator.kubernetes.io/automanaged"] != "" ||
		labels[karmadaapi.HiddenLabel] == karmadaapi.HiddenUserBinding ||
		object.GetAnnotations()["apf.kubernetes.io/autoupdate-spec"] == "true"
}

// IsUnchangedDefaultAccount reports whether an object is the ServiceAccount that every namespace gets.
func IsUnchangedDefaultAccount(object *unstructured.Unstructured) bool {
	if objects.RefOf(object).GroupKind != objects.AccountKind || object.GetName() != "default" {
		return false
	}
	plain := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ServiceAccount"}}
	return len(object.GetAnnotations())+len(object.GetLabels())+len(objects.Differences(object, plain)) == 0
}

// hasFinished is true of a Job that has failed too, and from the moment that its outcome is certain.
func hasFinished(object *unstructured.Unstructured) bool {
	switch objects.RefOf(object).GroupKind {
	case objects.PodKind:
		phase, _, _ := unstructured.NestedString(object.Object, "status", "phase")
		return phase == string(corev1.PodSucceeded) || phase == string(corev1.PodFailed)
	case objects.JobKind:
		job, _ := objects.Decode[batchv1.Job](object)
		return job != nil && (job.Status.CompletionTime != nil || slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
			return c.Status == corev1.ConditionTrue && c.Type != batchv1.JobSuspended
		}))
	}
	return false
}

func isHelmRecord(object *unstructured.Unstructured) bool {
	kind := objects.RefOf(object).GroupKind
	return (kind == objects.SecretKind || kind == objects.ConfigMapKind) &&
		(object.Object["type"] == "helm.sh/release.v1" || strings.HasPrefix(object.GetName(), "sh.helm.release.v1."))
}

const keptUpToDate = "kept up to date by the member"

// whyLeftOut says why a whole namespace is promoted without one of its objects, or returns "". Its reasons suit many objects at once.
func whyLeftOut(live *unstructured.Unstructured) string {
	switch {
	case live.GetDeletionTimestamp() != nil:
		return "being deleted"
	case isNeverPropagated(live.GroupVersionKind()), karmadaapi.IsReserved(live.GetNamespace()):
		return "never propagated by Karmada"
	case writerOf(live) != "":
		return keptUpToDate
	case len(live.GetOwnerReferences()) > 0:
		return "owned by another object on the member"
	case localKinds.Has(objects.RefOf(live).GroupKind.String()):
		return "true of this member only"
	case isToken(live):
		return "a token that only this member accepts"
	case IsBuiltIn(live), IsUnchangedDefaultAccount(live):
		return "created by every cluster"
	case isHelmRecord(live):
		return "Helm's record of a release"
	case hasFinished(live):
		return "finished, and would run again on another member"
	}
	return ""
}

// whyNotATemplate is whyLeftOut for the objects of the control plane.
func whyNotATemplate(object *unstructured.Unstructured) string {
	if isNeverPropagated(object.GroupVersionKind()) || IsBuiltIn(object) || IsUnchangedDefaultAccount(object) {
		return "not a template"
	}
	return ""
}

// DeployerOf names the tool that put an object on the member and will write to it again, or returns "".
func DeployerOf(live *unstructured.Unstructured) string {
	if deployer, found := kube.DeployerOf(live); found {
		return deployer.String()
	}
	if release := live.GetAnnotations()["meta.helm.sh/release-name"]; release != "" {
		return "Helm release " + release
	}
	return ""
}

package objects

import (
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	configv1alpha1 "github.com/karmada-io/karmada/pkg/apis/config/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Class says how an object may be placed. Each policy that karmada-install makes holds objects of one class.
type Class string

// The classes.
const (
	// Kept is what workloads need, such as their Namespace, configuration and Services. It gets more members, and never loses one.
	Kept Class = "kept"
	// Movable is a workload that holds no data.
	Movable Class = "movable"
	// Pinned stays on its members, whatever happens to them.
	Pinned Class = "pinned"
)

// Classes lists them all.
var Classes = []Class{Movable, Kept, Pinned}

// ClassOf judges an object. For one that is pinned it also says why.
func (in *Interpreter) ClassOf(object *unstructured.Unstructured) (Class, string) {
	kind := RefOf(object).GroupKind
	switch {
	case IsPrerequisite(kind):
		return Kept, ""
	case kind == ClaimKind || kind == VolumeKind:
		return Pinned, "it holds data"
	case kind.Kind == StatefulSetKind.Kind || hasKey(object.Object["spec"], storageFields...):
		return Pinned, "it stays with its data"
	case kind == CronJobKind:
		return Pinned, "on a second member it would run twice"
	case kind == JobKind || kind == PodKind:
		return Pinned, "on another member it would run again"
	case kind == DaemonSetKind:
		return Movable, ""
	case hasKey(object.Object["spec"], "hostPath"):
		return Pinned, "it uses a directory of its nodes"
	case kind == DeploymentKind || HasField(object, "spec", "replicas") && HasField(object, "spec", "template", "spec", "containers"):
		return Movable, ""
	case in.hasReplicas(object.GroupVersionKind()):
		return Pinned, "it is not known whether its kind holds data"
	}
	return Kept, ""
}

// storageFields are the names by which pods, and the custom resources of most operators, ask for a volume.
var storageFields = []string{"claimName", "volumeClaimTemplates", "storageClassName", "storageClass"}

// hasKey looks at any depth. It leaves out a pod's ephemeral volumes, which end with the pod anyway.
func hasKey(value any, keys ...string) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, func(element any) bool { return hasKey(element, keys...) })
	case map[string]any:
		for key, content := range value {
			if key != "ephemeral" && (slices.Contains(keys, key) || hasKey(content, keys...)) {
				return true
			}
		}
	}
	return false
}

func (in *Interpreter) hasReplicas(kind schema.GroupVersionKind) bool {
	const operation = configv1alpha1.InterpreterOperationInterpretReplica
	return in.custom.HookEnabled(kind, operation) || in.thirdParty.HookEnabled(kind, operation)
}

// laterKinds are those that a policy for a whole namespace also selects when they are created later. Their dependencies follow them.
var laterKinds = map[Class][]schema.GroupKind{
	Movable: {DeploymentKind, DaemonSetKind},
	Pinned:  {StatefulSetKind, CronJobKind, JobKind, ClaimKind},
	Kept:    {ServiceKind, {Group: networkingv1.GroupName, Kind: "Ingress"}},
}

// LaterSelectors returns the selectors for those kinds, without any that a policy of karmada-install's has already.
func (r *Related) LaterSelectors(class Class, namespace string) (selectors []policyv1alpha1.ResourceSelector) {
	for _, kind := range laterKinds[class] {
		selector := policyv1alpha1.ResourceSelector{APIVersion: kind.WithVersion("v1").GroupVersion().String(), Kind: kind.Kind, Namespace: namespace}
		if !slices.ContainsFunc(r.Policies, func(policy *policyv1alpha1.PropagationPolicy) bool {
			return IsPromotion(policy) && slices.Contains(policy.Spec.ResourceSelectors, selector)
		}) {
			selectors = append(selectors, selector)
		}
	}
	return selectors
}

// NameSuffix ends the name of a policy for this class. The movable workloads have the application's own name.
func (c Class) NameSuffix() string {
	if c == Movable {
		return ""
	}
	return "-" + string(c)
}

// WithoutClass is a policy's name without its NameSuffix.
func WithoutClass(name string) string {
	return strings.TrimSuffix(strings.TrimSuffix(name, Kept.NameSuffix()), Pinned.NameSuffix())
}

// Tolerations keep every taint from evicting an object. A movable one is not sent to a member that has been closed,
// unless that is one of the members that run it already.
func (c Class) Tolerations(running ...*clusterv1alpha1.Cluster) []corev1.Toleration {
	if c != Movable {
		return []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	tolerations := []corev1.Toleration{{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute}}
	for _, record := range running {
		for _, taint := range record.Spec.Taints {
			toleration := corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists, Effect: taint.Effect}
			if taint.Effect == corev1.TaintEffectNoSchedule && !IsKarmadaKey(taint.Key) && !slices.Contains(tolerations, toleration) {
				tolerations = append(tolerations, toleration)
			}
		}
	}
	return tolerations
}

package kube

import (
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// WhyNotOn says why a pod could not run on a node, or returns "" if it could. Free resources are not counted.
func WhyNotOn(node *corev1.Node, pod *corev1.PodSpec) string {
	switch system := node.Labels[corev1.LabelOSStable]; {
	case node.Spec.Unschedulable:
		return "is cordoned"
	case ReadyCondition(node).Status != corev1.ConditionTrue:
		return notReady(node)
	case system != "" && system != "linux":
		return "runs " + system
	}
	// Taints come first, as for the scheduler: otherwise a pod that is pinned to one node would report its selector for all the others.
	binding := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	if taint, found := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, pod.Tolerations, binding, true); found {
		return "has the taint " + taint.ToString()
	}
	if match, _ := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *pod}).Match(node); !match {
		return "does not match the node selector or affinity"
	}
	return ""
}

// ReadyCondition is the zero value for a node that has never reported.
func ReadyCondition(node *corev1.Node) corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition
		}
	}
	return corev1.NodeCondition{}
}

func notReady(node *corev1.Node) string {
	if message := ReadyCondition(node).Message; message != "" {
		return "is not Ready (" + strings.TrimSuffix(message, ".") + ")"
	}
	return "is not Ready"
}

// startupTaints are put on a new node by Kubernetes, a cloud provider or a network plugin, which also remove them.
var startupTaints = []string{
	corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeNetworkUnavailable,
	"node.cloudprovider.kubernetes.io/uninitialized", "node.cluster.x-k8s.io/uninitialized",
	"node.cilium.io/agent-not-ready", "karpenter.sh/unregistered",
}

func isStartupTaint(taint corev1.Taint) bool { return slices.Contains(startupTaints, taint.Key) }

// WhyStarting names a state that every node passes through when it starts, or returns "".
func WhyStarting(node *corev1.Node) string {
	if ReadyCondition(node).Status != corev1.ConditionTrue {
		return notReady(node)
	}
	if i := slices.IndexFunc(node.Spec.Taints, isStartupTaint); i >= 0 {
		return "has the taint " + node.Spec.Taints[i].ToString()
	}
	return ""
}

// restartTime is how long a silent kubelet may still be restarting.
const restartTime = 5 * time.Minute

// AsStarted returns the node as it will be once it has started. One that has long been silent is returned as it is.
func AsStarted(node corev1.Node, now time.Time) corev1.Node {
	if ready := ReadyCondition(&node); ready.Status == corev1.ConditionUnknown && now.Sub(ready.LastTransitionTime.Time) > restartTime {
		return node
	}
	node.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), isStartupTaint)
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	return node
}

// CouldRun reports whether the scheduler could place a pod on a node.
func CouldRun(node *corev1.Node, pod *corev1.PodSpec) bool { return WhyNotOn(node, pod) == "" }

// PodReady reports whether a pod is Ready and not being deleted.
func PodReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

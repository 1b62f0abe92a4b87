package kube

import (
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// WhyNotOn says why a pod could not run on a node, or returns "" if it could. Free resources are not counted.
func WhyNotOn(node *corev1.Node, pod *corev1.PodSpec) string {
	ready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
	switch system := node.Labels[corev1.LabelOSStable]; {
	case !ready:
		return "is not Ready"
	case node.Spec.Unschedulable:
		return "is cordoned"
	case system != "" && system != "linux":
		return "runs " + system
	}
	if match, _ := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *pod}).Match(node); !match {
		return "does not match the node selector or affinity"
	}
	binding := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	if taint, found := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, pod.Tolerations, binding, true); found {
		return "has the taint " + taint.ToString()
	}
	return ""
}

// CouldRun reports whether the scheduler could place a pod on a node.
func CouldRun(node *corev1.Node, pod *corev1.PodSpec) bool { return WhyNotOn(node, pod) == "" }

// PodReady reports whether a pod is Ready and not on its way out.
func PodReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

package diagnose

import (
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Claim explains a claim that is not bound. Its events are oldest first, and often of type Normal.
func Claim(claim *corev1.PersistentVolumeClaim, events []*corev1.Event) Finding {
	finding := Finding{MayHeal, fmt.Sprintf("claim %s is not bound", claim.Name),
		"Check --storage-classes-name and that its provisioner runs, or create a matching PersistentVolume."}
	if len(events) == 0 {
		finding.Severity = Starting
		return finding
	}
	telling := events[len(events)-1]
	for _, event := range events {
		if event.Type == corev1.EventTypeWarning {
			telling = event
		}
	}
	if telling.Reason == "WaitForFirstConsumer" { // then the pod has the reason
		finding.Severity = Starting
	}
	finding.Cause += fmt.Sprintf(": %s: %s", telling.Reason, clip(telling.Message))
	return finding
}

var turnedAway = regexp.MustCompile(`Unable to authenticate the request|Failed to make webhook auth`)

// Refusing explains a ready pod that turns requests away, if its log says why.
func Refusing(e Evidence) Finding {
	line := lastMatch(e.Log, turnedAway)
	if line == "" {
		return Finding{}
	}
	return Finding{MayHeal, fmt.Sprintf("pod %s refuses requests, and logs: %s", e.Pod.Name, line), "Check its extra arguments. " + e.logsHint()}
}

const (
	// NeedsScopedQuota is how the API server refuses a priority class in a namespace that has no quota for it.
	NeedsScopedQuota = "insufficient quota to match these scopes"
	// PriorityClassHint is for a class that the host does not allow.
	PriorityClassHint = "Choose another class with --priority-class, or one for each component with --<component>-priority-class. An empty one means none."
)

// Refusal explains the API server's words when it would not create a pod.
func Refusal(message string) Finding {
	_, reason, found := strings.Cut(message, " is forbidden: ")
	if !found {
		reason = message
	}
	finding := Finding{MayHeal, "its pods are refused: " + clip(reason), "An admission policy or webhook of the host refuses them; ask its administrator."}
	switch {
	case strings.Contains(message, "violates PodSecurity"):
		finding.Severity = Fatal
		finding.Hint = "Use --etcd-storage-mode PVC, which needs no privilege, or label the namespace pod-security.kubernetes.io/enforce=privileged."
	case strings.Contains(message, "denied the request"), strings.Contains(message, "denied request"):
		finding.Severity = Fatal
		if strings.Contains(strings.ToLower(message), "hostpath") {
			finding.Hint = "The host does not allow a hostPath: use --etcd-storage-mode PVC."
		}
	case strings.Contains(message, "PriorityClass"):
		finding.Hint = PriorityClassHint
	case strings.Contains(message, "quota"):
		finding.Hint = "Raise the namespace's ResourceQuota, or set the components' resources in the config file to fit it. If it is for a priority class, choose another with --priority-class."
	case strings.Contains(message, " is invalid: "):
		finding.Severity, finding.Hint = Fatal, "Mend that setting of the component."
	}
	return finding
}

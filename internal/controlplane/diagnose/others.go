package diagnose

import (
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// Claim explains a claim that is not bound. Its events are oldest first, and often of type Normal.
func Claim(claim *corev1.PersistentVolumeClaim, events []*corev1.Event) fault.Finding {
	finding := fault.Warning.Findingf("claim %s is not bound", claim.Name).
		WithHint("Check --storage-classes-name and that its provisioner runs, or create a matching PersistentVolume.")
	if len(events) == 0 {
		finding.Severity = fault.Info
		return finding
	}
	relevant := events[len(events)-1]
	for _, event := range events {
		if event.Type == corev1.EventTypeWarning {
			relevant = event
		}
	}
	if relevant.Reason == "WaitForFirstConsumer" { // the pod's own events then have the reason
		finding.Severity = fault.Info
	}
	finding.Cause += fmt.Sprintf(": %s: %s", relevant.Reason, Shorten(relevant.Message))
	return finding
}

var authFailure = regexp.MustCompile(`Unable to authenticate the request|Failed to make webhook auth`)

// Refusing explains a ready pod that rejects requests, if its log says why.
func Refusing(e Evidence) fault.Finding {
	line := lastMatch(e.Log, authFailure)
	if line == "" {
		return fault.Finding{}
	}
	return fault.Warning.Findingf("pod %s refuses requests, and logs: %s", e.Pod.Name, line).WithHint("Check its extra arguments. " + e.logsHint())
}

const (
	// NeedsScopedQuota is how the API server refuses a priority class in a namespace that has no quota for it.
	NeedsScopedQuota = "insufficient quota to match these scopes"
	// PriorityClassHint is for a class that the host does not allow.
	PriorityClassHint = "Choose another class with --priority-class, or one for each component with --<component>-priority-class. An empty one means none."
)

// Refusal explains the API server's message when it would not create a pod.
func Refusal(message string) fault.Finding {
	_, reason, found := strings.Cut(message, " is forbidden: ")
	if !found {
		reason = message
	}
	finding := fault.Warning.Findingf("its pods are refused: %s", Shorten(reason)).
		WithHint("An admission policy or webhook of the host refuses them; ask its administrator.")
	switch {
	case strings.Contains(message, "violates PodSecurity"):
		finding.Severity = fault.Fatal
		finding.Hint = "Use --etcd-storage-mode PVC, which needs no privilege, or label the namespace pod-security.kubernetes.io/enforce=privileged."
	case strings.Contains(message, "denied the request"), strings.Contains(message, "denied request"):
		finding.Severity = fault.Fatal
		if strings.Contains(strings.ToLower(message), "hostpath") {
			finding.Hint = "The host does not allow a hostPath: use --etcd-storage-mode PVC."
		}
	case strings.Contains(message, "PriorityClass"):
		finding.Hint = PriorityClassHint
	case strings.Contains(message, "quota"):
		finding.Hint = "Raise the namespace's ResourceQuota, or set the components' resources in the config file to fit it. " +
			"If it is for a priority class, choose another with --priority-class."
	case strings.Contains(message, " is invalid: "):
		finding.Severity, finding.Hint = fault.Fatal, "Fix that setting of the component."
	}
	return finding
}

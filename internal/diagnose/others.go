package diagnose

import (
	"fmt"
	"regexp"
	"slices"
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
	if i := slices.IndexFunc(events, func(e *corev1.Event) bool { return e.Type == corev1.EventTypeWarning }); i >= 0 {
		telling = events[i]
	}
	if telling.Reason == "WaitForFirstConsumer" { // then the pod has the reason
		finding.Severity = Starting
	}
	finding.Cause += fmt.Sprintf(": %s: %s", telling.Reason, clip(telling.Message))
	return finding
}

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
	case strings.Contains(message, "PriorityClass"):
		finding.Hint = "Choose another class with the --<component>-priority-class flags; an empty one means none."
	case strings.Contains(message, "quota"):
		finding.Hint = "Raise the namespace's ResourceQuota, or set the components' resources in the config file to fit it."
	case strings.Contains(message, "denied"), strings.Contains(message, " is invalid: "):
		finding.Severity = Fatal
	}
	return finding
}

var secrets = regexp.MustCompile(`(?is)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|$)` +
	`|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+` +
	`|(bearer |(?:password|secret|token)"?=\\?"?|://[^\s:/@]+:)[^\s"@\\]+(@?)`)

// Redact hides what looks like a credential in text that a pod wrote.
func Redact(text string) string {
	return secrets.ReplaceAllStringFunc(text, func(match string) string {
		parts := secrets.FindStringSubmatch(match)
		if strings.HasPrefix(parts[2], "://") && parts[3] == "" { // a host and port, not a user and password
			return match
		}
		return parts[2] + "[redacted]" + parts[3]
	})
}

package diagnose

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// Crash names a container run that failed, so that its log can be fetched.
type Crash struct {
	Container, ID string
	// Previous is set if the container has been restarted since, or waits to be.
	Previous bool
}

// LastCrash returns the failed run that explains a pod, if there is one.
func LastCrash(pod *corev1.Pod) (Crash, bool) {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if failure := lastFailure(pod, status); failure != nil && !status.Ready {
			return Crash{Container: status.Name, ID: failure.ContainerID, Previous: status.State.Terminated == nil}, true
		}
	}
	return Crash{}, false
}

func lastFailure(pod *corev1.Pod, status corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	if ended := status.State.Terminated; ended != nil && ended.ExitCode == 0 && status.RestartCount == 0 {
		return nil
	}
	// A container that has since been ready is not explained by its earlier crashes.
	if running := status.State.Running; running != nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.ContainersReady && c.LastTransitionTime.After(running.StartedAt.Time)
	}) {
		return nil
	}
	return cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
}

var (
	badArgument = regexp.MustCompile(`(?i)unknown (shorthand )?flag|unknown command|flag provided but not defined|flag needs an argument|` +
		`invalid argument "|invalid (boolean )?value|does not take any arguments|unrecognized feature gate`)
	noDNS  = regexp.MustCompile(`lookup \S+.*(i/o timeout|no such host|server misbehaving|connection refused)`)
	noPeer = regexp.MustCompile(`(?i)connection refused|i/o timeout|context deadline exceeded|no route to host|connection reset|` +
		`leader ?election lost|unable to handle the request|failed to wait for apiserver being healthy`)
	badTLS   = regexp.MustCompile(`x509: |tls: `)
	noAccess = regexp.MustCompile(`(?i)permission denied|read-only file system`)
)

func (e Evidence) crash(status corev1.ContainerStatus) fault.Finding {
	finding := e.exit(status)
	if e.Pod.Spec.RestartPolicy == corev1.RestartPolicyNever { // its Job decides whether to try again
		finding.Severity = fault.Warning
	}
	return finding
}

func (e Evidence) exit(status corev1.ContainerStatus) fault.Finding {
	failure := lastFailure(e.Pod, status)
	if failure.Reason == "OOMKilled" || failure.Reason == "StartError" && strings.Contains(failure.Message, "OOM-killed") {
		return fault.Fatal.Findingf("pod %s ran out of memory (OOMKilled)%s", e.Pod.Name, e.memoryLimit(status.Name)).
			WithHint("Raise the component's resources.limits.memory in the config file, or give the node more memory.")
	}
	if failure.Reason == "Unknown" { // the runtime found it gone; its log ends wherever the node stopped
		return fault.Info.Findingf("pod %s is starting again after a restart of node %s", e.Pod.Name, e.Pod.Spec.NodeName).WithHint(e.logsHint())
	}
	log := cmp.Or(e.Log, failure.Message)
	line := errorLine(log)
	finding := fault.Warning.Findingf("pod %s exited with code %d: %s", e.Pod.Name, failure.ExitCode, cmp.Or(line, "it logged nothing")).WithHint(e.logsHint())
	// Of a container that is down, logs shows the last run, and the one before that may be gone.
	if status.State.Running != nil {
		finding.Hint += " --previous"
	}
	failedBefore := status.RestartCount > 1 || status.RestartCount == 1 && status.State.Running == nil

	switch {
	case failure.Reason == "StartError":
		finding.Severity, finding.Hint = fault.Fatal, "Check that the image is the right one for this component."
		finding.Cause = fmt.Sprintf("pod %s cannot start: %s", e.Pod.Name, Shorten(failure.Message))
	case badArgument.MatchString(line):
		finding.Severity, finding.Hint = fault.Fatal, argumentHint(config.Name(status.Name), line)
	case noAccess.MatchString(line):
		finding.Severity, finding.Hint = fault.Fatal, "The pod runs as user 65532 on a read-only root, so it can write only to a volume which allows that user."
	case noPeer.MatchString(line) || noDNS.MatchString(line):
		// The last line of a server that gave up waiting rarely says what for.
		if earlier := lastMatch(log, noDNS, badTLS, noPeer); earlier != line {
			finding.Cause += "; before that: " + earlier
		}
		finding.Hint = "It cannot reach something that it needs. Check that address, cluster DNS and network policies. " + finding.Hint
	case failedBefore && failure.ExitCode != 137 && failure.ExitCode != 255: // these two exit codes come from a kill or a node's restart
		finding.Severity = fault.Fatal
	}
	return finding
}

// argumentHint names the settings from which a component gets the argument that it has refused.
func argumentHint(component config.Name, refusal string) string {
	key := component.Key()
	switch {
	case key == "":
		return "Fix that argument."
	case strings.Contains(refusal, "feature gate") || strings.Contains(refusal, "feature-gates"):
		keys := key + ".featureGates"
		if component.HasKarmadaGates() {
			keys = "featureGates (--feature-gates), in " + keys
		}
		return fmt.Sprintf("Fix that gate where you have set it: in %s or in that component's extraArgs. Then run again with the config file.", keys)
	case slices.Contains(config.MemberComponentNames, component):
		return fmt.Sprintf("Fix that argument in %s.extraArgs of the config file.", key)
	}
	return fmt.Sprintf(`Fix that argument in %s.extraArgs. Extra arguments are remembered between runs; to drop them, pass --%s-extra-args="".`,
		key, component.FlagPrefix())
}

func (e Evidence) memoryLimit(container string) string {
	for _, c := range e.Pod.Spec.Containers {
		if limit := c.Resources.Limits.Memory(); c.Name == container && !limit.IsZero() {
			return " at its limit of " + limit.String()
		}
	}
	return ""
}

var (
	finalError = regexp.MustCompile(`^(panic: |fatal error: |Error: |error: |F\d{4} |E\d{4} .*"command failed")|"level":"(fatal|panic)"`)
	anyError   = regexp.MustCompile(`^E\d{4} |"level":"error"`)
	klogHeader = regexp.MustCompile(`^[IWEF]\d{4} [\d:.]+ +\d+ [^\]]+\] `)
)

// errorLine picks the line of a crashed program's log that says why. It is rarely the last: a usage text or a stack follows it.
func errorLine(log string) string {
	for line := range strings.Lines(log) {
		if badArgument.MatchString(line) && !strings.HasPrefix(line, " ") && !strings.HasPrefix(line, "\t") && !isOrdinaryLine(line) {
			return cleanLine(line)
		}
	}
	return lastMatch(log, finalError, anyError, regexp.MustCompile(`\S`))
}

// isOrdinaryLine finds the lines that a running server logs, which may mention an invalid value of some object's.
func isOrdinaryLine(line string) bool {
	return klogHeader.MatchString(line) && !finalError.MatchString(line)
}

// lastMatch returns the last line that matches the first pattern to match any.
func lastMatch(log string, patterns ...*regexp.Regexp) string {
	lines := slices.Collect(strings.Lines(log))
	for _, pattern := range patterns {
		for _, line := range slices.Backward(lines) {
			if pattern.MatchString(line) {
				return cleanLine(line)
			}
		}
	}
	return ""
}

// cleanLine strips klog's header and quotes, and unpacks etcd's JSON.
func cleanLine(line string) string {
	var entry struct{ Msg, Error string }
	if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg != "" {
		line = strings.TrimSuffix(entry.Msg+": "+entry.Error, ": ")
	}
	line = klogHeader.ReplaceAllString(line, "")
	if quoted, found := strings.CutPrefix(strings.TrimSpace(line), `"command failed" err=`); found {
		if reason, err := strconv.Unquote(quoted); err == nil {
			line = reason
		}
	}
	if _, reason, found := strings.Cut(line, " Err: "); found { // gRPC puts a dump of the address first
		line = reason
	}
	return Shorten(line)
}

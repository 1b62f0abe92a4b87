// Package diagnose turns pod states, events and log tails into a cause and a hint. It sends no requests.
package diagnose

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// Severity orders findings: the gravest among a workload's pods is the one shown.
type Severity int

// The severities, mildest first.
const (
	// Starting is the normal course of things.
	Starting Severity = iota
	// Pulling is not our own work, and pauses the step's clock.
	Pulling
	// MayHeal is shown live, and is the error if the clock runs out.
	MayHeal
	// Fatal fails the step at once.
	Fatal
)

// Finding explains why something is not ready.
type Finding struct {
	Severity Severity
	Cause    string
	Hint     string
}

// Gravest returns the first finding of the highest severity.
func Gravest(findings ...Finding) Finding {
	var gravest Finding
	for _, finding := range findings {
		if gravest.Cause == "" || finding.Cause != "" && finding.Severity > gravest.Severity {
			gravest = finding
		}
	}
	return gravest
}

// Evidence is what the cluster shows of one pod.
type Evidence struct {
	Pod *corev1.Pod
	// Events are the pod's, oldest first.
	Events []*corev1.Event
	// Log is the tail of the run that Crash returned, if any.
	Log string
	// Commands builds the kubectl commands of the hints.
	Commands cmdline.Target
}

// Pod explains a pod that is not ready.
func Pod(e Evidence) Finding {
	pod := e.Pod
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			reason, _, _ := strings.Cut(condition.Message, " preemption:")
			reason, _, _ = strings.Cut(reason, " no new claims")
			return Finding{MayHeal, fmt.Sprintf("pod %s is unschedulable: %s", pod.Name, strings.TrimSuffix(clip(reason), ".")),
				"Free or add a node, or relax the component's resources, nodeSelector, tolerations or affinity."}
		}
	}
	var findings []Finding
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		findings = append(findings, e.container(status))
	}
	waiting := Finding{Starting, fmt.Sprintf("starting pod %s on node %s", pod.Name, pod.Spec.NodeName), e.describeHint()}
	if pod.Spec.NodeName == "" {
		waiting.Cause = "waiting for the scheduler to place pod " + pod.Name
	}
	return Gravest(append(findings, waiting)...)
}

func (e Evidence) container(status corev1.ContainerStatus) Finding {
	waiting := cmp.Or(status.State.Waiting, &corev1.ContainerStateWaiting{})
	switch waiting.Reason {
	case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull":
		return e.unpullable(status.Image, waiting)
	case "CreateContainerConfigError", "CreateContainerError":
		return Finding{MayHeal, fmt.Sprintf("pod %s cannot create its container: %s", e.Pod.Name, clip(waiting.Message)), e.describeHint()}
	}
	switch {
	case status.Ready:
		return Finding{}
	case lastFailure(e.Pod, status) != nil:
		return e.crash(status)
	case status.State.Running != nil:
		if probe := e.latest("Unhealthy"); probe != nil {
			return Finding{Starting, fmt.Sprintf("pod %s is not ready: %s", e.Pod.Name, probeReason(probe.Message)), e.logsHint()}
		}
		return Finding{Starting, fmt.Sprintf("pod %s is running, and not ready yet", e.Pod.Name), e.logsHint()}
	case status.State.Waiting != nil:
		return e.creating(status.Image)
	}
	return Finding{}
}

func (e Evidence) creating(image string) Finding {
	if e.pullsUnderWay() > 0 {
		return Finding{Pulling, fmt.Sprintf("node %s is pulling %s", e.Pod.Spec.NodeName, image), ""}
	}
	if e.latest("Pulled") != nil {
		return Finding{}
	}
	if sandbox := e.latest("FailedCreatePodSandBox", "NetworkNotReady"); sandbox != nil {
		return Finding{MayHeal, fmt.Sprintf("the sandbox of pod %s cannot start on node %s: %s", e.Pod.Name, e.Pod.Spec.NodeName, runtimeWords(sandbox.Message)),
			"Check the node's network plugin and pause image, and that the pod's memory limit is not tiny."}
	}
	if volume := e.latest("FailedMount", "FailedAttachVolume"); volume != nil {
		return Finding{MayHeal, fmt.Sprintf("pod %s cannot mount a volume: %s", e.Pod.Name, clip(volume.Message)), e.describeHint()}
	}
	return Finding{}
}

// pullsUnderWay counts, because events have only whole seconds to order them by.
func (e Evidence) pullsUnderWay() (open int32) {
	for _, event := range e.Events {
		switch times := max(event.Count, 1); {
		case event.Reason == "Pulling":
			open += times
		case strings.HasPrefix(event.Message, "Successfully pulled"), strings.HasPrefix(event.Message, "Failed to pull"):
			open -= times
		}
	}
	return open
}

// pullWrapping is how the kubelet and containerd each repeat the image's name.
var pullWrapping = regexp.MustCompile(`(?i)failed to (pull image|pull and unpack image|resolve reference|resolve image) "[^"]*": `)

var hopelessPull = regexp.MustCompile(`(?i)not found|manifest unknown|denied|unauthorized|forbidden|authorization failed|no match for platform|x509|no space left`)

func (e Evidence) unpullable(image string, waiting *corev1.ContainerStateWaiting) Finding {
	if e.pullsUnderWay() > 0 && waiting.Reason == "ImagePullBackOff" {
		return e.creating(image)
	}
	words := waiting.Message
	for _, event := range e.Events { // while it backs off, only the event has the registry's words
		if strings.HasPrefix(event.Message, "Failed to pull") {
			words = event.Message
		}
	}
	words = strings.Replace(pullWrapping.ReplaceAllString(words, ""), image+": ", "", 1)
	finding := Finding{MayHeal, fmt.Sprintf("node %s cannot pull %s: %s", e.Pod.Spec.NodeName, image, runtimeWords(words)),
		"Check the image's name and tag, that the node reaches its registry, and --image-pull-secrets."}
	if hopelessPull.MatchString(words) || waiting.Reason == "InvalidImageName" || waiting.Reason == "ErrImageNeverPull" {
		finding.Severity = Fatal
	}
	return finding
}

func (e Evidence) latest(reasons ...string) *corev1.Event {
	for _, event := range slices.Backward(e.Events) {
		if slices.Contains(reasons, event.Reason) {
			return event
		}
	}
	return nil
}

func (e Evidence) describeHint() string {
	return fault.CommandHint("See", e.Commands.Kubectl("describe", "pod", e.Pod.Name))
}

func (e Evidence) logsHint() string {
	return fault.CommandHint("See", e.Commands.Kubectl("logs", e.Pod.Name))
}

var rpcPrefix = regexp.MustCompile(`^.*rpc error: code = \w+ desc = `)

func runtimeWords(message string) string { return clip(rpcPrefix.ReplaceAllString(message, "")) }

func probeReason(message string) string {
	if strings.Contains(message, "connection refused") {
		return "it does not listen yet"
	}
	return clip(message)
}

// clip keeps a quotation to one line of bounded length, with no credential in it.
func clip(text string) string {
	const limit = 400
	runes := []rune(strings.Join(strings.Fields(Redact(text)), " "))
	if len(runes) > limit {
		return string(runes[:limit]) + "..."
	}
	return string(runes)
}

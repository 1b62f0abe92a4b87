// Package diagnose turns pod states, events and log tails into a cause and a hint. It sends no requests.
package diagnose

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
	"github.com/karmada-install/karmada-install/internal/kube/pullerror"
)

// MostSevere returns the first finding of the highest severity.
func MostSevere(findings ...fault.Finding) fault.Finding {
	var worst fault.Finding
	for _, finding := range findings {
		if worst.Cause == "" || finding.Cause != "" && finding.Severity > worst.Severity {
			worst = finding
		}
	}
	return worst
}

// Evidence is what the cluster shows of one pod.
type Evidence struct {
	Pod *corev1.Pod
	// Events are the pod's, oldest first.
	Events []*corev1.Event
	// Log is the tail of the run that LastCrash returned, if any.
	Log string
	// Commands builds the kubectl commands of the hints.
	Commands cmdline.Target
}

// Pod explains a pod that is not ready.
func Pod(e Evidence) fault.Finding {
	pod := e.Pod
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			reason, _, _ := strings.Cut(condition.Message, " preemption:")
			reason, _, _ = strings.Cut(reason, " no new claims")
			return fault.Warning.Findingf("pod %s is unschedulable: %s", pod.Name, strings.TrimSuffix(Shorten(reason), ".")).
				WithHint("Free or add a node, or relax the component's resources, nodeSelector, tolerations or affinity.")
		}
	}
	var findings []fault.Finding
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		findings = append(findings, e.container(status))
	}
	waiting := fault.Info.Findingf("starting pod %s on node %s", pod.Name, pod.Spec.NodeName).WithHint(e.describeHint())
	if pod.Spec.NodeName == "" {
		waiting.Cause = "waiting for the scheduler to place pod " + pod.Name
	}
	return MostSevere(append(findings, waiting)...)
}

func (e Evidence) container(status corev1.ContainerStatus) fault.Finding {
	waiting := cmp.Or(status.State.Waiting, &corev1.ContainerStateWaiting{})
	switch waiting.Reason {
	case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull":
		return e.pullFailure(status.Image, waiting)
	case "CreateContainerConfigError", "CreateContainerError":
		return fault.Warning.Findingf("pod %s cannot create its container: %s", e.Pod.Name, Shorten(waiting.Message)).WithHint(e.describeHint())
	}
	switch {
	case status.Ready:
		return fault.Finding{}
	case lastFailure(e.Pod, status) != nil:
		return e.crash(status)
	case status.State.Running != nil:
		if probe := e.latest("Unhealthy"); probe != nil {
			return fault.Info.Findingf("pod %s is not ready: %s", e.Pod.Name, probeReason(probe.Message)).WithHint(e.logsHint())
		}
		return fault.Info.Findingf("pod %s is running, and not ready yet", e.Pod.Name).WithHint(e.logsHint())
	case status.State.Waiting != nil:
		return e.creating(status.Image)
	}
	return fault.Finding{}
}

func (e Evidence) creating(image string) fault.Finding {
	if e.pullsUnderWay() > 0 {
		return fault.Pulling.Findingf("node %s is pulling %s", e.Pod.Spec.NodeName, image)
	}
	if e.latest("Pulled") != nil {
		return fault.Finding{}
	}
	if sandbox := e.latest("FailedCreatePodSandBox", "NetworkNotReady"); sandbox != nil {
		return fault.Warning.Findingf("the sandbox of pod %s cannot start on node %s: %s", e.Pod.Name, e.Pod.Spec.NodeName,
			Shorten(strings.TrimPrefix(pullerror.Clean(sandbox.Message), "Failed to create pod sandbox: "))).
			WithHint("Check the node's network plugin and pause image, and that the pod's memory limit is not tiny.")
	}
	if volume := e.latest("FailedMount", "FailedAttachVolume"); volume != nil {
		return fault.Warning.Findingf("pod %s cannot mount a volume: %s", e.Pod.Name, Shorten(volume.Message)).WithHint(e.describeHint())
	}
	return fault.Finding{}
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

func (e Evidence) pullFailure(image string, waiting *corev1.ContainerStateWaiting) fault.Finding {
	if e.pullsUnderWay() > 0 && waiting.Reason == "ImagePullBackOff" {
		return e.creating(image)
	}
	message := waiting.Message
	for _, event := range e.Events { // while it backs off, only the event has the registry's message
		if strings.HasPrefix(event.Message, "Failed to pull") {
			message = event.Message
		}
	}
	finding := fault.Warning.Findingf("node %s cannot pull %s: %s", e.Pod.Spec.NodeName, image, Shorten(strings.Replace(pullerror.Clean(message), image+": ", "", 1))).
		WithHint("Check the image's name and tag, that the node reaches its registry, and --image-pull-secrets.")
	if pullerror.OfMessage(message).Permanent() || waiting.Reason == "InvalidImageName" || waiting.Reason == "ErrImageNeverPull" {
		finding.Severity = fault.Fatal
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

func probeReason(message string) string {
	if strings.Contains(message, "connection refused") {
		return "it does not listen yet"
	}
	return Shorten(message)
}

// Shorten keeps a quotation to one line of bounded length, with no credential in it.
func Shorten(text string) string {
	const limit = 400
	runes := []rune(strings.Join(strings.Fields(Redact(text)), " "))
	if len(runes) > limit {
		return string(runes[:limit]) + "..."
	}
	return string(runes)
}

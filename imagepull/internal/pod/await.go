package pod

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/pullerror"
)

// State is how far the kubelet is with a pod. Events show it up to a second before the pod's status does.
type State struct {
	// Pulling stays set once the kubelet has had to pull the image.
	Pulling bool
	Pulled  bool
	Started bool
	// Problem is a failure that the kubelet may still recover from.
	Problem string

	err error
}

// maxSandboxFailures is how often a sandbox may fail: a network plugin can be slow to start.
const maxSandboxFailures = 4

// silenceLimit is how long a kubelet may report nothing before that is shown.
const silenceLimit = 45 * time.Second

// Await watches a pod until reached says so, or until the pod fails.
// Errors of the pod rather than of its image have the class pullerror.NoAccess.
func (p Placement) Await(ctx context.Context, name string, reached func(State) bool) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	core := p.Cluster.CoreV1()
	pods := kube.Watch[*corev1.Pod](ctx, core.Pods(p.Namespace), kube.Named(name))
	events := kube.Watch[*corev1.Event](ctx, core.Events(p.Namespace), kube.Selector{Fields: "involvedObject.name=" + name})

	var failed error
	last, changed := State{}, time.Now()
	err := kube.Until(ctx, func() (bool, error) {
		pod, found := pods.Get(p.Namespace, name)
		if !found {
			return false, errors.New("the pod " + name + " was deleted")
		}
		state := read(pod, events.Items())
		if state.Pulling != last.Pulling || state.Pulled != last.Pulled {
			last, changed = state, time.Now()
		}
		if state.Problem == "" && time.Since(changed) > silenceLimit {
			state.Problem = fmt.Sprintf("the kubelet has reported nothing for over %s: the download is slow, or it has stopped", silenceLimit)
		}
		if reached(state) {
			return true, nil
		}
		failed = state.err
		return failed != nil, nil
	}, pods, events, kube.Every(5*time.Second))
	if err != nil {
		return pullerror.Mark(pullerror.NoAccess, err)
	}
	return failed
}

func read(pod *corev1.Pod, events []*corev1.Event) State {
	// A webhook may have added containers, even before the original one.
	container := pod.Labels[Label]
	var state State
	state.readStatus(pod, container)
	var sandboxFailures int32
	for _, e := range events {
		if about := e.InvolvedObject.FieldPath; about != "" && about != "spec.containers{"+container+"}" {
			continue
		}
		switch e.Reason {
		case "Pulling":
			state.Pulling = true
		case "Pulled":
			state.Pulled = true
		case "Started":
			state.Started = true
		case "Failed":
			if strings.HasPrefix(e.Message, "Failed to pull image") {
				state.err = errors.New(pullerror.Clean(e.Message))
			}
		case "FailedMount":
			if strings.Contains(e.Message, "hostPath type check failed") {
				state.blocked(e.Message)
			}
		case "FailedCreatePodSandBox":
			state.Problem = pullerror.Clean(e.Message)
			sandboxFailures += max(e.Count, 1)
			if sandboxFailures >= maxSandboxFailures {
				state.blocked(e.Message)
			}
		}
	}
	if state.Pulling || state.Pulled {
		state.Problem = ""
	}
	return state
}

func (s *State) readStatus(pod *corev1.Pod, name string) {
	if pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded {
		s.blocked("the pod ended: " + cmp.Or(pod.Status.Message, pod.Status.Reason, string(pod.Status.Phase)))
	}
	if reason := pod.Status.Reason; strings.HasPrefix(reason, "OutOf") || reason == "Evicted" {
		s.err = pullerror.Mark(pullerror.NodeFull, errors.New(cmp.Or(pod.Status.Message, reason)))
		return
	}
	for _, container := range pod.Status.ContainerStatuses {
		if container.Name != name {
			continue
		}
		s.Pulled = container.ImageID != ""
		s.Started = container.State.Running != nil
		if ended := container.State.Terminated; ended != nil && s.Pulled {
			s.blocked(fmt.Sprintf("the pod ended with code %d: %s", ended.ExitCode, cmp.Or(ended.Message, ended.Reason)))
		}
		if waiting := container.State.Waiting; waiting != nil {
			s.readWaiting(waiting)
		}
	}
}

func (s *State) readWaiting(waiting *corev1.ContainerStateWaiting) {
	switch waiting.Reason {
	case "ErrImagePull", "ImagePullBackOff", "RegistryUnavailable", "InvalidImageName", "ImageInspectError", "SignatureValidationFailed":
		s.err = errors.New(cmp.Or(waiting.Message, waiting.Reason))
	case "CreateContainerError", "CreateContainerConfigError", "RunContainerError":
		s.Pulled = true
		s.blocked(waiting.Message)
	}
}

func (s *State) blocked(why string) { s.err = pullerror.Mark(pullerror.NoAccess, errors.New(why)) }

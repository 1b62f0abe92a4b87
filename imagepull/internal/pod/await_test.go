package pod

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestReadIgnoresInjectedContainers(t *testing.T) {
	pod := Placement{Node: new(corev1.Node)}.Spec("pull", "r.example/a")
	pod.Spec.Containers = append([]corev1.Container{{Name: "sidecar"}}, pod.Spec.Containers...)
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "sidecar", ImageID: "sha256:ab"}}
	var events []*corev1.Event
	add := func(about, reason, message string) {
		events = append(events, &corev1.Event{InvolvedObject: corev1.ObjectReference{FieldPath: about}, Reason: reason, Message: message})
	}

	add("spec.initContainers{mesh}", "Pulled", "")
	add("spec.containers{sidecar}", "Started", "")
	if state := read(pod, events); state != (State{}) {
		t.Errorf("other containers gave %+v", state)
	}

	add("spec.containers{pull}", "Pulling", `Pulling image "r.example/a"`)
	add("spec.containers{pull}", "Failed", `Failed to pull image "r.example/a": errors:`+"\ndenied")
	add("spec.containers{pull}", "Failed", "Error: ErrImagePull")
	if state := read(pod, events); !state.Pulling || state.Pulled || fmt.Sprint(state.err) != "errors: denied" {
		t.Errorf("a failed pull gave %+v", state)
	}
}

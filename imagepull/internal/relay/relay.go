// Package relay reaches a node's CRI socket through a pod that mounts it. The socket is never
// put on the network: its traffic passes through the API server, as the streams of an exec.
package relay

import (
	"context"
	"io"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/karmada-install/karmada-install/imagepull/internal/cri"
	"github.com/karmada-install/karmada-install/imagepull/internal/pod"
)

const (
	role      = "relay"
	mountPath = "/run/cri.sock"
	// idle keeps the pod up while a tunnel is open and for two minutes more, so a killed run leaves no root pod running.
	idle = `trap exit TERM; left=120; while [ $left -gt 0 ]; do sleep 1 & wait; left=$((left-1)); pidof nc >/dev/null && left=120; done`
)

// podFor returns the relay pod. Root is needed to open the socket, and no capability.
func podFor(placement pod.Placement, image, socket string) *corev1.Pod {
	relay := placement.Spec(role, image, "sh", "-c", idle)
	spec := &relay.Spec
	spec.SecurityContext.RunAsNonRoot, spec.SecurityContext.RunAsUser = nil, new(int64(0))
	// Where SELinux enforces, no other type may connect to the runtime. Elsewhere this has no effect.
	spec.SecurityContext.SELinuxOptions = &corev1.SELinuxOptions{Type: "spc_t"}
	spec.Containers[0].Resources.Limits[corev1.ResourceCPU] = resource.MustParse("1") // a bundle's data passes through the relay
	spec.Volumes = []corev1.Volume{{Name: "cri", VolumeSource: corev1.VolumeSource{
		HostPath: &corev1.HostPathVolumeSource{Path: socket, Type: new(corev1.HostPathSocket)},
	}}}
	spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "cri", MountPath: mountPath}}
	return relay
}

// Open starts a relay from an image with Alpine's BusyBox, and connects through it. observe follows
// the pod's start. Unless there is an error, the caller must call done.
func Open(ctx context.Context, placement pod.Placement, image, socket string, observe func(pod.State)) (runtime *cri.Runtime, done func(), err error) {
	relay := podFor(placement, image, socket)
	if err = placement.Create(ctx, relay); err == nil {
		err = placement.Await(ctx, relay.Name, func(state pod.State) bool {
			observe(state)
			return state.Started
		})
	}
	if err == nil {
		runtime, err = cri.Connect(ctx, tunnel(placement, relay.Name))
	}
	if err != nil {
		placement.Remove(ctx, relay)
		return nil, nil, err
	}
	return runtime, func() {
		runtime.Close()
		placement.Remove(ctx, relay)
	}, nil
}

func tunnel(placement pod.Placement, name string) cri.Tunnel {
	exec := &corev1.PodExecOptions{Container: role, Command: []string{"nc", "local:" + mountPath}, Stdin: true, Stdout: true, Stderr: true}
	url := placement.Cluster.CoreV1().RESTClient().Post().Namespace(placement.Namespace).Resource("pods").Name(name).
		SubResource("exec").VersionedParams(exec, scheme.ParameterCodec).URL()
	return func(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) error {
		websocket, err := remotecommand.NewWebSocketExecutor(placement.Cluster.REST, http.MethodGet, url.String())
		if err != nil {
			return err
		}
		spdy, err := remotecommand.NewSPDYExecutor(placement.Cluster.REST, http.MethodPost, url)
		if err != nil {
			return err
		}
		executor, err := remotecommand.NewFallbackExecutor(websocket, spdy, func(err error) bool {
			return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
		})
		if err != nil {
			return err
		}
		return executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: stdin, Stdout: stdout, Stderr: stderr})
	}
}

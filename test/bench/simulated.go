//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/apimachinery/pkg/watch"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// simulatedNodes are Nodes of a real API server, behind one stand-in for their kubelets and runtimes.
// A pod runs as soon as it is made, and an exec leads to a CRI that takes a second to pull anything.
type simulatedNodes struct {
	runtimeapi.UnimplementedRuntimeServiceServer
	runtimeapi.UnimplementedImageServiceServer

	socket *bufconn.Listener
	stop   func()

	mu                 sync.Mutex
	open, most, served int
}

// simulateNodes leaves only simulated nodes to schedule on. With no heartbeat they stay Ready for under a minute.
func (t trial) simulateNodes(count int) (*simulatedNodes, error) {
	config, err := t.RESTConfig(t.Kubeconfig(lab.Host))
	if err != nil {
		return nil, err
	}
	core := coreclient.NewForConfigOrDie(config)
	listener, err := t.Listen(net.JoinHostPort(lab.HubIP, "0"))
	if err != nil {
		return nil, err
	}
	pods, err := core.Pods("").Watch(t.ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	nodes := &simulatedNodes{socket: bufconn.Listen(1 << 16)}
	cri, kubelet := grpc.NewServer(), &http.Server{Handler: nodes, ReadHeaderTimeout: time.Minute}
	runtimeapi.RegisterRuntimeServiceServer(cri, nodes)
	runtimeapi.RegisterImageServiceServer(cri, nodes)
	nodes.stop = func() { pods.Stop(); cri.Stop(); kubelet.Close() }
	cert, key := t.ServingFiles()
	go cri.Serve(nodes.socket)               //nolint:errcheck // ends with stop
	go kubelet.ServeTLS(listener, cert, key) //nolint:errcheck // likewise
	go runPods(t.ctx, core, pods)

	_, err = core.Nodes().Patch(t.ctx, "node1", types.MergePatchType, []byte(`{"spec": {"unschedulable": true}}`), metav1.PatchOptions{})
	for i := 0; i < count && err == nil; i++ {
		err = addNode(t.ctx, core, fmt.Sprint("simulated", i), listener.Addr().(*net.TCPAddr).AddrPort().Port())
	}
	return nodes, err
}

func addNode(ctx context.Context, core coreclient.CoreV1Interface, name string, port uint16) error {
	_, err := core.Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelOSStable: "linux"}},
		Status: corev1.NodeStatus{
			Conditions:      []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.Now()}},
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: lab.HubIP}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(port)}},
			NodeInfo:        corev1.NodeSystemInfo{Architecture: runtime.GOARCH},
		},
	}, metav1.CreateOptions{})
	_, untainted := core.Nodes().Patch(ctx, name, types.MergePatchType, []byte(`{"spec": {"taints": null}}`), metav1.PatchOptions{})
	return errors.Join(err, untainted)
}

func runPods(ctx context.Context, core coreclient.CoreV1Interface, pods watch.Interface) {
	for change := range pods.ResultChan() {
		if pod, ok := change.Object.(*corev1.Pod); ok && change.Type == watch.Added {
			container := pod.Spec.Containers[0]
			pod.Status.Phase = corev1.PodRunning
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
				Name: container.Name, ImageID: container.Image, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
			}}
			_, _ = core.Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		}
	}
}

// ServeHTTP is the kubelet's exec.
func (n *simulatedNodes) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, err := httpstream.Handshake(r, w, []string{remotecommand.StreamProtocolV4Name}); err != nil {
		return
	}
	const errorAndStandardStreams = 4
	opened := make(chan httpstream.Stream, errorAndStandardStreams)
	conn := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, _ <-chan struct{}) error {
		opened <- stream
		return nil
	})
	if conn == nil {
		return
	}
	defer conn.Close()
	streams := map[string]httpstream.Stream{}
	for range errorAndStandardStreams {
		stream := <-opened
		streams[stream.Headers().Get(corev1.StreamType)] = stream
	}
	socket, err := n.socket.Dial()
	if err != nil {
		return
	}
	defer socket.Close()
	n.count(+1)
	defer n.count(-1)
	go func() { _, _ = io.Copy(streams[corev1.StreamTypeStdout], socket) }()
	_, _ = io.Copy(socket, streams[corev1.StreamTypeStdin])
}

func (n *simulatedNodes) count(change int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.open += change
	n.most, n.served = max(n.most, n.open), n.served+max(change, 0)
}

func (n *simulatedNodes) tunnelCounts() (served, mostAtOnce int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.served, n.most
}

func (*simulatedNodes) Version(context.Context, *runtimeapi.VersionRequest) (*runtimeapi.VersionResponse, error) {
	return &runtimeapi.VersionResponse{RuntimeName: "the simulation"}, nil
}

func (*simulatedNodes) ImageStatus(context.Context, *runtimeapi.ImageStatusRequest) (*runtimeapi.ImageStatusResponse, error) {
	return &runtimeapi.ImageStatusResponse{}, nil
}

func (*simulatedNodes) PullImage(context.Context, *runtimeapi.PullImageRequest) (*runtimeapi.PullImageResponse, error) {
	time.Sleep(time.Second)
	return &runtimeapi.PullImageResponse{}, nil
}

package imagepull

import (
	"context"
	"net"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/imagepull/internal/cri"
	"github.com/karmada-install/karmada-install/imagepull/internal/progress"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

type viaSocket struct{ viaRuntime }

func (viaSocket) description() string { return "the CRI, through --cri-socket" }
func (viaSocket) reason() string      { return "the socket is that node's, so no pod is needed" }

func (r viaSocket) pull(ctx context.Context, p *phase, t *target, tracker *progress.Node) error {
	return r.pullOverTunnel(ctx, cri.Socket(p.Settings.CRISocket), p, t, tracker)
}

// socketOwner names the node whose runtime is behind --cri-socket.
func (p *pullPlan) socketOwner(ctx context.Context, nodes []*corev1.Node) (string, error) {
	path := p.Settings.CRISocket
	runtime, err := cri.Connect(ctx, cri.Socket(path))
	if err != nil {
		return "", fault.Refusef("cannot use --cri-socket %s: %v", path, err).
			Hintf("Run this on the node, as a user who may open its container runtime's socket.")
	}
	defer runtime.Close()
	running, err := runtime.Pods(ctx)
	if err != nil {
		return "", fault.Refusef("cannot use --cri-socket %s: %v", path, err)
	}
	// Any of its pods identifies the node. Static pods never match, because their mirror pods have other UIDs.
	for _, sandbox := range running {
		pod, err := p.Cluster.CoreV1().Pods(sandbox.GetNamespace()).Get(ctx, sandbox.GetName(), metav1.GetOptions{})
		if err == nil && string(pod.UID) == sandbox.GetUid() {
			return pod.Spec.NodeName, nil
		}
	}
	if i := slices.IndexFunc(nodes, isThisMachine); i >= 0 {
		return nodes[i].Name, nil
	}
	if len(nodes) == 1 && len(running) == 0 {
		return nodes[0].Name, nil
	}
	return "", fault.Refusef("the runtime behind --cri-socket %s belongs to no node of this cluster", path).
		Hintf("Run this on one of the cluster's nodes, or leave out --cri-socket.")
}

func isThisMachine(node *corev1.Node) bool {
	hostname, _ := os.Hostname()
	own, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(node.Status.Addresses, func(address corev1.NodeAddress) bool {
		return strings.EqualFold(address.Address, hostname) ||
			slices.ContainsFunc(own, func(a net.Addr) bool { return strings.HasPrefix(a.String(), address.Address+"/") })
	})
}

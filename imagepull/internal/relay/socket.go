package relay

import (
	"cmp"
	"context"
	"encoding/json"
	"path"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/kube"
)

// FindSocket returns the path of a node's CRI socket: from the kubelet's configuration if that can be read, or else the usual path.
func FindSocket(ctx context.Context, cluster *kube.Cluster, node *corev1.Node) string {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	var configz struct {
		Kubelet struct {
			Endpoint string `json:"containerRuntimeEndpoint"`
		} `json:"kubeletconfig"`
	}
	if answer, err := cluster.CoreV1().RESTClient().Get().Resource("nodes").Name(node.Name).SubResource("proxy").Suffix("configz").DoRaw(ctx); err == nil {
		_ = json.Unmarshal(answer, &configz)
	}
	return cmp.Or(socketPath(configz.Kubelet.Endpoint), usualSocket(node))
}

func socketPath(endpoint string) string {
	if socket := strings.TrimPrefix(endpoint, "unix://"); path.IsAbs(socket) {
		return socket
	}
	return ""
}

func usualSocket(node *corev1.Node) string {
	info := node.Status.NodeInfo
	annotated := socketPath(node.Annotations["kubeadm.alpha.kubernetes.io/cri-socket"])
	switch {
	case annotated != "":
		return annotated
	case strings.HasPrefix(info.ContainerRuntimeVersion, "cri-o://"):
		return "/var/run/crio/crio.sock"
	case strings.HasPrefix(info.ContainerRuntimeVersion, "docker://") && strings.Contains(info.KubeletVersion, "+k3s"):
		return "/run/k3s/cri-dockerd/cri-dockerd.sock"
	case strings.HasPrefix(info.ContainerRuntimeVersion, "docker://"):
		return "/var/run/cri-dockerd.sock"
	case strings.Contains(info.ContainerRuntimeVersion, "-k3s"): // RKE2 too
		return "/run/k3s/containerd/containerd.sock"
	case strings.Contains(info.KubeletVersion, "+k0s"):
		return "/run/k0s/containerd.sock"
	case node.Labels["microk8s.io/cluster"] != "":
		return "/var/snap/microk8s/common/run/containerd.sock"
	default:
		return "/run/containerd/containerd.sock"
	}
}

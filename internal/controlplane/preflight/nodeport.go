package preflight

import (
	"cmp"
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

func (s Subject) nodePort(ctx context.Context) []fault.Finding {
	api := s.Manifests.Config.Components.APIServer
	if api.ServiceType != corev1.ServiceTypeNodePort {
		return nil
	}
	chosen := cmp.Or(api.Networking.Port, s.Manifests.Facts.NodePort)
	port := cmp.Or(chosen, config.DefaultPort)
	services, err := s.Cluster.CoreV1().Services("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil // the step that applies the Service reports a conflict
	}
	lowest, highest := int32(30000), int32(32767)
	for _, service := range services.Items {
		for _, p := range service.Spec.Ports {
			if p.NodePort != 0 {
				lowest, highest = min(lowest, p.NodePort), max(highest, p.NodePort)
			}
			if p.NodePort != port {
				continue
			}
			own := service.Namespace == s.Manifests.Config.Namespace() && service.Name == s.Manifests.ServiceOf(config.NameAPIServer)
			// Beside another install by karmada-install, any free port is taken.
			if own || chosen == 0 && manifests.IsManaged(&service) {
				return nil
			}
			return blocker("NodePort %d is taken by Service %s/%s", port, service.Namespace, service.Name).hint("Choose another with --port.")
		}
	}
	if chosen == 0 {
		return nil
	}
	if stated := s.statedRange(ctx); stated != nil {
		lowest, highest = int32(stated.Base), int32(stated.Base+stated.Size-1)
	}
	if port < lowest || port > highest {
		return blocker("NodePort %d is outside the range %d-%d", port, lowest, highest).
			hint("Choose another with --port. If this host has a wider range that it does not show, pass --ignore-checks nodeport.")
	}
	return nil
}

// statedRange reads the range off the API server's pod, where that is visible. A dry run does not check it.
func (s Subject) statedRange(ctx context.Context) *utilnet.PortRange {
	pods, err := s.Cluster.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: "component=kube-apiserver"})
	if err != nil || len(pods.Items) == 0 {
		return nil
	}
	container := pods.Items[0].Spec.Containers[0]
	for _, arg := range append(container.Command, container.Args...) {
		if text, found := strings.CutPrefix(arg, "--service-node-port-range="); found {
			stated, _ := utilnet.ParsePortRange(text)
			return stated
		}
	}
	return nil
}

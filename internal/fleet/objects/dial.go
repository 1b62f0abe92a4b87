package objects

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/kube"
)

// dialerThrough reaches a Service of the host by a port-forward, and any other address directly. The host may be nil.
func dialerThrough(host *kube.Cluster) kube.Dialer {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		name, port, err := net.SplitHostPort(address)
		if err != nil {
			return nil, err
		}
		if host != nil {
			service, err := serviceAt(ctx, host, name)
			if err != nil {
				return nil, err
			}
			if service != nil {
				return dialService(ctx, host, service, port)
			}
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
}

// serviceAt returns the Service that has a cluster IP or DNS name, or nil.
func serviceAt(ctx context.Context, host *kube.Cluster, name string) (*corev1.Service, error) {
	if net.ParseIP(name) != nil {
		services, err := host.CoreV1().Services("").List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(services.Items, func(s corev1.Service) bool { return slices.Contains(s.Spec.ClusterIPs, name) }); i >= 0 {
			return &services.Items[i], nil
		}
		return nil, nil
	}
	labels := strings.Split(name, ".")
	if len(labels) < 2 || len(labels) > 2 && labels[2] != "svc" {
		return nil, nil
	}
	service, err := host.CoreV1().Services(labels[1]).Get(ctx, labels[0], metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return service, err
}

func dialService(ctx context.Context, host *kube.Cluster, service *corev1.Service, port string) (net.Conn, error) {
	if service.Spec.ExternalName != "" {
		return new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(service.Spec.ExternalName, port))
	}
	exposed := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return strconv.Itoa(int(p.Port)) == port })
	if exposed < 0 {
		return nil, fmt.Errorf("the host's Service %s/%s has no port %s", service.Namespace, service.Name, port)
	}
	backends, err := host.DiscoveryV1().EndpointSlices(service.Namespace).
		List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + service.Name})
	if err != nil {
		return nil, err
	}
	for _, slice := range backends.Items {
		target := slices.IndexFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool {
			return p.Port != nil && ptr.Deref(p.Name, "") == service.Spec.Ports[exposed].Name
		})
		ready := slices.IndexFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) })
		if target < 0 || ready < 0 {
			continue
		}
		endpoint, targetPort := slice.Endpoints[ready], *slice.Ports[target].Port
		if pod := endpoint.TargetRef; pod != nil {
			return host.DialPod(ctx, service.Namespace, pod.Name, targetPort)
		}
		return new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(endpoint.Addresses[0], strconv.Itoa(int(targetPort))))
	}
	return nil, fmt.Errorf("the host's Service %s/%s has no ready pod", service.Namespace, service.Name)
}

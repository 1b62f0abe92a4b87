package member

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/kind"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// ParseEndpoint takes an API server's address, as a URL or as HOST:PORT, and returns it as a URL.
func ParseEndpoint(typed string) (string, error) {
	full := typed
	if !strings.Contains(full, "://") {
		full = "https://" + full
	}
	parsed, err := url.Parse(full)
	if err != nil || parsed.Scheme != "https" || parsed.Hostname() == "" || parsed.User != nil || parsed.RawQuery != "" || parsed.Fragment != "" ||
		strings.ContainsAny(full, "$ ") {
		return "", fmt.Errorf("%q is not an address such as https://10.0.0.5:6443", typed)
	}
	if port, err := strconv.Atoi(parsed.Port()); parsed.Port() != "" && (err != nil || port < 1 || port > 65535) {
		return "", fmt.Errorf("%q has no valid port", typed)
	}
	return strings.TrimRight(parsed.String(), "/"), nil
}

// kindNodes names the control-plane nodes of the host and of a member, if both are kind clusters in one engine.
// There a node's name resolves, and unlike its IP it stays the same after a restart.
func kindNodes(ctx context.Context, plane *karmada.ControlPlane, member *kube.Cluster) (hostNode, memberNode string, found bool) {
	if plane.Host == nil || !kube.IsLocal(plane.Host.REST.Host) || !kube.IsLocal(member.REST.Host) {
		return "", "", false
	}
	hostEngine, hostNode, found := kind.ControlPlaneOf(ctx, plane.Host)
	memberEngine, memberNode, _ := kind.ControlPlaneOf(ctx, member)
	return hostNode, memberNode, found && hostEngine == memberEngine
}

// ownEndpoint is the address that a cluster's API server gives its own pods.
func ownEndpoint(ctx context.Context, plane *karmada.ControlPlane, cluster *kube.Cluster) (string, error) {
	if _, node, found := kindNodes(ctx, plane, cluster); found {
		return kind.Endpoint(node), nil
	}
	slice, err := cluster.DiscoveryV1().EndpointSlices(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	if len(slice.Endpoints) == 0 || len(slice.Ports) == 0 || slice.Ports[0].Port == nil {
		return "", fmt.Errorf("the Service default/kubernetes has no endpoint")
	}
	return "https://" + net.JoinHostPort(slice.Endpoints[0].Addresses[0], strconv.Itoa(int(*slice.Ports[0].Port))), nil
}

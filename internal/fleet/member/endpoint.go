package member

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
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
func (p *ControlPlane) kindNodes(ctx context.Context, member *kube.Cluster) (hostNode, memberNode string, found bool) {
	if p.Host == nil || !kube.IsLocal(p.Host.REST.Host) || !kube.IsLocal(member.REST.Host) {
		return "", "", false
	}
	hostEngine, hostNode, found := kind.ControlPlaneOf(ctx, p.Host)
	memberEngine, memberNode, _ := kind.ControlPlaneOf(ctx, member)
	return hostNode, memberNode, found && hostEngine == memberEngine
}

// ownEndpoint is the address that a cluster's API server gives its own pods.
func (p *ControlPlane) ownEndpoint(ctx context.Context, cluster *kube.Cluster) (string, error) {
	if _, node, found := p.kindNodes(ctx, cluster); found {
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

// agentServer says how an agent reaches Karmada: as the control plane advertises, unless an endpoint is given.
func (p *ControlPlane) agentServer(ctx context.Context, member *kube.Cluster, endpoint string) (*clientcmdapi.Cluster, error) {
	server, err := p.advertised(ctx)
	if err != nil {
		return nil, err
	}
	if endpoint == "" && kube.IsLocal(server.Server) && p.Host != nil {
		endpoint = p.nodePortEndpoint(ctx, member)
	}
	if endpoint != "" && endpoint != server.Server {
		// Every Karmada API server's certificate has its Service's name, whatever else it lacks.
		server.Server, server.TLSServerName = endpoint, manifests.ServiceHost(config.NameAPIServer, p.Install.Config.Namespace())
	}
	if kube.IsLocal(server.Server) {
		return nil, fault.Refusef("Karmada's address is %s, which an agent on the member cannot reach", server.Server).
			Hintf("Give an address that it can reach with --karmada-endpoint.")
	}
	return server, nil
}

func (p *ControlPlane) advertised(ctx context.Context) (*clientcmdapi.Cluster, error) {
	if info, err := p.API.CoreV1().ConfigMaps(metav1.NamespacePublic).Get(ctx, "cluster-info", metav1.GetOptions{}); err == nil {
		if published, err := clientcmd.Load([]byte(info.Data["kubeconfig"])); err == nil {
			for _, server := range published.Clusters {
				return &clientcmdapi.Cluster{Server: server.Server, CertificateAuthorityData: server.CertificateAuthorityData}, nil
			}
		}
	}
	// The operator and the chart publish no cluster-info.
	own := rest.CopyConfig(p.API.REST)
	if err := rest.LoadTLSFiles(own); err != nil {
		return nil, err
	}
	return &clientcmdapi.Cluster{Server: own.Host, CertificateAuthorityData: own.CAData, TLSServerName: own.ServerName, InsecureSkipTLSVerify: own.Insecure}, nil
}

// nodePortEndpoint is Karmada's address on a node of the host, or "" if it has none.
func (p *ControlPlane) nodePortEndpoint(ctx context.Context, member *kube.Cluster) string {
	service, err := p.Host.CoreV1().Services(p.Install.Config.Namespace()).Get(ctx, string(config.NameAPIServer), metav1.GetOptions{})
	if err != nil || len(service.Spec.Ports) == 0 || service.Spec.Ports[0].NodePort == 0 {
		return ""
	}
	port := strconv.Itoa(int(service.Spec.Ports[0].NodePort))
	if node, _, found := p.kindNodes(ctx, member); found {
		return "https://" + net.JoinHostPort(node, port)
	}
	nodes, err := p.Host.CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil || len(nodes.Items) == 0 {
		return ""
	}
	for _, address := range nodes.Items[0].Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			return "https://" + net.JoinHostPort(address.Address, port)
		}
	}
	return ""
}

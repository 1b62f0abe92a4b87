package member

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// noAddressError is the refusal for a member that can reach none of Karmada's addresses.
type noAddressError struct{ *fault.Fault }

func (e noAddressError) Unwrap() error { return e.Fault }

// agentServer says how an agent reaches Karmada: at the given endpoint, or else at the first known address that can work from its member.
func agentServer(ctx context.Context, plane *karmada.ControlPlane, member *kube.Cluster, endpoint string) (*clientcmdapi.Cluster, error) {
	server, err := advertised(ctx, plane)
	if err != nil {
		return nil, err
	}
	switch own := plane.API.REST.Host; {
	case endpoint != "":
	case canWork(ctx, member, server.Server):
		endpoint = server.Server
	case plane.Host != nil && canWork(ctx, member, plane.Install.Endpoint()): // another tool may have published none, or one for pods
		endpoint = plane.Install.Endpoint()
	case plane.Host != nil:
		endpoint = nodePortEndpoint(ctx, plane, member)
	case canWork(ctx, member, own):
		endpoint = own
	}
	if endpoint == "" || kube.IsLocal(endpoint) {
		return nil, noAddressError{fault.Refusef("Karmada's address is %s, which an agent on the member cannot reach", cmp.Or(endpoint, server.Server)).
			Hintf("Give an address that it can reach with --karmada-endpoint.")}
	}
	if endpoint != server.Server {
		server.Server = endpoint
		server.TLSServerName, err = serverNameFor(ctx, plane, endpoint)
	}
	return server, err
}

// canWork is false for an address of this machine, and for the name of a Service that is in another cluster than the member.
func canWork(ctx context.Context, member *kube.Cluster, address string) bool {
	labels := strings.Split(hostnameOf(address), ".")
	if len(labels) < 3 || labels[2] != "svc" {
		return !kube.IsLocal(address)
	}
	_, err := member.CoreV1().Services(labels[1]).Get(ctx, labels[0], metav1.GetOptions{})
	return !apierrors.IsNotFound(err)
}

func hostnameOf(address string) string {
	parsed, _ := url.Parse(address)
	return cmp.Or(parsed, &url.URL{}).Hostname()
}

// serverNameFor chooses the name that an agent verifies at an address other than the advertised one.
func serverNameFor(ctx context.Context, plane *karmada.ControlPlane, endpoint string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(plane.API.REST.Host, "/")+"/version", nil)
	if err != nil {
		return "", err
	}
	response, err := plane.API.HTTP.Do(request)
	if err != nil {
		return "", fmt.Errorf("cannot read the certificate of Karmada's API: %w", err)
	}
	defer response.Body.Close()
	service := manifests.ServiceHost(plane.Install.ServiceOf(config.NameAPIServer), plane.Install.Config.Namespace())
	if response.TLS == nil { // such as behind kubectl proxy
		return service, nil
	}
	return nameIn(response.TLS.PeerCertificates[0], service, hostnameOf(endpoint)), nil
}

// nameIn returns a name that a certificate has. The Service's comes first, because it stays when the API's address changes.
func nameIn(certificate *x509.Certificate, service, host string) string {
	candidates := []string{service, host}
	for _, name := range certificate.DNSNames {
		candidates = append(candidates, strings.Replace(name, "*", "karmada", 1))
	}
	for _, address := range certificate.IPAddresses {
		candidates = append(candidates, address.String())
	}
	i := slices.IndexFunc(candidates, func(name string) bool { return certificate.VerifyHostname(name) == nil })
	return candidates[max(i, 0)]
}

func advertised(ctx context.Context, plane *karmada.ControlPlane) (*clientcmdapi.Cluster, error) {
	if info, err := plane.API.CoreV1().ConfigMaps(metav1.NamespacePublic).Get(ctx, "cluster-info", metav1.GetOptions{}); err == nil {
		if published, err := clientcmd.Load([]byte(info.Data["kubeconfig"])); err == nil {
			for _, server := range published.Clusters {
				return &clientcmdapi.Cluster{Server: server.Server, CertificateAuthorityData: server.CertificateAuthorityData}, nil
			}
		}
	}
	// The operator publishes no cluster-info.
	own := rest.CopyConfig(plane.API.REST)
	if err := rest.LoadTLSFiles(own); err != nil {
		return nil, err
	}
	return &clientcmdapi.Cluster{Server: own.Host, CertificateAuthorityData: own.CAData, TLSServerName: own.ServerName, InsecureSkipTLSVerify: own.Insecure}, nil
}

// nodePortEndpoint is Karmada's address on a node of the host, or "" if it has none.
func nodePortEndpoint(ctx context.Context, plane *karmada.ControlPlane, member *kube.Cluster) string {
	service, err := plane.Host.CoreV1().Services(plane.Install.Config.Namespace()).Get(ctx, plane.Install.ServiceOf(config.NameAPIServer), metav1.GetOptions{})
	if err != nil || len(service.Spec.Ports) == 0 || service.Spec.Ports[0].NodePort == 0 {
		return ""
	}
	port := strconv.Itoa(int(service.Spec.Ports[0].NodePort))
	if node, _, found := kindNodes(ctx, plane, member); found {
		return "https://" + net.JoinHostPort(node, port)
	}
	nodes, err := plane.Host.CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: 1})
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

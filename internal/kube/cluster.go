// Package kube talks to a Kubernetes API server: clients, server-side apply, watches and port-forwards.
package kube

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // kubeconfigs with OIDC credentials
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// Cluster is a connection to one API server: the host's, Karmada's or a member's.
type Cluster struct {
	kubernetes.Interface
	Dynamic dynamic.Interface
	REST    *rest.Config
	// HTTP is the client behind the two above, for building further typed clients.
	HTTP *http.Client
	// Context is the kubeconfig context, if the connection came from one.
	Context string
	// Source is that kubeconfig, as the user named it.
	Source Source
}

// Source picks a cluster from a kubeconfig. Empty fields mean what they do to kubectl.
type Source struct {
	Kubeconfig string
	Context    string
	Server     string
	// KindName and ConfigFile say where the fields above came from, for printed commands.
	KindName, ConfigFile string
	// Instance chooses one of several Karmadas that other tools have made in a namespace of that cluster.
	Instance string
}

// Loader reads the kubeconfig.
func (s Source) Loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = s.Kubeconfig
	rules.MigrationRules = nil // a migration would write to ~/.kube
	overrides := &clientcmd.ConfigOverrides{CurrentContext: s.Context, ClusterInfo: clientcmdapi.Cluster{Server: s.Server}}
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}

// Connect builds the clients for a kubeconfig's context. It sends no request.
func Connect(source Source) (*Cluster, error) {
	loader := source.Loader()
	restConfig, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fault.Refusef("no kubeconfig with a current context was found").
			Hintf("Pass --kubeconfig or --context, or set KUBECONFIG. With no cluster yet, install --kind creates one.")
	}
	if err != nil {
		return nil, fault.Usagef("cannot use the kubeconfig: %v", err).Hintf("Check --kubeconfig and --context.")
	}
	raw, err := loader.RawConfig()
	if err != nil {
		return nil, err
	}
	cluster, err := New(restConfig)
	if err != nil {
		return nil, fault.Usagef("cannot use the kubeconfig: %v", err)
	}
	cluster.Source, cluster.Context = source, cmp.Or(source.Context, raw.CurrentContext, "in-cluster")
	return cluster, nil
}

// New builds the clients for a REST config.
func New(restConfig *rest.Config) (*Cluster, error) {
	restConfig = rest.CopyConfig(restConfig)
	restConfig.QPS = -1 // the requests are few, and the server has its own fairness
	restConfig.UserAgent = FieldManager
	if restConfig.WarningHandler == nil {
		restConfig.WarningHandlerWithContext = warningHandler{}
	}
	transport, err := rest.TransportFor(restConfig)
	if err != nil {
		return nil, err
	}
	return (&Cluster{REST: restConfig}).over(&http.Client{Transport: bufferResponses(transport), Timeout: restConfig.Timeout})
}

// Under returns clients for an API that is served under a path of this one. They share its connections.
func (c Cluster) Under(path string) (*Cluster, error) {
	c.REST = rest.CopyConfig(c.REST)
	c.REST.Host = strings.TrimSuffix(c.REST.Host, "/") + path
	c.Context, c.Source = "", Source{}
	return c.over(c.HTTP)
}

func (c Cluster) over(client *http.Client) (*Cluster, error) {
	var err error
	c.HTTP = client
	if c.Interface, err = kubernetes.NewForConfigAndClient(c.REST, client); err != nil {
		return nil, err
	}
	if c.Dynamic, err = dynamic.NewForConfigAndClient(c.REST, client); err != nil {
		return nil, err
	}
	return &c, nil
}

// ConnectionHint names the proxy if a request failed on its way through one, and else returns the other hint.
func (c *Cluster) ConnectionHint(err error, other string) string {
	_, onTheWay := errors.AsType[*url.Error](err)
	if proxy := c.Proxy(); onTheWay && proxy != nil {
		return fmt.Sprintf("The request went through the proxy %s. "+
			"Allow the cluster's address there, or add it to NO_PROXY; a proxy-url in the kubeconfig ignores NO_PROXY.", proxy.Host)
	}
	return other
}

// IsLocal reports whether an address means "this machine", which from inside a pod is the pod.
func IsLocal(endpoint string) bool {
	parsed, err := url.Parse(endpoint)
	if err != nil {
		return false
	}
	ip := net.ParseIP(parsed.Hostname())
	return parsed.Hostname() == "localhost" || ip.IsLoopback() || ip.IsUnspecified()
}

// Package karmadaapi is the one way to reach the Karmada API of an install.
package karmadaapi

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// Connect connects to the Karmada API as its admin, through a port-forward on the host. So it works
// wherever the host's API can be reached. TLS is verified against the Service's name. It sends no request.
func Connect(host *kube.Cluster, p manifests.Builder) (*kube.Cluster, error) {
	return connect(host, p, host.PodDialer(p.Config.Namespace(), p.PodsOf(config.NameAPIServer), manifests.APIPort))
}

// ConnectBeforeReady is Connect for an API server that is still starting.
func ConnectBeforeReady(host *kube.Cluster, p manifests.Builder) (*kube.Cluster, error) {
	return connect(host, p, host.RunningPodDialer(p.Config.Namespace(), p.PodsOf(config.NameAPIServer), manifests.APIPort))
}

func connect(host *kube.Cluster, p manifests.Builder, dial kube.Dialer) (*kube.Cluster, error) {
	admin := p.Keys[pki.Admin]
	if admin.Cert == nil {
		return nil, NoCertificates(host, p.Config.Namespace())
	}
	karmada, err := kube.New(&rest.Config{
		Host:            p.InternalEndpoint(),
		TLSClientConfig: rest.TLSClientConfig{ServerName: p.TLSName(p.InternalEndpoint()), CAData: p.Keys.Bundle(pki.CA), CertData: admin.Cert, KeyData: admin.Key},
		Dial:            dial,
		// Its warnings are about the formats in Karmada's own CRDs, which users can do nothing about.
		WarningHandler: rest.NoWarnings{},
		// A proxy from the environment applies to the host's connection, which carries this one.
		Proxy: func(*http.Request) (*url.URL, error) { return nil, nil },
	})
	if err != nil {
		return nil, err
	}
	karmada.Context = string(config.NameAPIServer)
	return karmada, nil
}

// NoCertificates is the refusal for an install that stopped before it had any.
func NoCertificates(host *kube.Cluster, namespace string) *fault.Fault {
	return fault.Refusef("the install in namespace %s has no certificates yet", namespace).
		WithCommand("Finish it first", cmdline.On(host, namespace).Installer("install"))
}

// Probe tries the advertised address from this machine, as the admin kubeconfig would.
func Probe(ctx context.Context, p manifests.Builder) error {
	restConfig, err := clientcmd.RESTConfigFromKubeConfig(p.AdminKubeconfig())
	if err != nil {
		return err
	}
	direct, err := kube.New(restConfig)
	if err != nil {
		return err
	}
	defer direct.HTTP.CloseIdleConnections()
	if err := direct.Discovery().RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(ctx).Error(); err != nil {
		return errors.New(fault.Reason(err))
	}
	return nil
}

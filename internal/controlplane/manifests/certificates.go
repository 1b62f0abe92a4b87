package manifests

import (
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
)

// The leaves that belong to no one component.
const (
	etcdPeer         pki.Name = "etcd-peer"
	EtcdClient       pki.Name = "etcd-client"
	frontProxyClient pki.Name = "front-proxy-client"
	// addonLeaf is what karmadactl's addons and the estimators serve with. It grants no access to the API.
	addonLeaf pki.Name = "karmada"
)

// Leaves lists the certificates that the install needs. Addons get certificates even when
// disabled, because karmadactl addons enable expects to find their kubeconfigs.
func (b Builder) Leaves() []pki.Leaf {
	masters := []string{"system:masters"}
	// The API's certificate moves last in a rotation, because older kubeconfigs trust only the previous CA.
	servingCA := pki.CA
	if b.Keys[pki.CA.Previous()].Cert != nil {
		servingCA = pki.CA.Previous()
	}
	leaves := []pki.Leaf{
		{Name: pki.Admin, Issuer: pki.CA, Request: pki.Request{CommonName: "system:admin", Groups: masters, Client: true}},
		{Name: pki.Name(config.NameAPIServer), Issuer: servingCA, Request: pki.Request{CommonName: string(config.NameAPIServer), Hosts: b.apiServerHosts()}},
		{Name: frontProxyClient, Issuer: pki.FrontProxyCA, Request: pki.Request{CommonName: string(frontProxyClient), Client: true}},
		{Name: addonLeaf, Issuer: pki.CA, Request: pki.Request{CommonName: "karmada-addon", Hosts: b.serviceHosts("*"), Client: true}},
	}
	for _, name := range config.ComponentNames {
		if isClient(name) {
			request := pki.Request{CommonName: "system:karmada:" + string(name), Groups: masters, Hosts: append(b.serviceHosts(string(name)),
				b.Config.Component(name).CertSANs...), Client: true}
			leaves = append(leaves, pki.Leaf{Name: pki.Name(name), Issuer: pki.CA, Request: request})
		}
	}
	if b.Config.Etcd.IsExternal() {
		return leaves
	}
	hosts := slices.Concat(b.serviceHosts("*."+b.NameOf(config.NameEtcd)), []string{"localhost", "127.0.0.1", "::1"}, b.Config.Etcd.Local.CertSANs)
	if b.Facts.EtcdResized {
		hosts = append(hosts, b.serviceHosts("*")...)
	} else {
		for member := range b.EtcdMembers() {
			hosts = append(hosts, b.serviceHosts(b.EtcdMember(member))...)
		}
	}
	return append(leaves,
		// A peer's common name is checked in both directions.
		pki.Leaf{Name: pki.Name(config.NameEtcd), Issuer: pki.EtcdCA, Request: pki.Request{CommonName: string(etcdPeer), Hosts: hosts, Client: true}},
		pki.Leaf{Name: etcdPeer, Issuer: pki.EtcdCA, Request: pki.Request{CommonName: string(etcdPeer), Client: true}},
		pki.Leaf{Name: EtcdClient, Issuer: pki.EtcdCA, Request: pki.Request{CommonName: string(EtcdClient), Client: true}},
	)
}

func (b Builder) apiServerHosts() []string {
	certificates := b.Config.Certificates
	hosts := slices.Concat(
		b.serviceHosts(b.ServiceOf(config.NameAPIServer)), certificates.ExternalDNS, certificates.ExternalIP, b.Config.Components.APIServer.CertSANs,
		[]string{b.ServiceOf(config.NameAPIServer), "localhost", "127.0.0.1", "::1"},
	)
	switch b.Config.Components.APIServer.ServiceType {
	case corev1.ServiceTypeNodePort:
		hosts = append(hosts, b.Facts.NodeAddresses...)
	case corev1.ServiceTypeLoadBalancer:
		hosts = append(hosts, b.Facts.LoadBalancer)
	}
	if endpoint, err := url.Parse(b.Endpoint()); err == nil {
		hosts = append(hosts, strings.ToLower(endpoint.Hostname()))
	}
	return slices.DeleteFunc(hosts, func(host string) bool { return host == "" })
}

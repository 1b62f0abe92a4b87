package manifests

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
)

// This file says what the objects of an install are called, where that is not simply the component's name.

// Names are decided by an adoption. Each is empty for the usual name.
type Names struct {
	// APIService is the Service that the install had before, whose address cannot move to another.
	APIService string `json:"apiService,omitempty"`
	// EtcdName lets etcd start beside an older one that has the usual name.
	EtcdName string `json:"etcdName,omitempty"`
}

// Foreign says where another tool has put the parts of an install.
type Foreign struct {
	Workloads map[config.Name]ForeignWorkload
	// EtcdServer has the scheme of a local etcd on its pod's loopback address, and a name that its certificate has.
	EtcdServer *url.URL
}

// ForeignWorkload is a Deployment or a StatefulSet, with the selector of its pods.
type ForeignWorkload struct{ Name, Pods string }

func (b Builder) foreignWorkload(name config.Name) ForeignWorkload {
	if b.Foreign == nil {
		return ForeignWorkload{}
	}
	return b.Foreign.Workloads[name]
}

// NameOf is the name of a component's Deployment or StatefulSet.
func (b Builder) NameOf(name config.Name) string {
	if name == config.NameEtcd && b.Facts.EtcdName != "" {
		return b.Facts.EtcdName
	}
	return cmp.Or(b.foreignWorkload(name).Name, string(name))
}

// ServiceOf is the name of a component's Service.
func (b Builder) ServiceOf(name config.Name) string {
	if name == config.NameAPIServer && b.Facts.APIService != "" {
		return b.Facts.APIService
	}
	return b.NameOf(name)
}

// PodsOf selects a component's pods.
func (b Builder) PodsOf(name config.Name) string {
	return cmp.Or(b.foreignWorkload(name).Pods, ManagedSelector+","+ComponentLabel+"="+string(name))
}

// EtcdMember names a member's pod, and the Service that selects only that pod.
func (b Builder) EtcdMember(member int) string {
	return fmt.Sprintf("%s-%d", b.NameOf(config.NameEtcd), member)
}

// EtcdServer says how a local etcd is verified behind a port-forward.
func (b Builder) EtcdServer() *url.URL {
	if b.Foreign != nil {
		return b.Foreign.EtcdServer
	}
	return &url.URL{Scheme: "https", Host: "localhost"}
}

// TLSName is the name to verify at an address of the API. It is empty unless another tool's certificate lacks that address.
func (b Builder) TLSName(address string) string {
	if b.Foreign == nil {
		return ""
	}
	certificate, err := b.Keys[pki.Name(config.NameAPIServer)].Certificate()
	parsed, _ := url.Parse(address)
	if err != nil || parsed == nil || certificate.VerifyHostname(parsed.Hostname()) == nil {
		return ""
	}
	names := append(b.serviceHosts(b.ServiceOf(config.NameAPIServer)), "localhost")
	return names[max(0, slices.IndexFunc(names, func(name string) bool { return certificate.VerifyHostname(name) == nil }))]
}

package karmadactl

import (
	"context"
	"fmt"
	"net"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// readAddress keeps the Service, and the address that Karmada tells its agents. It also reads the identity of the data.
func (in *Install) readAddress(ctx context.Context, host *kube.Cluster, admin pki.Pair) error {
	c, facts := &in.Record.Config, &in.Record.Facts
	service, err := host.CoreV1().Services(c.Namespace()).Get(ctx, string(config.NameAPIServer), metav1.GetOptions{})
	if err != nil {
		return kube.Unreachable(host, err)
	}
	api := &c.Components.APIServer
	api.ServiceType, api.LoadBalancerClass = service.Spec.Type, ptr.Deref(service.Spec.LoadBalancerClass, "")
	api.Networking.Port = service.Spec.Ports[0].NodePort
	api.ServiceAnnotations = without(service.Annotations, corev1.LastAppliedConfigAnnotation)
	if api.ServiceType == corev1.ServiceTypeNodePort {
		facts.NodePort = api.Networking.Port
	}

	m := manifests.Builder{Config: c, Keys: pki.Keys{pki.CA: in.Keys[pki.CA], pki.Admin: admin}}
	karmada, err := karmadaapi.ConnectTo(host, m, PodsOf(config.NameAPIServer))
	if err != nil {
		return err
	}
	system, err := karmada.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return fault.Refusef("the Karmada API does not answer: %s", fault.Reason(err)).Hintf("adopt needs a control plane that runs. Nothing was changed.")
	}
	facts.DataID = system.UID
	info, err := karmada.CoreV1().ConfigMaps(metav1.NamespacePublic).Get(ctx, "cluster-info", metav1.GetOptions{})
	if err != nil {
		return fault.Refusef("cannot read Karmada's address from ConfigMap kube-public/cluster-info: %s", fault.Reason(err))
	}
	published, err := clientcmd.Load([]byte(info.Data["kubeconfig"]))
	if err != nil {
		return fault.Refusef("cannot read Karmada's address from ConfigMap kube-public/cluster-info: %v", err)
	}
	nodes, err := host.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return kube.Unreachable(host, err)
	}
	for _, cluster := range published.Clusters {
		api.AdvertiseURL = cluster.Server
	}
	for _, node := range nodes.Items {
		for _, address := range node.Status.Addresses {
			if "https://"+net.JoinHostPort(address.Address, fmt.Sprint(facts.NodePort)) == api.AdvertiseURL {
				api.AdvertiseURL, facts.NodeAddresses = "", []string{address.Address}
			}
		}
	}
	return nil
}

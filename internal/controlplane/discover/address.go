package discover

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// apiTimeout is short, because a control plane that is down is still described.
const apiTimeout = 4 * time.Second

// readService keeps the API's Service, and so its address.
func (k *Karmada) readService() {
	api, facts, name := &k.Record.Config.Components.APIServer, &k.Record.Facts, k.Objects.Deployments[config.NameAPIServer].Name
	i := slices.IndexFunc(k.Objects.Services, func(service *corev1.Service) bool { return service.Name == name && len(service.Spec.Ports) > 0 })
	if i < 0 {
		k.report(fault.Fatal, "it has no Service %s", name)
		return
	}
	service := k.Objects.Services[i]
	if name != string(config.NameAPIServer) {
		facts.APIService = name
	}
	api.ServiceType, api.LoadBalancerClass, api.Networking.Port = service.Spec.Type, ptr.Deref(service.Spec.LoadBalancerClass, ""), service.Spec.Ports[0].NodePort
	api.ServiceAnnotations = without(service.Annotations, corev1.LastAppliedConfigAnnotation, "meta.helm.sh/release-name", "meta.helm.sh/release-namespace")
	if api.ServiceType == corev1.ServiceTypeNodePort {
		facts.NodePort = api.Networking.Port
	}
	if ingress := service.Status.LoadBalancer.Ingress; len(ingress) > 0 {
		facts.LoadBalancer = cmp.Or(ingress[0].Hostname, ingress[0].IP)
	}
}

// readAddress prefers the one that Karmada tells its agents, and then a node that its certificate names. It also reads the identity of the data.
func (k *Karmada) readAddress(ctx context.Context, host *kube.Cluster) {
	c, facts := &k.Record.Config, &k.Record.Facts
	published := k.askKarmada(ctx, host)
	if facts.NodePort != 0 {
		nodes, _ := host.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		var all, named []string
		for _, node := range nodes.Items {
			for _, address := range node.Status.Addresses {
				switch {
				case "https://"+net.JoinHostPort(address.Address, fmt.Sprint(facts.NodePort)) == published:
					named = slices.Insert(named, 0, address.Address)
				case slices.Contains(c.Certificates.ExternalIP, address.Address):
					named = append(named, address.Address)
				case address.Type == corev1.NodeInternalIP:
					all = append(all, address.Address)
				}
			}
		}
		if all = append(named, all...); len(all) > 0 {
			facts.NodeAddresses = all[:1]
		}
	}
	k.Manifests.Facts = *facts
	if published != k.Manifests.Endpoint() && !strings.Contains(published, "."+c.Namespace()+".svc") {
		c.Components.APIServer.AdvertiseURL = published
	}
}

// askKarmada returns the address in cluster-info, which the operator does not publish.
func (k *Karmada) askKarmada(ctx context.Context, host *kube.Cluster) (published string) {
	karmada, err := karmadaapi.Connect(host, k.Manifests)
	if err != nil {
		return ""
	}
	defer karmada.HTTP.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	system, err := karmada.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return ""
	}
	info, err := karmada.CoreV1().ConfigMaps(metav1.NamespacePublic).Get(ctx, "cluster-info", metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return ""
	}
	k.Record.Facts.DataID = system.UID
	if loaded, err := clientcmd.Load([]byte(info.Data["kubeconfig"])); err == nil {
		for _, cluster := range loaded.Clusters {
			published = cluster.Server
		}
	}
	return published
}

package preflight

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// oldestHost is the first Kubernetes whose Jobs have failure policies by default.
var oldestHost = version.MajorMinor(1, 26)

func (s Subject) version(context.Context) []fault.Finding {
	if s.Host.Version.LessThan(oldestHost) {
		return blocker("the host runs Kubernetes %s, and %s or later is needed", s.Host.Version, oldestHost).hint("Upgrade the host cluster.")
	}
	return nil
}

func (s Subject) nodes(context.Context) []fault.Finding {
	if s.Host.nodesHidden {
		return nil
	}
	if len(s.Host.Nodes) == 0 {
		return blocker("the cluster has no nodes").hint("Give the kubeconfig of the host cluster, not that of a Karmada control plane.")
	}
	unschedulable := map[string][]string{}
	for _, name := range s.Manifests.Config.Enabled() {
		if pod := s.Manifests.Pod(name).Spec; len(s.Host.eligible(&pod)) == 0 {
			reasons := s.reasonsAgainst(&pod)
			unschedulable[reasons] = append(unschedulable[reasons], string(name))
		}
	}
	hint := "Make a node ready and schedulable, or set tolerations and nodeSelector in the config file."
	if len(s.Host.awaited(s.Manifests.Config, s.Stored)) > 0 {
		hint = fault.CommandHint("Check the node's kubelet and network plugin, or wait longer with --wait-component-ready-timeout. See",
			cmdline.On(s.Cluster, "").Kubectl("describe", "nodes"))
	}
	var findings []fault.Finding
	for _, reasons := range slices.Sorted(maps.Keys(unschedulable)) {
		findings = append(findings, blocker("no node can run %s: %s", strings.Join(unschedulable[reasons], ", "), reasons).hint("%s", hint)...)
	}

	members, local := s.Manifests.EtcdMembers(), s.Manifests.Config.Etcd.Local
	ownRule := local.Affinity != nil && local.Affinity.PodAntiAffinity != nil && !s.Manifests.EtcdOnHostPath()
	if members > 1 && !ownRule && (s.Stored == nil || !s.Stored.HoldsData || members > s.Stored.EtcdMembers()) {
		if usable := len(s.Host.eligible(new(s.Manifests.Pod(config.NameEtcd).Spec))); usable > 0 && usable < members {
			findings = append(findings, blocker("%d etcd members need a node each, and only %d can run etcd", members, usable).
				hint("Add nodes, or lower --etcd-replicas.")...)
		}
	}
	return findings
}

func (s Subject) reasonsAgainst(pod *corev1.PodSpec) string {
	var reasons []string
	for _, node := range s.Host.Nodes {
		reasons = append(reasons, node.Name+" "+kube.WhyNotOn(&node, pod))
	}
	return fault.FirstFew(reasons)
}

func (s Subject) pullSecrets(ctx context.Context) []fault.Finding {
	var findings []fault.Finding
	namespace := s.Manifests.Config.Namespace()
	for _, name := range s.Manifests.Config.Images.PullSecrets {
		if _, err := s.Cluster.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			findings = append(findings, blocker("the pull Secret %s is not in namespace %s", name, namespace).
				hint("%s", fault.CommandHint("Create the namespace, then the Secret from a Docker config file",
					s.commands().Kubectl("create", "secret", "docker-registry", name, "--from-file", ".dockerconfigjson=FILE")))...)
		}
	}
	return findings
}

func (s Subject) production(context.Context) []fault.Finding {
	api := s.Manifests.Config.Components.APIServer
	if api.Replicas > 1 && api.ServiceType == corev1.ServiceTypeNodePort && api.AdvertiseAddress+api.AdvertiseURL == "" {
		return warning("the API is replicated, but a NodePort address names one node, and fails with it").
			hint("Use --karmada-apiserver-service-type LoadBalancer, or give your own balancer's --karmada-apiserver-advertise-url.")
	}
	return nil
}

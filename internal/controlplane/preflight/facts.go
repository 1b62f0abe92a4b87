package preflight

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/diagnose"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// maxNodeAddresses bounds the API server's certificate on a large host.
const maxNodeAddresses = 16

// Facts decides what the config leaves to the host. An earlier decision stands for as long as it can.
func (h *Host) Facts(ctx context.Context, cluster *kube.Cluster, c *config.Config, stored *state.State) manifests.Facts {
	var facts manifests.Facts
	if stored != nil {
		facts = stored.Facts
	}
	if stored == nil || stored.Status == state.Uninstalled {
		facts.SleepHook, facts.Defaults = h.Version.AtLeast(version.MajorMinor(1, 30)), manifests.CurrentDefaults
		facts.EtcdSeed = facts.EtcdSeed.WithImageOf(c)
	}
	if facts.Domain == "" && c.HostCluster.Domain == "" {
		facts.Domain = h.detectDomain(ctx, cluster)
	}
	if addresses := h.addresses(cluster); len(facts.NodeAddresses) == 0 || len(addresses) > 0 && !slices.Contains(addresses, facts.NodeAddresses[0]) {
		facts.NodeAddresses = addresses[:min(len(addresses), maxNodeAddresses)]
	}
	h.place(&facts, c, stored)
	if stored.ResizesEtcd(c) {
		facts.EtcdResized, facts.EtcdSeed = true, facts.EtcdSeed.WithImageOf(c)
		facts.EtcdNodes = h.FillEtcdNodes(c, facts, func(int, string) bool { return true })
	}
	facts.SecretsEncrypted = facts.SecretsEncrypted && c.Components.APIServer.EncryptSecrets
	// These change pods, so a running install keeps what it has.
	if stored == nil || !stored.HoldsData || stored.Status == state.Uninstalled {
		facts.KnowEncryptionKey(c)
		facts.AssignsUsers, facts.HostPathSELinuxType, facts.NoDefaultPriority = h.OpenShift, manifests.SELinuxHostPathType, false
		facts.NoDefaultPriority = h.reservesDefaultPriority(ctx, cluster, manifests.Builder{Config: c, Facts: facts})
	}
	return facts
}

// reservesDefaultPriority finds a host that allows the class only in namespaces with a quota for it.
func (h *Host) reservesDefaultPriority(ctx context.Context, cluster *kube.Cluster, p manifests.Builder) bool {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	pod := p.Pod(config.NameScheduler)
	pod.Spec.PriorityClassName = config.DefaultPriorityClass
	err := cluster.DryRunPod(ctx, h.dryRunNamespace(), pod)
	return err != nil && strings.Contains(err.Error(), diagnose.NeedsScopedQuota)
}

// dryRunNamespace is where pods are tried. A dry run needs a namespace, and the install's may not exist yet.
func (h *Host) dryRunNamespace() string {
	if h.Namespace == nil {
		return metav1.NamespaceDefault
	}
	return h.Namespace.Name
}

// place decides which nodes the pods go to.
func (h *Host) place(facts *manifests.Facts, c *config.Config, stored *state.State) {
	if plain := (corev1.PodSpec{}); len(h.eligible(&plain)) == 0 {
		plain.Tolerations = manifests.ControlPlaneTolerations
		facts.ControlPlaneOnly = facts.ControlPlaneOnly || len(h.eligible(&plain)) > 0
	}
	// Several members have volumes too, which cannot move.
	replacesNode := c.Etcd.StartEmpty && len(facts.EtcdNodes) == 1 && h.Lacks(facts.EtcdNodes[0])
	if stored == nil || !stored.HoldsData || replacesNode {
		facts.EtcdNodes = h.etcdNodes(manifests.Builder{Config: c, Facts: manifests.Facts{ControlPlaneOnly: facts.ControlPlaneOnly}}, facts.EtcdNodes)
	}
}

func (h *Host) eligible(pod *corev1.PodSpec) []corev1.Node {
	return slices.DeleteFunc(slices.Clone(h.Nodes), func(node corev1.Node) bool { return !kube.CouldRun(&node, pod) })
}

// etcdNodes is the same on every run, so that data left by an earlier install is found.
func (h *Host) etcdNodes(p manifests.Builder, earlier []string) []string {
	nodes := h.rankForEtcd(p, earlier)
	return nodes[:min(len(nodes), p.EtcdMembers())]
}

// FillEtcdNodes keeps the nodes that keep accepts, and gives each other member on a hostPath a node that no member has.
// If there are too few, the list ends before the first member without one.
func (h *Host) FillEtcdNodes(c *config.Config, facts manifests.Facts, keep func(member int, hostname string) bool) []string {
	p := manifests.Builder{Config: c, Facts: manifests.Facts{ControlPlaneOnly: facts.ControlPlaneOnly}}
	free := slices.DeleteFunc(h.rankForEtcd(p, nil), func(hostname string) bool { return slices.Contains(facts.EtcdNodes, hostname) })
	var nodes []string
	for member := range max(p.EtcdMembers(), len(facts.EtcdNodes)) {
		switch {
		case member < len(facts.EtcdNodes) && keep(member, facts.EtcdNodes[member]):
			nodes = append(nodes, facts.EtcdNodes[member])
		case len(free) == 0:
			return nodes
		default:
			nodes, free = append(nodes, free[0]), free[1:]
		}
	}
	return nodes
}

// TakesEtcd reports whether a node could run a new etcd pod.
func (h *Host) TakesEtcd(c *config.Config, facts manifests.Facts, hostname string) bool {
	return slices.Contains(h.rankForEtcd(manifests.Builder{Config: c, Facts: manifests.Facts{ControlPlaneOnly: facts.ControlPlaneOnly}}, nil), hostname)
}

// rankForEtcd lists the nodes that could hold a hostPath, the best first.
func (h *Host) rankForEtcd(p manifests.Builder, earlier []string) []string {
	if !p.EtcdOnHostPath() {
		return nil
	}
	rank := func(node corev1.Node) int {
		if i := slices.Index(earlier, node.Labels[corev1.LabelHostname]); i >= 0 {
			return i - len(earlier)
		}
		if _, marked := node.Labels["karmada.io/etcd"]; marked {
			return 0
		}
		return 1
	}
	nodes := h.eligible(new(p.Pod(config.NameEtcd).Spec))
	slices.SortStableFunc(nodes, func(a, b corev1.Node) int { return cmp.Compare(rank(a), rank(b)) })
	var hostnames []string
	for _, node := range nodes {
		hostnames = append(hostnames, node.Labels[corev1.LabelHostname])
	}
	return hostnames
}

// addresses lists the nodes' addresses, likeliest to work first: the one that the kubeconfig reaches
// the host at, then those of ready nodes, public ones, and control-plane nodes, which last longest.
func (h *Host) addresses(cluster *kube.Cluster) []string {
	type candidate struct {
		address   string
		penalties []bool
	}
	server, _ := url.Parse(cluster.REST.Host)
	anyTaint := &corev1.PodSpec{Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}}
	var candidates []candidate
	for _, node := range h.Nodes {
		_, controlPlane := node.Labels["node-role.kubernetes.io/control-plane"]
		for _, a := range node.Status.Addresses {
			if a.Type == corev1.NodeInternalIP || a.Type == corev1.NodeExternalIP {
				proven := server != nil && a.Address == server.Hostname()
				candidates = append(candidates, candidate{a.Address, []bool{!proven, !kube.CouldRun(&node, anyTaint), a.Type != corev1.NodeExternalIP, !controlPlane}})
			}
		}
	}
	weight := func(c candidate) (sum int) {
		for _, penalty := range c.penalties {
			sum *= 2
			if penalty {
				sum++
			}
		}
		return sum
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(weight(a), weight(b)) })
	var addresses []string
	for _, c := range candidates {
		addresses = append(addresses, c.address)
	}
	return addresses
}

// detectDomain asks a kubelet. Karmada's pods work without the answer; only certificates carry it, for other clients.
func (h *Host) detectDomain(ctx context.Context, cluster *kube.Cluster) string {
	nodes := h.eligible(&corev1.PodSpec{Tolerations: manifests.ControlPlaneTolerations})
	if len(nodes) == 0 {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	answer, err := cluster.CoreV1().RESTClient().Get().Resource("nodes").Name(nodes[0].Name).SubResource("proxy").Suffix("configz").DoRaw(ctx)
	var configz struct {
		KubeletConfig struct{ ClusterDomain string }
	}
	if err != nil || json.Unmarshal(answer, &configz) != nil {
		return config.DefaultDomain
	}
	return cmp.Or(strings.TrimSuffix(configz.KubeletConfig.ClusterDomain, "."), config.DefaultDomain)
}

package kind

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/karmada-install/karmada-install/internal/kube"
)

// OtherEndpoints maps the CA certificate of each running kind cluster, except the set's members, to its Endpoint.
func (s *ClusterSet) OtherEndpoints(ctx context.Context) map[string]string {
	endpoints := map[string]string{}
	nodes, _ := s.Engine.containers(ctx, clusterLabel)
	for _, node := range nodes {
		if !node.running() || node.name() != node.cluster()+controlPlaneSuffix ||
			slices.ContainsFunc(s.Members(), func(c *Cluster) bool { return c.Name == node.cluster() }) {
			continue
		}
		content, _ := s.Engine.kubeconfig(ctx, node.cluster())
		if connection, err := clientcmd.RESTConfigFromKubeConfig([]byte(content)); err == nil {
			endpoints[strings.TrimSpace(string(connection.CAData))] = Endpoint(node.name())
		}
	}
	return endpoints
}

// ControlPlaneOf names a cluster's control-plane node and its engine, if it is a kind cluster.
func ControlPlaneOf(ctx context.Context, cluster *kube.Cluster) (engine, node string, found bool) {
	nodes, err := cluster.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: "node-role.kubernetes.io/control-plane"})
	if err != nil || len(nodes.Items) != 1 {
		return "", "", false
	}
	engine, _, node, found = providerID(&nodes.Items[0])
	return engine, node, found
}

func providerID(node *corev1.Node) (engine, cluster, name string, isKind bool) {
	id := strings.Split(strings.TrimPrefix(node.Spec.ProviderID, "kind://"), "/")
	if !IsKindNode(node) || len(id) != 3 {
		return "", "", "", false
	}
	return id[0], id[1], id[2], true
}

//go:build linux

package lab

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
)

const (
	// Host is the name of the cluster that Karmada is installed on.
	Host = "host"
	// HubIP is where nodes and pods reach a listener from Listen.
	HubIP = "172.30.0.1"
	// Registry is the plain-HTTP address of the lab's registry.
	Registry = HubIP + ":" + registryPort

	registryPort  = "5000"
	apiPort       = 6443
	defaultDomain = "cluster.local"
)

var validDomain = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$`)

// A Cluster is the host or a member. Its API server and DNS listen on IP.
type Cluster struct {
	Name   string
	IP     netip.Addr
	Domain string
	Nodes  []Node
}

// A Node runs a kubelet, kube-proxy and containerd.
type Node struct {
	Name    string
	Cluster string
	IP      netip.Addr
	Pods    netip.Prefix
	number  int
}

// Clusters lists the host, then the members.
func (l *Lab) Clusters() []Cluster {
	if l.Kind {
		return nil
	}
	host := Cluster{Name: Host, IP: l.address(1), Domain: l.ClusterDomain}
	for n := 1; n <= l.Nodes && !l.NoNodes; n++ {
		host.Nodes = append(host.Nodes, l.newNode(fmt.Sprint("node", n), Host, 10+n))
	}
	clusters := []Cluster{host}
	for m := 1; m <= l.Members; m++ {
		member := Cluster{Name: fmt.Sprint("member", m), IP: l.address(1 + m), Domain: defaultDomain}
		if m <= l.MemberNodes {
			member.Nodes = []Node{l.newNode(member.Name+"-node", member.Name, 20+m)}
		}
		clusters = append(clusters, member)
	}
	return clusters
}

// Node finds "node1", "member1-node" and so on.
func (l *Lab) Node(name string) (Node, error) {
	if l.Kind && name == EngineService {
		return Node{Name: name}, nil
	}
	var names []string
	for _, node := range l.allNodes() {
		if node.Name == name {
			return node, nil
		}
		names = append(names, node.Name)
	}
	return Node{}, fmt.Errorf("lab %s has no node %q, only %v", l.Name, name, names)
}

func (l *Lab) allNodes() []Node {
	var nodes []Node
	for _, cluster := range l.Clusters() {
		nodes = append(nodes, cluster.Nodes...)
	}
	return nodes
}

func (l *Lab) clusterOf(node Node) Cluster {
	clusters := l.Clusters()
	return clusters[slices.IndexFunc(clusters, func(c Cluster) bool { return c.Name == node.Cluster })]
}

func (l *Lab) newNode(name, cluster string, number int) Node {
	pods := fmt.Sprintf(l.family("10.244.%d.0/24", "fd00:244:%d::/64"), number)
	return Node{Name: name, Cluster: cluster, IP: l.address(number), Pods: netip.MustParsePrefix(pods), number: number}
}

func (c Cluster) server() string { return "https://" + netip.AddrPortFrom(c.IP, apiPort).String() }

// address numbers the machines on the lab's one link.
func (l *Lab) address(number int) netip.Addr {
	return netip.MustParseAddr(l.family(ipv4(number), fmt.Sprint("fd00:30::", number)))
}

func ipv4(number int) string { return fmt.Sprint("172.30.0.", number) }

func (l *Lab) podRange() string { return l.family("10.244.0.0/16", "fd00:244::/32") }

func (l *Lab) serviceRange() netip.Prefix {
	return netip.MustParsePrefix(l.family("10.96.0.0/16", "fd00:96::/112"))
}

func (l *Lab) family(v4, v6 string) string {
	if l.IPv6 {
		return v6
	}
	return v4
}

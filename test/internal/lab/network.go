//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"os/exec"
)

// createBridge makes the one link that the hub and all nodes are on. It carries
// IPv4 even in an IPv6 lab, so that the registry has one address.
func (l *Lab) createBridge() error {
	if err := l.enableRouting(); err != nil {
		return err
	}
	// Bridged frames between nodes are none of the hub's firewall's business.
	for _, tables := range []string{"iptables", "ip6tables"} {
		if err := sysctl("net/bridge/bridge-nf-call-"+tables, "0"); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	// A bridge with no address of its own changes it as nodes come and go.
	lines := []string{"link set lo up", "link add br0 address 02:00:00:00:00:01 type bridge", "link set br0 up", "address replace " + HubIP + "/24 dev br0"}
	for _, cluster := range l.Clusters() {
		lines = append(lines, addAddress(cluster.IP, "br0"))
	}
	for _, node := range l.allNodes() {
		lines = append(lines, fmt.Sprintf("route add %s via %s", node.Pods, node.IP))
	}
	return batch(exec.Command("ip"), lines...)
}

// plugIn joins the hub's bridge to the network namespace of a node's first process.
func plugIn(node Node, pid int) error {
	// After a restart the old link may linger; usually there is none to delete.
	_ = run(exec.Command("ip", "link", "delete", node.Name))
	return batch(exec.Command("ip"),
		fmt.Sprintf("link add %s type veth peer eth0 address 02:00:00:00:00:%02x netns %d", node.Name, node.number, pid),
		fmt.Sprintf("link set %s master br0 up", node.Name))
}

// configureLink is the node's half of plugIn.
func (l *Lab) configureLink(ctx context.Context, node Node) error {
	if err := l.enableRouting(); err != nil {
		return err
	}
	if err := await(ctx, func() error { _, err := net.InterfaceByName("eth0"); return err }); err != nil {
		return err
	}
	return batch(exec.Command("ip"), "link set lo up", "link set eth0 up",
		"address replace "+ipv4(node.number)+"/24 dev eth0", addAddress(node.IP, "eth0"),
		"route add default via "+l.address(1).String())
}

func addAddress(ip netip.Addr, device string) string {
	if ip.Is6() {
		return fmt.Sprintf("address replace %s/64 dev %s nodad", ip, device)
	}
	return fmt.Sprintf("address replace %s/24 dev %s", ip, device)
}

func (l *Lab) enableRouting() error {
	if l.IPv6 {
		return errors.Join(sysctl("net/ipv6/conf/all/forwarding", "1"), sysctl("net/ipv6/conf/default/accept_dad", "0"))
	}
	return sysctl("net/ipv4/ip_forward", "1")
}

func sysctl(name, value string) error { return os.WriteFile("/proc/sys/"+name, []byte(value), 0) }

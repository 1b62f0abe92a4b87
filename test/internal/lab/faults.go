//go:build linux

package lab

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

// Unthrottled is the rate that lifts a throttle.
const Unthrottled = "off"

var validRate = regexp.MustCompile(`^[0-9]+(\.[0-9]+)?[kmg]bit$`)

// Stop kills a service or a node, and returns once it is gone.
func (l *Lab) Stop(ctx context.Context, service string) error { return l.control(ctx, "stop", service) }

// Start starts a stopped service or node, with the data it had. For the registry,
// an API server, DNS or a node, it returns once that answers.
func (l *Lab) Start(ctx context.Context, service string) error {
	if err := l.control(ctx, "start", service); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	if service == RegistryService {
		return await(ctx, func() error { return l.request(ctx, http.MethodGet, "http://"+Registry+"/v2/") })
	}
	if service == EngineService {
		return l.awaitEngine(ctx)
	}
	if node, err := l.Node(service); err == nil {
		return await(ctx, func() error { return l.probe(ctx, node.IP, proxyHealthPort, "/healthz") })
	}
	for _, cluster := range l.Clusters() {
		switch service {
		case APIServerService(cluster.Name):
			return l.awaitAPI(ctx, cluster.Name)
		case DNSService(cluster.Name):
			return await(ctx, func() error { return l.probe(ctx, cluster.IP, dnsReadyPort, "/ready") })
		}
	}
	return nil
}

func (l *Lab) control(ctx context.Context, verb, service string) error {
	return l.request(ctx, http.MethodPost, "http://"+controlAddress+"/"+verb+"/"+url.PathEscape(service))
}

// Throttle limits what each named node, or else every node, receives from the
// registry to a rate such as "20mbit". Other traffic keeps its full speed.
func (l *Lab) Throttle(ctx context.Context, rate string, nodes ...string) error {
	if rate != Unthrottled && !validRate.MatchString(rate) {
		return fmt.Errorf("rate %q is neither %q nor like 500kbit, 20mbit or 1gbit", rate, Unthrottled)
	}
	if len(nodes) == 0 {
		for _, node := range l.allNodes() {
			nodes = append(nodes, node.Name)
		}
	}
	// Replacing the queue first means that there is always one to delete.
	steps := []string{"qdisc replace dev NODE root handle 9: pfifo", "qdisc delete dev NODE root"}
	if rate != Unthrottled {
		steps = append(steps,
			"qdisc add dev NODE root handle 1: htb",
			"class add dev NODE parent 1: classid 1:1 htb rate "+rate+" quantum 65536",
			"filter add dev NODE parent 1: protocol ip u32 match ip sport "+registryPort+" 0xffff flowid 1:1")
	}
	for _, name := range nodes {
		if _, err := l.Node(name); err != nil {
			return err
		}
		if err := batch(l.Command(ctx, "tc"), strings.ReplaceAll(strings.Join(steps, "\n"), "NODE", name)); err != nil {
			return err
		}
	}
	return nil
}

// SetLink plugs or unplugs a node's cable. The node and its pods keep running.
func (l *Lab) SetLink(ctx context.Context, node string, up bool) error {
	if _, err := l.Node(node); err != nil {
		return err
	}
	state := "down"
	if up {
		state = "up"
	}
	return run(l.Command(ctx, "ip", "link", "set", node, state))
}

// HideNodes makes node and pod addresses unreachable for Command and Dial, like a
// laptop that reaches only the API server. The API server keeps its way to kubelets.
func (l *Lab) HideNodes(ctx context.Context, hidden bool) error {
	var rules []string
	for _, node := range l.allNodes() {
		rules = append(rules, fmt.Sprintf("OUTPUT -d %s,%s -p tcp --syn ! --dport 10250 -j DROP", node.IP, node.Pods))
	}
	return l.firewall(ctx, hidden, rules...)
}

// DropDNS makes the host's DNS queries time out. Stopping DNSService makes them
// fail at once instead.
func (l *Lab) DropDNS(ctx context.Context, dropped bool) error {
	const rule = "INPUT -d %s -p %s --dport 53 -j DROP"
	return l.firewall(ctx, dropped, fmt.Sprintf(rule, l.address(1), "udp"), fmt.Sprintf(rule, l.address(1), "tcp"))
}

// firewall adds rules to the hub's iptables, or deletes them.
func (l *Lab) firewall(ctx context.Context, add bool, rules ...string) error {
	action := "--delete "
	if add {
		action = "--append "
	}
	for _, rule := range rules {
		if err := run(l.Command(ctx, l.family("iptables", "ip6tables"), strings.Fields(action+rule)...)); err != nil {
			return err
		}
	}
	return nil
}

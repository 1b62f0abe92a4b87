//go:build linux

package lab

import (
	"fmt"
	"net/netip"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// RegistryService names the registry for Stop and Start. A node's name is a
	// service too: stopping it is a power cut.
	RegistryService = "registry"

	etcdService = "etcd"
	etcdURL     = "http://127.0.0.1:2379"
)

// APIServerService names a cluster's kube-apiserver for Stop and Start.
func APIServerService(cluster string) string { return cluster + "-apiserver" }

// ControllersService names a cluster's kube-controller-manager for Stop and Start.
func ControllersService(cluster string) string { return cluster + "-controllers" }

// SchedulerService names the kube-scheduler of a cluster with nodes for Stop and Start.
func SchedulerService(cluster string) string { return cluster + "-scheduler" }

// DNSService names the CoreDNS of a cluster with nodes for Stop and Start.
func DNSService(cluster string) string { return cluster + "-dns" }

func (l *Lab) services() map[string]service {
	services := map[string]service{
		RegistryService: {command: func() *exec.Cmd { return l.roleCommand(registryRole) }},
		etcdService:     program(l.Cache.etcd(), "--data-dir="+l.Path("etcd"), "--unsafe-no-fsync", "--log-level=warn", "--heartbeat-interval=10", "--election-timeout=100"),
	}
	if l.Kind {
		services[EngineService] = l.engineService()
	}
	for _, c := range l.Clusters() {
		client := []string{"--kubeconfig=" + l.Kubeconfig(c.Name), "--secure-port=0", "--leader-elect=false"}
		services[APIServerService(c.Name)] = l.apiServer(c)
		controllers := "--controllers=*"
		if l.NoNodes { // it would mark a Node object that has no kubelet as not ready
			controllers += ",-node-lifecycle-controller"
		}
		services[ControllersService(c.Name)] = program("kube-controller-manager", append(client, controllers,
			"--service-account-private-key-file="+l.serviceAccountKey(c), "--root-ca-file="+l.CAFile(),
			"--flex-volume-plugin-dir="+l.Path("flex-volumes"), "--kube-api-qps=200", "--kube-api-burst=400")...)
		if len(c.Nodes) > 0 {
			services[SchedulerService(c.Name)] = program("kube-scheduler", client...)
			services[DNSService(c.Name)] = program("coredns", "-conf", l.corefile(c))
		}
		for _, node := range c.Nodes {
			services[node.Name] = l.nodeService(node)
		}
	}
	return services
}

func program(name string, args ...string) service {
	return service{command: func() *exec.Cmd { return exec.Command(name, args...) }}
}

// apiServer keeps the default admission plugins, Pod Security and quota among them.
func (l *Lab) apiServer(c Cluster) service {
	cert, key := l.ServingFiles()
	return program("kube-apiserver",
		"--etcd-servers="+etcdURL, "--etcd-prefix=/"+c.Name,
		"--bind-address="+c.IP.String(), "--advertise-address="+c.IP.String(), fmt.Sprint("--secure-port=", apiPort),
		"--tls-cert-file="+cert, "--tls-private-key-file="+key, "--client-ca-file="+l.CAFile(),
		"--service-account-key-file="+l.serviceAccountKey(c), "--service-account-signing-key-file="+l.serviceAccountKey(c),
		"--service-account-issuer=https://kubernetes.default.svc."+c.Domain,
		"--service-cluster-ip-range="+l.serviceRange().String(),
		"--authorization-mode=RBAC", "--allow-privileged", "--kubelet-preferred-address-types=InternalIP",
		// The hub has routes to pods but no kube-proxy, so webhooks are called at their endpoints.
		"--enable-aggregator-routing", "--admission-control-config-file="+l.Path("admission.yaml"),
	)
}

func (l *Lab) writeAdmissionConfig() error {
	config := "apiVersion: apiserver.config.k8s.io/v1\nkind: AdmissionConfiguration\n"
	if l.ReservesCriticalPriority {
		config += `plugins:
- name: ResourceQuota
  configuration:
    apiVersion: apiserver.config.k8s.io/v1
    kind: ResourceQuotaConfiguration
    limitedResources:
    - resource: pods
      matchScopes: [{scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}]
`
	}
	return writeFile(l.Path("admission.yaml"), []byte(config))
}

func (l *Lab) nodeService(node Node) service {
	const namespaces = unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWNS | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC
	return service{
		command: func() *exec.Cmd {
			cmd := l.roleCommand(bootRole, node.Name)
			cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: namespaces}
			return cmd
		},
		started: func(pid int) error { return plugIn(node, pid) },
	}
}

func (l *Lab) corefile(c Cluster) string { return l.Path(c.Name + ".corefile") }

// writeDNSConfigs follows kubeadm's Corefile, whose 30-second cache also holds
// negative answers, but forwards nothing.
func (l *Lab) writeDNSConfigs() error {
	const corefile = `.:53 {
	bind %s
	ready %s
	kubernetes %s in-addr.arpa ip6.arpa {
		kubeconfig %q %s
		pods insecure
		ttl 30
	}
	cache 30
}
`
	contents := map[string]string{}
	for _, c := range l.Clusters() {
		contents[l.corefile(c)] = fmt.Sprintf(corefile, c.IP, netip.AddrPortFrom(c.IP, dnsReadyPort), c.Domain, l.Kubeconfig(c.Name), c.Name)
	}
	return writeFiles(contents)
}

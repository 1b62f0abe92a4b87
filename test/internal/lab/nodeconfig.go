//go:build linux

package lab

import (
	"cmp"
	"crypto/md5"
	"fmt"
	"path/filepath"
)

const (
	containerdSocket = "/run/containerd/containerd.sock"
	registryHostsDir = "/etc/containerd/certs.d"
	kubeletConfig    = "/etc/kubernetes/kubelet.yaml"
)

// A sandbox may forbid lowering OOM scores, so no daemon here tries to.
const containerdConfig = `version = 2
disabled_plugins = ["io.containerd.snapshotter.v1.aufs", "io.containerd.snapshotter.v1.btrfs", "io.containerd.snapshotter.v1.zfs"]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "` + PauseImage + `"
disable_apparmor = true
restrict_oom_score_adj = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"

[plugins."io.containerd.grpc.v1.cri".registry]
config_path = "` + registryHostsDir + `"
`

const registryHosts = `server = "http://` + Registry + `"

[host."http://` + Registry + `"]
capabilities = ["pull", "resolve"]
`

const cniConfig = `{
  "cniVersion": "0.4.0",
  "name": "lab",
  "plugins": [{
    "type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true,
    "ipam": {"type": "host-local", "ranges": [[{"subnet": %q}]]}
  }]
}
`

// The disk is the machine's, so its fullness must neither evict pods nor drop images.
// KubeletInUserNamespace lets the kubelet carry on when a limit cannot be raised.
const kubeletSettings = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
clusterDNS: [%q]
clusterDomain: %q
resolvConf: ""
authentication:
  anonymous: {enabled: true}
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}
evictionHard: {nodefs.available: 0%%, imagefs.available: 0%%}
imageGCHighThresholdPercent: 100
failSwapOn: false
oomScoreAdj: 0
featureGates: {KubeletInUserNamespace: true}
tlsCertFile: %q
tlsPrivateKeyFile: %q
`

func (l *Lab) nodeFiles(node Node) map[string]string {
	cluster := l.clusterOf(node)
	cert, key := l.ServingFiles()
	contents := map[string]string{
		"/etc/containerd/config.toml":    containerdConfig,
		"/etc/cni/net.d/10-lab.conflist": fmt.Sprintf(cniConfig, node.Pods),
		kubeletConfig:                    fmt.Sprintf(kubeletSettings, cluster.IP, cluster.Domain, cert, key),
		"/etc/hosts":                     fmt.Sprintf("127.0.0.1 localhost\n%s %s\n", node.IP, node.Name),
		"/etc/resolv.conf":               fmt.Sprintf("nameserver %s\n", cluster.IP),
		"/etc/machine-id":                fmt.Sprintf("%x\n", md5.Sum([]byte(l.Name+"/"+node.Name))),
	}
	for _, registry := range []string{"docker.io", "registry.k8s.io", Registry} {
		contents[filepath.Join(registryHostsDir, registry, "hosts.toml")] = registryHosts
	}
	return contents
}

func (l *Lab) kubelet(node Node) []string {
	return []string{"kubelet", "--config=" + kubeletConfig, "--kubeconfig=" + l.Kubeconfig(node.Cluster),
		"--node-ip=" + node.IP.String(), "--volume-plugin-dir=/var/lib/kubelet/volume-plugins", "--housekeeping-interval=1m",
		fmt.Sprint("--max-pods=", cmp.Or(l.MaxPods[node.Name], 110))}
}

// kubeProxy leaves the conntrack settings alone: they are the whole machine's.
func (l *Lab) kubeProxy(node Node) []string {
	return []string{"kube-proxy", "--kubeconfig=" + l.Kubeconfig(node.Cluster), "--cluster-cidr=" + l.podRange(),
		"--bind-address=" + node.IP.String(), "--oom-score-adj=0",
		"--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0"}
}

package discover

import (
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// defaultArgs are the tools' own, which karmada-install does not need or gives another value.
var defaultArgs = []string{
	"--v=2", "--v=4", "--runtime-config=", "--service-cluster-ip-range=10.96.0.0/12", "--allocate-node-cidrs=true", "--cluster-cidr=10.244.0.0/16",
	"--node-cidr-mask-size=24", "--cluster-name=karmada-apiserver", "--peer-client-cert-auth=false", "--log-level=info", "--log-level=debug",
	"--controllers=namespace,garbagecollector,serviceaccount-token,ttl-after-finished,bootstrapsigner,csrcleaner,csrsigning,clusterrole-aggregation",
}

// extensionAuditArgs do nothing without a policy, and the tools give them to each server but the API server.
var extensionAuditArgs = []string{"--audit-log-path=-", "--audit-log-maxage=0", "--audit-log-maxbackup=0"}

// connectingFlags say how the components reach each other and their data, which karmada-install decides anew.
var connectingFlags = []string{
	"bind-address", "secure-port", "metrics-bind-address", "health-probe-bind-address", "apiserver-count",
	"etcd-servers", "etcd-prefix", "etcd-cafile", "etcd-certfile", "etcd-keyfile",
	"leader-elect-resource-namespace", "encryption-provider-config", "encryption-provider-config-automatic-reload",
	"name", "listen-peer-urls", "listen-client-urls", "listen-metrics-urls", "advertise-client-urls", "initial-advertise-peer-urls",
	"initial-cluster", "initial-cluster-state", "initial-cluster-token", "cipher-suites", "data-dir", "wal-dir", "config-file",
}

// toolsPaths are where the tools mount their Secrets and etcd's volumes.
var toolsPaths = []string{
	"/etc/karmada/pki", "/etc/karmada/pki/etcd", "/etc/karmada/pki/etcd-client", "/etc/karmada/config", "/var/serving-cert",
	"/etc/kubeconfig", "/etc/kubernetes/pki", "/etc/kubernetes/pki/etcd", "/etc/etcd/pki", "/etc/etcd", "/var/lib/etcd", "/var/lib/karmada-etcd",
}

func isToolsMount(mount corev1.VolumeMount) bool {
	return slices.Contains(toolsPaths, path.Clean(mount.MountPath))
}

// args takes a word that is no flag for the value of the flag before it, as the chart writes etcd's.
func (w workload) args() (args []config.Arg) {
	words := slices.Concat(w.container().Command, w.container().Args)
	for i := 1; i < len(words); i++ {
		word := words[i]
		if !strings.Contains(word, "=") && i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") {
			i++
			word += "=" + words[i]
		}
		if strings.HasPrefix(word, "-") {
			args = append(args, config.ParseArg(word))
		}
	}
	return args
}

func (w workload) flag(name string) (value string) {
	for _, arg := range w.args() {
		if arg.Name == name {
			value = arg.Value
		}
	}
	return value
}

// readArgs keeps those that differ from karmada-install's, and that are not merely the tool's defaults.
func (k *Karmada) readArgs(name config.Name, w workload) {
	c := &k.Record.Config
	settings, ours := c.Component(name), workload{pod: manifests.Builder{Config: c}.Pod(name)}.args()
	for _, arg := range w.args() {
		switch word := arg.String(); {
		case slices.Contains(ours, arg) || slices.Contains(defaultArgs, word) || slices.Contains(connectingFlags, arg.Name):
		case name != config.NameAPIServer && slices.Contains(extensionAuditArgs, word) && w.flag("audit-policy-file") == "":
		case name == config.NameAPIServer && arg.Name == "service-cluster-ip-range":
			c.Components.APIServer.ServiceSubnet = arg.Value
		case arg.Name == "feature-gates":
			for gate := range strings.FieldsFuncSeq(arg.Value, func(r rune) bool { return r == ',' || r == ' ' }) {
				if settings.FeatureGates == nil {
					settings.FeatureGates = map[string]bool{}
				}
				gate, value, _ := strings.Cut(gate, "=")
				settings.FeatureGates[gate], _ = strconv.ParseBool(value) // the component has started with it
			}
		case !isToolsMount(w.mountOf(arg.Value)):
			settings.ExtraArgs = append(settings.ExtraArgs, arg)
		case !slices.ContainsFunc(ours, func(our config.Arg) bool { return our.Name == arg.Name }):
			k.report(fault.Conflict, "%s has %s, which names a file in a Secret that is replaced", w.name, word)
		}
	}
}

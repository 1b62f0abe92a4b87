package karmadactl

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

const etcdDataDir = "/var/lib/karmada-etcd"

// defaultArgs are karmadactl's arguments that karmada-install does not need, or gives another value.
var defaultArgs = []string{
	"--v=2", "--v=4", "--runtime-config=", "--service-cluster-ip-range=10.96.0.0/12", "--allocate-node-cidrs=true", "--cluster-cidr=10.244.0.0/16",
	"--node-cidr-mask-size=24", "--cluster-name=karmada-apiserver", "--data-dir=" + etcdDataDir, "--config-file=/etc/etcd/etcd.conf", "--peer-client-cert-auth=false",
}

// extensionAuditArgs do nothing without a policy, and karmadactl gives them to each server but the API server.
var extensionAuditArgs = []string{"--audit-log-path=-", "--audit-log-maxage=0", "--audit-log-maxbackup=0"}

// connectingFlags say how the components reach each other, which karmada-install decides anew.
var connectingFlags = []string{
	"bind-address", "secure-port", "metrics-bind-address", "health-probe-bind-address", "etcd-servers", "etcd-prefix", "apiserver-count",
	"name", "listen-peer-urls", "listen-client-urls", "listen-metrics-urls", "advertise-client-urls", "initial-advertise-peer-urls",
	"initial-cluster", "initial-cluster-state", "initial-cluster-token", "cipher-suites",
}

// ownDirectories are where karmadactl mounts its Secrets.
var ownDirectories = []string{"/etc/karmada/pki", "/etc/karmada/config", "/var/serving-cert"}

func argsOf(container corev1.Container) []string {
	words := slices.Concat(container.Command, container.Args)
	return words[min(1, len(words)):]
}

func valueOf(container corev1.Container, name string) (value string) {
	for _, word := range argsOf(container) {
		if arg := config.ParseArg(word); arg.Name == name {
			value = arg.Value
		}
	}
	return value
}

// addedArgs are those that the user gave to karmadactl, or added since.
func (in *Install) addedArgs(name config.Name, container corev1.Container) (added []config.Arg) {
	ours := argsOf(manifests.Builder{Config: &in.Record.Config}.Pod(name).Spec.Containers[0])
	for _, word := range argsOf(container) {
		arg := config.ParseArg(word)
		isManaged := slices.ContainsFunc(ours, func(our string) bool { return config.ParseArg(our).Name == arg.Name })
		switch {
		case !strings.HasPrefix(word, "-"):
			in.refusef("%s has the argument %q; write it as --name=value", name, word)
		case slices.Contains(ours, word) || slices.Contains(defaultArgs, word) || slices.Contains(connectingFlags, arg.Name):
		case name != config.NameAPIServer && slices.Contains(extensionAuditArgs, word) && valueOf(container, "audit-policy-file") == "":
		case name == config.NameEtcd && (arg.Name == "data-dir" || arg.Name == "wal-dir" || arg.Name == "config-file"):
			in.refusef("etcd has %s, so its data may not be where karmadactl puts it", word)
		case !slices.ContainsFunc(ownDirectories, func(directory string) bool { return strings.HasPrefix(arg.Value+"/", directory+"/") }):
			added = append(added, arg)
		case !isManaged:
			in.Findings = append(in.Findings, fault.Warning.Findingf("%s loses %s, since karmadactl's Secrets are replaced.", name, word))
		}
	}
	return added
}

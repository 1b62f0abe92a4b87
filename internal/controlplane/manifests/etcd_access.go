package manifests

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/karmada-install/karmada-install/internal/config"
)

// This file holds what is needed to read and write etcd's keys.

// EtcdPrefix begins every key of Karmada's. It ends in a slash.
func (b Builder) EtcdPrefix() string { return b.etcdPrefixOf(config.NameAPIServer) }

func (b Builder) etcdPrefixOf(name config.Name) string {
	prefix := cmp.Or(valueOf(b.Config.Component(name).ExtraArgs, "etcd-prefix"), b.Config.Etcd.External.KeyPrefix, "registry")
	return strings.TrimSuffix(path.Join("/", prefix), "/") + "/"
}

// CheckOnePrefix fails if extra arguments put some of Karmada's data where EtcdPrefix does not find it.
func (b Builder) CheckOnePrefix() error {
	for _, name := range []config.Name{config.NameAggregatedAPIServer, config.NameSearch} {
		if slices.Contains(b.Config.Enabled(), name) && b.etcdPrefixOf(name) != b.EtcdPrefix() {
			return fmt.Errorf("%s has another --etcd-prefix than %s, and a backup holds one prefix", name, config.NameAPIServer)
		}
	}
	if hasArg(b.Config.Components.APIServer.ExtraArgs, "etcd-servers-overrides") {
		return fmt.Errorf("%s has --etcd-servers-overrides, and a backup holds one etcd", config.NameAPIServer)
	}
	return nil
}

// EtcdQuota is the size in bytes at which a local etcd refuses writes.
func (b Builder) EtcdQuota() int64 {
	if quota, _ := strconv.ParseInt(valueOf(b.Config.Etcd.Local.ExtraArgs, "quota-backend-bytes"), 10, 64); quota > 0 {
		return quota
	}
	return 2 << 30
}

func valueOf(args []config.Arg, name string) (value string) {
	for _, arg := range args {
		if arg.Name == name {
			value = arg.Value
		}
	}
	return value
}

// ExternalEtcdURLs are the endpoints of an external etcd.
func (b Builder) ExternalEtcdURLs() (urls []*url.URL) {
	for _, endpoint := range b.Config.Etcd.External.Endpoints {
		if parsed, err := url.Parse(endpoint); err == nil {
			urls = append(urls, parsed)
		}
	}
	return urls
}

// FirstRelayPort leads to the first of ExternalEtcdURLs, and each port after it to the next.
const FirstRelayPort = 12379

// The relay takes connections only from its own pod, which is where a port-forward comes from. It sees only TLS.
const relayScript = `trap exit TERM
while [ $# -gt 0 ]; do
  nc -ll -p "$1" 127.0.0.1 -e nc "$2" "$3" &
  shift 3
done
wait
`

// EtcdRelayJob lets a port-forward reach an external etcd, from where the API server would. One that a killed run leaves ends by itself.
func (b Builder) EtcdRelayJob(suffix string) *batchv1.Job {
	job := b.job("etcd-relay-"+suffix, config.NameAPIServer, relayScript)
	job.Spec.ActiveDeadlineSeconds = new(int64(3600))
	container := &job.Spec.Template.Spec.Containers[0]
	container.Command = append(container.Command, "relay")
	for i, endpoint := range b.ExternalEtcdURLs() {
		container.Command = append(container.Command, fmt.Sprint(FirstRelayPort+i), literal(endpoint.Hostname()), cmp.Or(endpoint.Port(), strconv.Itoa(EtcdClientPort)))
	}
	return patched(b, job)
}

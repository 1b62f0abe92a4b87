package kind

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

const (
	contextPrefix = "kind-"
	hostFile      = "host.config"
	// loopback is where the published ports listen.
	loopback = "127.0.0.1"
)

// Context is the name that kind gives a cluster's context.
func Context(cluster string) string { return contextPrefix + cluster }

// SetTarget makes the kind cluster the host of a config that asks for one, and leaves any other config alone.
func SetTarget(c *config.Config) error {
	host := &c.HostCluster
	name := host.KindCluster()
	if name == "" {
		return nil
	}
	if err := config.CheckKindName(name); err != nil {
		return fault.Usagef("--kind-name: %v", err)
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return fault.Usagef("--kind needs a home directory for the cluster's kubeconfig: %v", err)
	}
	// A separate file, so that kind leaves ~/.kube/config alone.
	kubeconfig := filepath.Join(home, ".karmada", Context(name), hostFile)
	if cmp.Or(host.Kubeconfig, kubeconfig) != kubeconfig || cmp.Or(host.Context, Context(name)) != Context(name) || host.APIEndpoint != "" {
		return fault.Usagef("--kind creates its own host cluster, and the settings name another").
			Hintf("Leave out either --kind, or --kubeconfig and --context.")
	}
	host.Kubeconfig, host.Context = kubeconfig, Context(name)
	// On macOS and Windows, a node's own address cannot be reached.
	if api := &c.Components.APIServer; api.ServiceType == corev1.ServiceTypeNodePort && api.AdvertiseURL == "" {
		api.AdvertiseAddress = cmp.Or(api.AdvertiseAddress, loopback)
	}
	return nil
}

// KnownHosts lists the hosts that --kind has written a kubeconfig for. It asks no engine.
func KnownHosts() []string {
	home, _ := os.UserHomeDir()
	entries, _ := os.ReadDir(filepath.Join(home, ".karmada"))
	var names []string
	for _, entry := range entries {
		name, isKind := strings.CutPrefix(entry.Name(), contextPrefix)
		if _, err := os.Stat(filepath.Join(home, ".karmada", entry.Name(), hostFile)); isKind && err == nil {
			names = append(names, name)
		}
	}
	return names
}

// Discover names the host that a command with no flags and no current context means, or "" if there is none.
func Discover(ctx context.Context) (string, error) {
	// A cluster that the user has deleted must not be created again without --kind.
	names := slices.DeleteFunc(KnownHosts(), func(name string) bool {
		c := config.Config{HostCluster: config.HostCluster{Kind: true, KindName: name}}
		if SetTarget(&c) != nil {
			return true
		}
		set := NewClusterSet(c.HostCluster)
		return set.Inspect(ctx) == nil && !set.Host().Exists()
	})
	switch len(names) {
	case 0:
		return "", nil
	case 1:
		return names[0], nil
	}
	return "", fault.Usagef("there is no current context, and --kind has created several hosts: %s", fault.FirstFew(names)).Hintf("Choose one with --kind-name.")
}

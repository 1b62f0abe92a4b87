package kind

import (
	"cmp"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/fault"
)

// Aim makes the kind cluster the host of a config that asks for one, and leaves any other config alone.
func Aim(c *config.Config) error {
	host := &c.HostCluster
	if !host.Kind {
		return nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return fault.Usagef("--kind needs a home folder for the cluster's kubeconfig: %v", err)
	}
	kubeconfig := filepath.Join(home, ".karmada", Context, "host.config")
	if cmp.Or(host.Kubeconfig, kubeconfig) != kubeconfig || cmp.Or(host.Context, Context) != Context || host.APIEndpoint != "" {
		return fault.Usagef("--kind makes its own host cluster, and the settings name another").
			Hintf("Leave out either --kind, or --kubeconfig and --context.")
	}
	host.Kubeconfig, host.Context = kubeconfig, Context
	// On macOS and Windows, a node's own address cannot be reached.
	if api := &c.Components.APIServer; api.ServiceType == corev1.ServiceTypeNodePort && api.AdvertiseURL == "" {
		api.AdvertiseAddress = cmp.Or(api.AdvertiseAddress, loopback)
	}
	return nil
}

// CheckCreated says so if an aimed config has no cluster to connect to yet.
func CheckCreated(c *config.Config) error {
	if _, err := os.Stat(c.HostCluster.Kubeconfig); err != nil {
		return fault.Refusef("the kind cluster %s has not been created yet", ClusterName).Hintf("karmada-install --kind creates it.")
	}
	return nil
}

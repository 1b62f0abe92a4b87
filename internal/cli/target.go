package cli

import (
	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/kind"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// sharedSettings are the install's flags that every command takes, because they say where the host is.
var sharedSettings = []string{"kind", "kind-name"}

// hostSettings are the defaults, with the host and the namespace that the user means.
func (a *app) hostSettings(command *cobra.Command) (config.Config, error) {
	file, err := a.configFile()
	if err != nil {
		return config.Default(), err
	}
	c, err := config.ResolveHost(file, a.typedFlags(command))
	if a.source(&c) == (kube.Source{ConfigFile: a.configPath}) && !command.Flags().Changed("kind") && !hasKubeconfig() {
		if a.discoveredKind, err = kind.Discover(command.Context()); err == nil {
			c, err = config.ResolveHost(file, a.typedFlags(command))
		}
	}
	if err == nil {
		err = kind.SetTarget(&c)
	}
	return c, err
}

func hasKubeconfig() bool {
	_, err := kube.Source{}.Loader().ClientConfig()
	return !clientcmd.IsEmptyConfig(err)
}

// target is for the commands that take no settings. It refuses a kind cluster that is not running.
func (a *app) target(command *cobra.Command) (cmdline.Target, error) {
	c, err := a.hostSettings(command)
	if err == nil {
		err = controlplane.CheckKind(command.Context(), &c)
	}
	if err == nil {
		a.source(&c).RunCredentialPlugin(command.Context())
	}
	target := cmdline.Target{Source: a.source(&c), Namespace: c.Namespace()}
	target.Source.Instance = a.instance
	return target, err
}

// host connects to that target.
func (a *app) host(command *cobra.Command) (host *kube.Cluster, namespace string, err error) {
	target, err := a.target(command)
	if err == nil {
		host, err = kube.Connect(target.Source)
	}
	return host, target.Namespace, err
}

func (a *app) source(c *config.Config) kube.Source { return controlplane.SourceOf(c, a.configPath) }

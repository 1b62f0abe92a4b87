package cli

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/kind"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// sharedSettings are the install's flags that every command takes, because they say where the host is.
var sharedSettings = []string{"kind", "kind-name"}

// hostFromFile takes from --config only where the install is.
func (a *app) hostFromFile(c *config.Config) error {
	if a.configPath == "" {
		return nil
	}
	loaded, err := a.configFile()
	if err != nil {
		return err
	}
	file := loaded.Over(config.Default())
	file.HostCluster.Domain = c.HostCluster.Domain
	c.HostCluster, c.DataPath, c.Components.APIServer.Networking.Namespace = file.HostCluster, file.DataPath, file.Namespace()
	c.HostCluster.Kubeconfig = config.ExpandHome(c.HostCluster.Kubeconfig)
	return nil
}

// hostFromFlags applies the shared flags, which beat the file.
func (a *app) hostFromFlags(command *cobra.Command, c *config.Config) {
	flags, host := command.Flags(), &c.HostCluster
	host.Kubeconfig, host.Context = cmp.Or(config.ExpandHome(a.kubeconfig), host.Kubeconfig), cmp.Or(a.context, host.Context)
	if command.Root().PersistentFlags().Changed("namespace") {
		c.Components.APIServer.Networking.Namespace = a.namespace
	}
	name, _ := flags.GetString("kind-name")
	host.KindName = cmp.Or(name, a.discoveredKind, host.KindName)
	if flags.Changed("kind") {
		host.Kind, _ = flags.GetBool("kind")
	} else if a.discoveredKind != "" || slices.ContainsFunc([]string{"kind-name", "kind-image", "kind-workers", "kind-members"}, flags.Changed) {
		host.Kind = true
	}
}

// hostSettings are the defaults, with the host and the namespace that the user means.
func (a *app) hostSettings(command *cobra.Command) (config.Config, error) {
	c := config.Default()
	if err := a.hostFromFile(&c); err != nil {
		return c, err
	}
	a.hostFromFlags(command, &c)
	if !c.HostCluster.Kind && a.source(&c) == (kube.Source{ConfigFile: a.configPath}) && !command.Flags().Changed("kind") {
		if _, err := (kube.Source{}).Loader().ClientConfig(); clientcmd.IsEmptyConfig(err) {
			if a.discoveredKind, err = kind.Discover(command.Context()); err != nil {
				return c, err
			}
			a.hostFromFlags(command, &c)
		}
	}
	err := kind.SetTarget(&c)
	return c, err
}

// target is for the commands that take no settings. It refuses a kind cluster that is not running.
func (a *app) target(command *cobra.Command) (cmdline.Target, error) {
	c, err := a.hostSettings(command)
	if err == nil {
		err = checkKind(command.Context(), &c)
	}
	if err == nil {
		a.source(&c).RunCredentialPlugin(command.Context())
	}
	return cmdline.Target{Source: a.source(&c), Namespace: c.Namespace()}, err
}

// host connects to that target.
func (a *app) host(command *cobra.Command) (host *kube.Cluster, namespace string, err error) {
	target, err := a.target(command)
	if err == nil {
		host, err = kube.Connect(target.Source)
	}
	return host, target.Namespace, err
}

func (a *app) source(c *config.Config) kube.Source {
	host := c.HostCluster
	return kube.Source{Kubeconfig: host.Kubeconfig, Context: host.Context, Server: host.APIEndpoint, KindName: host.KindCluster(), ConfigFile: a.configPath}
}

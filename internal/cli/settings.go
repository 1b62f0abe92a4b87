package cli

import (
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
)

// rolloutSettings are the install's flags for a command that rolls it out, and changes none of its settings.
var rolloutSettings = []string{"karmada-data", "karmada-pki", "wait-component-ready-timeout", "crds", "pull-via", "ignore-checks"}

// addSettings gives a command the install's flags, or only the named flags.
func addSettings(command *cobra.Command, only ...string) {
	flags := command.Flags()
	flags.SortFlags = false
	if len(only) == 0 {
		// Scripts written for karmadactl pass its log level.
		flags.IntP("v", "v", 0, "has no effect")
		flags.Lookup("v").Hidden = true
	}
	scratch := config.Default()
	scratch.Flags().VisitAll(func(flag *pflag.Flag) {
		if len(only) == 0 && !slices.Contains(sharedSettings, flag.Name) || slices.Contains(only, flag.Name) {
			flags.AddFlag(flag)
		}
	})
}

// settings are the command line and the config file.
func (a *app) settings(command *cobra.Command) (controlplane.Settings, error) {
	file, err := a.configFile()
	return controlplane.Settings{Sources: config.Sources{Flags: a.typedFlags(command), File: file, ConfigPath: a.configPath}}, err
}

func (a *app) typedFlags(command *cobra.Command) config.Flags {
	flags := config.Flags{FlagSet: command.Flags(), Kubeconfig: a.kubeconfig, Context: a.context, DiscoveredKind: a.discoveredKind}
	if command.Root().PersistentFlags().Changed("namespace") { // Some commands, such as promote, have a --namespace of their own.
		flags.Namespace = &a.namespace
	}
	return flags
}

// configFile is nil without --config. It reads the file only once, since that may be a pipe.
func (a *app) configFile() (file *config.File, err error) {
	if a.loaded == nil && a.configPath != "" {
		a.loaded, err = config.Load(a.configPath)
	}
	return a.loaded, err
}

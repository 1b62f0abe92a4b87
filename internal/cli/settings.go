package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/fault"
	"github.com/karmada-install/karmada-install/internal/kind"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/preflight"
	"github.com/karmada-install/karmada-install/internal/state"
	"github.com/karmada-install/karmada-install/steps"
)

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

// takesAllSettings is false for a command that must not change the install's other settings, whatever --config holds.
func takesAllSettings(command *cobra.Command) bool {
	return command.Flags().Lookup("karmada-version") != nil
}

// settings are the defaults, then the file if one is given or else the stored config, then the flags. stored may be nil.
func (a *app) settings(command *cobra.Command, stored *state.State) (config.Config, error) {
	flags, c := command.Flags(), config.Default()
	fromFile := a.configPath != "" && takesAllSettings(command)
	if fromFile {
		file, err := a.configFile()
		if err != nil {
			return c, err
		}
		if stored != nil {
			c = stored.Config.FileDefaults(stored.HoldsData)
		}
		c = file.Over(c)
	} else if stored != nil {
		c = stored.Config.Clone()
		if flags.Changed("karmada-version") {
			version, _ := flags.GetString("karmada-version")
			c = stored.ConfigAt(config.Tag(version))
		}
	}

	if err := followBundle(&c, flags, stored != nil && !fromFile); err != nil {
		return c, err
	}

	if err := a.hostFromFile(&c); err != nil {
		return c, err
	}
	overlaid := c.Overlay(flags)
	a.hostFromFlags(command, &c)
	if err := errors.Join(overlaid, stored.ValidateChange(&c), preflight.CheckIgnorable(c.IgnoreChecks)); err != nil {
		return c, fault.Usagef("%v", err)
	}
	err := kind.SetTarget(&c)
	return c, err
}

// configFile reads the file only once, since it may be a pipe.
func (a *app) configFile() (file *config.File, err error) {
	if a.loaded == nil {
		if a.loaded, err = config.Load(a.configPath); err != nil {
			return nil, fault.Usagef("%v", err)
		}
	}
	return a.loaded, nil
}

// leavesStorageOpen reports whether the user has named no storage mode for etcd.
func (a *app) leavesStorageOpen(command *cobra.Command) bool {
	return takesAllSettings(command) && !command.Flags().Changed("etcd-storage-mode") &&
		(a.loaded == nil || a.loaded.Over(config.Config{}).Etcd.Local.StorageMode == "")
}

// request settles the config against what the host has stored. Only bad usage is an error here:
// a host that cannot be asked goes into the request, so that the run's events tell of it.
func (a *app) request(command *cobra.Command) (request steps.Request, err error) {
	if _, err := a.hostSettings(command); err != nil { // it may discover a kind cluster
		return request, err
	}
	// The first pass only has to say where the host is, since the stored config may supply what the flags lack.
	request.Config, err = a.settings(command, nil)
	if err != nil && (a.configPath != "" || request.Config.Namespace() == "" || request.Config.HostCluster.Kind) {
		return request, err
	}
	request.Resolve = func(stored *state.State) (config.Config, error) { return a.settings(command, stored) }
	if request.Host, request.Unavailable = a.connect(command.Context(), &request.Config); request.Unavailable != nil {
		return request, err
	}
	ctx := command.Context()
	request.Host.Source.RunCredentialPlugin(ctx)
	request.Stored, request.Unavailable = loadState(ctx, request.Host, request.Config.Namespace())
	if request.Stored != nil {
		request.Config, err = a.settings(command, request.Stored)
	}
	fromDefaults := request.Stored == nil || a.configPath != "" && !request.Stored.HoldsData
	if fromDefaults && request.Unavailable == nil && err == nil && a.leavesStorageOpen(command) {
		request.Unavailable = preflight.ChooseStorage(ctx, request.Host, &request.Config)
	}
	return request, err
}

func (a *app) connect(ctx context.Context, c *config.Config) (*kube.Cluster, error) {
	if err := checkKind(ctx, c); err != nil {
		return nil, err
	}
	return kube.Connect(a.source(c))
}

// checkKind says why a kind host cannot answer, which a failed request would not.
func checkKind(ctx context.Context, c *config.Config) error {
	if !c.HostCluster.Kind {
		return nil
	}
	return kind.NewFleet(c.HostCluster).CheckRunning(ctx, c.Namespace())
}

func loadState(ctx context.Context, host *kube.Cluster, namespace string) (*state.State, error) {
	ctx, cancel := context.WithTimeout(ctx, preflight.Patience)
	defer cancel()
	stored, err := state.Load(ctx, host, namespace)
	if apierrors.IsForbidden(err) {
		return nil, nil // preflight lists all missing permissions at once
	}
	return stored, preflight.Unreachable(host, err)
}

// existing is request for commands that need an install to be there.
func (a *app) existing(command *cobra.Command) (steps.Request, error) {
	request, err := a.request(command)
	if err == nil && request.Unavailable == nil && (request.Stored == nil || request.Stored.Status == state.Uninstalled) {
		ctx, cancel := context.WithTimeout(command.Context(), preflight.Patience)
		defer cancel()
		request.Unavailable = state.NotInstalled(ctx, request.Host, request.Config.Namespace(), request.Stored)
	}
	return request, err
}

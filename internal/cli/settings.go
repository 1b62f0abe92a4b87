package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kind"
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

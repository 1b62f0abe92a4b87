package cli

import (
	"cmp"

	"github.com/spf13/pflag"

	"github.com/karmada-install/karmada-install/imagepull"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// followBundle moves settings that have not yet had the flags applied to the version of the bundle, if there is one.
// A bundle that cannot be read is left for the check phase to refuse, so that the run's events tell of it.
func followBundle(c *config.Config, flags *pflag.FlagSet, isStored bool) error {
	path, _ := flags.GetString("bundle")
	version, err := imagepull.BundleVersion(config.ExpandHome(cmp.Or(path, c.Images.Bundle)))
	if version == "" || err != nil {
		return nil
	}
	var asked string
	if flags.Changed("karmada-version") {
		asked, _ = flags.GetString("karmada-version")
	} else if !isStored && c.KarmadaVersion != config.DefaultVersion {
		asked = c.KarmadaVersion
	}
	if asked != "" && config.Tag(asked) != version {
		return fault.Usagef("the bundle holds Karmada %s, not %s", version, asked).Hintf("Leave out the version: the bundle decides it.")
	}
	if isStored {
		c.MoveTo(version)
	}
	c.KarmadaVersion = version
	return nil
}

package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/config"
)

// version is set by a release build. Otherwise Go's own record of the module's version serves.
var version string

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print this build's version, and the Karmada versions that it installs",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			built := version
			if info, ok := debug.ReadBuildInfo(); ok {
				built = cmp.Or(built, info.Main.Version)
			}
			_, err := fmt.Fprintf(a.stdout, "karmada-install %s (%s, %s/%s)\nKarmada: %s by default; supports %s\n",
				built, runtime.Version(), runtime.GOOS, runtime.GOARCH, config.DefaultVersion, config.SupportedVersions)
			return err
		},
	}
}

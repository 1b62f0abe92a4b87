package cli

import (
	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/controlplane"
)

// withRequest is the RunE of a command that acts on an install.
func (a *app) withRequest(run func(*cobra.Command, controlplane.Request) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, _ []string) error {
		request, err := a.request(command, controlplane.Settings{})
		if err != nil {
			return err
		}
		return run(command, request)
	}
}

// request adds the command line and the config file to a command's own sources.
func (a *app) request(command *cobra.Command, settings controlplane.Settings) (controlplane.Request, error) {
	key, err := a.backupKey()
	if err != nil {
		return controlplane.Request{}, err
	}
	if _, err := a.hostSettings(command); err != nil { // it reads the file, and may discover a kind cluster
		return controlplane.Request{}, err
	}
	settings.Flags, settings.File, settings.ConfigPath, settings.Instance = a.typedFlags(command), a.loaded, a.configPath, a.instance
	return controlplane.NewRequest(command.Context(), settings, key)
}

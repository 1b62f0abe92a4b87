package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/steps"
)

func (a *app) backupCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "backup FILE",
		Short: "Write the data, keys, settings and CRDs to one encrypted file",
		Long: "Write the data, keys, settings and CRDs to one file, as they are at one moment. Nothing stops.\n" +
			"The file holds every member's token, so it is encrypted with age. On a terminal, with no key given, it asks for a passphrase.",
		Example: "  karmada-install backup karmada.backup --recipient age1...\n  karmada-install backup karmada.backup --passphrase-file passphrase.txt",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			path := config.ExpandHome(args[0])
			switch {
			case path == "" || path == "-" || os.IsPathSeparator(path[len(path)-1]):
				return fault.Usagef("%q is not the name of a file", path)
			case a.givesKey() || a.noEncryption || a.dryRun:
			case !a.asks():
				return fault.Usagef("a backup holds every member's token, and no key was given to encrypt it").
					Hintf("Give --recipient or --passphrase-file, or else --no-encryption.")
			default:
				if err := a.askPassphrase(command.Context(), "Passphrase for the backup:", "The same again:"); err != nil {
					return err
				}
			}
			request, err := a.request(command, controlplane.Settings{})
			if err != nil {
				return err
			}
			// A new file changes nothing that there would be to ask about.
			_, missing := os.Lstat(path)
			if missing != nil && !a.asked.guided {
				return a.run(command.Context(), steps.Backup(request, path))
			}
			return a.planAndRun(command.Context(), steps.Backup(request, path), either(missing != nil, "Back up?", "Replace the file?"))
		},
	}
	a.addEncryption(command, "the file")
	command.Flags().BoolVar(&a.noEncryption, "no-encryption", false, "write the file unencrypted, readable only by you")
	command.MarkFlagsMutuallyExclusive("passphrase-file", "recipient", "no-encryption")
	addSettings(command, "karmada-data", "wait-component-ready-timeout")
	return command
}

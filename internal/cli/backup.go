package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup/backupfile"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/steps"
)

func (a *app) backupCommand() *cobra.Command {
	var keep int
	command := &cobra.Command{
		Use:   "backup FILE | DIRECTORY/ | -",
		Short: "Write the data, keys, settings and CRDs to one encrypted file",
		Long: "Write the data, keys, settings and CRDs to one file, as they are at one moment. Nothing stops. In a directory, the file is named by its time.\n" +
			"It holds every member's token, so it is encrypted with age. With no key given or stored, it asks for a passphrase on a terminal.",
		Example: "  karmada-install backup karmada.backup --recipient age1...\n  karmada-install backup /backups/ --keep 14\n" +
			"  karmada-install backup - | aws s3 cp - s3://bucket/karmada.backup",
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			target, err := a.backupTarget(config.ExpandHome(args[0]))
			if err != nil {
				return err
			}
			if target.Keep = keep; command.Flags().Changed("keep") && (keep < 1 || target.Directory == "") {
				return fault.Usagef("--keep needs a directory, and a count of at least 1")
			}
			request, err := a.request(command, controlplane.Settings{})
			if err != nil {
				return err
			}
			if request.BackupKey, err = a.keyOfBackup(command.Context(), request); err != nil {
				return err
			}
			// A new file changes nothing that there would be to ask about.
			_, missing := os.Lstat(target.File)
			if missing != nil && !a.asked.guided {
				return a.run(command.Context(), steps.Backup(request, target))
			}
			return a.planAndRun(command.Context(), steps.Backup(request, target), either(missing != nil, "Back up?", "Replace the file?"))
		},
	}
	a.addEncryption(command, "the file")
	command.Flags().BoolVar(&a.noEncryption, "no-encryption", false, "write the file unencrypted, readable only by you")
	command.Flags().IntVar(&keep, "keep", 0, "in a directory, delete all but this many of the install's latest backups")
	command.MarkFlagsMutuallyExclusive("passphrase-file", "recipient", "no-encryption")
	addSettings(command, "karmada-data", "wait-component-ready-timeout")
	return command
}

// backupTarget reserves standard output for the backup if the path is "-". All other output then goes to standard error.
func (a *app) backupTarget(path string) (target backup.Target, err error) {
	switch info, err := os.Stat(path); {
	case path == "":
		return target, fault.Usagef("%q is not the name of a file", path)
	case path == "-" && term.IsTerminal(int(os.Stdout.Fd())):
		return target, fault.Usagef("a backup is not text, and standard output is a terminal").Hintf("Pipe it to another program, or give the name of a file.")
	case path == "-" && a.asked.retrying:
		return target, fault.Usagef("a backup to standard output cannot be retried, because a part may be written already").Hintf("Run the command again.")
	case path == "-":
		target.Stream, a.stdout = a.stdout, a.stderr
	case os.IsPathSeparator(path[len(path)-1]) || err == nil && info.IsDir():
		target.Directory = path
	default:
		target.File = path
	}
	return target, nil
}

// keyOfBackup asks for a passphrase if neither a flag nor the install has a key.
func (a *app) keyOfBackup(ctx context.Context, request controlplane.Request) (key backupfile.Key, err error) {
	switch isStored := len(request.Config.Backup.Recipients) > 0; {
	case isStored && a.noEncryption:
		return key, fault.Usagef("this install encrypts every backup, to spec.backup.recipients").Hintf("Leave out --no-encryption.")
	case isStored || a.givesKey() || a.noEncryption || a.dryRun || request.Unavailable != nil:
	case !a.asks():
		return key, fault.Usagef("a backup holds every member's token, and no key was given to encrypt it").
			Hintf("Give --recipient or --passphrase-file, store a key with install --backup-recipients, or give --no-encryption.")
	default:
		if err := a.askPassphrase(ctx, "Passphrase for the backup:", "The same again:"); err != nil {
			return key, err
		}
	}
	return a.backupKey()
}

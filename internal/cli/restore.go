package cli

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/config/privatefile"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup/backupfile"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/recovery"
	"github.com/karmada-install/karmada-install/steps"
)

func (a *app) restoreCommand() *cobra.Command {
	var members fleetFlags
	command := &cobra.Command{
		Use:   "restore FILE | -",
		Short: "Bring a control plane back from a backup, in place or on another host",
		Long: "Bring a control plane back from a backup: in place, on an empty host, or with other storage. It has the backup's settings, and flags override them.\n" +
			"If its controllers would change anything on a member, it lists that and stays held until resume. --dry-run checks and describes the file.",
		Example: "  karmada-install restore karmada.backup --identity key.txt --dry-run\n" +
			"  karmada-install restore karmada.backup --identity key.txt --context new-host --etcd-storage-mode PVC",
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			file, done, err := a.openBackup(ctx, config.ExpandHome(args[0]))
			defer done()
			if err != nil && fault.From(err).Kind == fault.Refused { // the failure is run as an operation, so that the events have its cause
				return a.run(ctx, engine.Operation{Command: "restore", Target: args[0], Phases: []engine.Phase{{Name: event.PhaseCheck}}}.Failing(err))
			}
			if err != nil {
				return err
			}
			request, err := a.request(command, controlplane.Settings{Restored: file})
			if err != nil {
				return err
			}
			direct, err := members.direct()
			if err != nil {
				return err
			}
			return a.planAndRun(ctx, steps.Restore(request, file, recovery.Choice{Direct: direct}), "Restore it?")
		},
	}
	flags := command.Flags()
	flags.StringVar(&a.passphraseFile, "passphrase-file", "", "file with the backup's passphrase")
	flags.StringVar(&a.identityFile, "identity", "", "file with the age secret key that opens the backup")
	flags.BoolVar(&a.noEncryption, "no-encryption", false, "the backup is not encrypted; this may be left out")
	command.MarkFlagsMutuallyExclusive("passphrase-file", "identity", "no-encryption")
	members.bind(command)
	addSettings(command)
	return command
}

func (a *app) openBackup(ctx context.Context, path string) (file *backupfile.File, done func(), err error) {
	done = func() {}
	if !a.givesKey() && !a.noEncryption && interactive() && !a.yes && backupfile.NeedsPassphrase(path) {
		if err := a.askPassphrase(ctx, "Passphrase of the backup:"); err != nil {
			return nil, done, err
		}
	}
	key, err := a.backupKey()
	switch {
	case err != nil:
		return nil, done, err
	case path != "-":
		file, err = backupfile.Open(path, key)
		return file, done, err
	case term.IsTerminal(int(os.Stdin.Fd())):
		return nil, done, fault.Usagef("standard input is a terminal").Hintf("Pipe the backup in, or give the name of its file.")
	}
	spool, err := privatefile.Create(filepath.Join(os.TempDir(), "karmada-install-"+rand.Text()))
	if err != nil {
		return nil, done, err
	}
	_ = os.Remove(spool.Name()) // so that not even a kill leaves it; Windows allows that only once it is closed
	file, err = backupfile.OpenStream(os.Stdin, spool, key)
	return file, func() { _, _ = spool.Close(), os.Remove(spool.Name()) }, err
}

func (a *app) resumeCommand() *cobra.Command {
	var members fleetFlags
	var choice recovery.Choice
	command := &cobra.Command{
		Use:   "resume",
		Short: "Let a restored control plane write to its members again",
		Long: "List what a restored control plane would change on each member, and let it write there.\n" +
			"If anything differs, it needs --keep-members or --overwrite. Under a new address, it moves the agents of pull members.",
		Example: "  karmada-install resume\n  karmada-install resume --keep-members",
		Args:    cobra.NoArgs,
		RunE: a.withRequest(func(command *cobra.Command, request controlplane.Request) (err error) {
			if choice.Direct, err = members.direct(); err != nil {
				return err
			}
			return a.planAndRun(command.Context(), steps.Resume(request, choice), "Resume?")
		}),
	}
	flags := command.Flags()
	flags.BoolVar(&choice.KeepMembers, "keep-members", false, "make the control plane match what the members run now")
	flags.BoolVar(&choice.Overwrite, "overwrite", false, "let the backup win: roll back, and create again, what is listed")
	command.MarkFlagsMutuallyExclusive("keep-members", "overwrite")
	flags.StringSliceVar(&choice.Ignored, "ignore-member", nil, "members that need not be reachable; the backup wins there once they are")
	members.bind(command)
	a.addAutomaticBackup(command)
	addSettings(command, rolloutSettings...)
	return command
}

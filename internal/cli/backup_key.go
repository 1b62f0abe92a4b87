package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup/backupfile"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/tui"
)

// keyFlags say how backups are encrypted and decrypted.
type keyFlags struct {
	passphraseFile, identityFile string
	recipients                   []string
	noEncryption                 bool
	// key is read only once, since its file may be a pipe.
	key *backupfile.Key
}

// addAutomaticBackup gives a command that takes a backup first the flags that encrypt it.
func (k *keyFlags) addAutomaticBackup(command *cobra.Command) {
	k.addEncryption(command, "the automatic backup")
	command.MarkFlagsMutuallyExclusive("passphrase-file", "recipient")
}

func (k *keyFlags) addEncryption(command *cobra.Command, what string) {
	command.Flags().StringVar(&k.passphraseFile, "passphrase-file", "", "encrypt "+what+" with the passphrase in this file")
	command.Flags().StringSliceVar(&k.recipients, "recipient", nil, "encrypt "+what+" to these age public keys (age1...)")
}

// backupKey is the zero value if no flag gives one.
func (k *keyFlags) backupKey() (key backupfile.Key, err error) {
	var flag string
	switch {
	case k.key != nil:
		return *k.key, nil
	case k.passphraseFile != "":
		flag = "--passphrase-file"
		key, err = backupfile.PassphraseFile(config.ExpandHome(k.passphraseFile))
	case k.identityFile != "":
		flag = "--identity"
		key, err = backupfile.IdentityFile(config.ExpandHome(k.identityFile))
	default:
		flag = "--recipient"
		key, err = backupfile.Recipients(k.recipients)
	}
	if err != nil {
		return key, fault.Usagef("%s: %v", flag, err)
	}
	k.key = &key
	return key, nil
}

func (k *keyFlags) givesKey() bool {
	return k.key != nil && k.key.Encrypts() || k.passphraseFile+k.identityFile != "" || len(k.recipients) > 0
}

// askPassphrase asks as often as there are questions, and requires the same answer to each.
func (k *keyFlags) askPassphrase(ctx context.Context, questions ...string) error {
	var answers []string
	for _, question := range questions {
		answer, err := tui.Secret(ctx, question)
		if err != nil {
			return err
		}
		answers = append(answers, answer)
	}
	if len(slices.Compact(answers)) > 1 {
		return fault.Usagef("the two passphrases differ")
	}
	key, err := backupfile.Passphrase(answers[0])
	if err != nil {
		return fault.Usagef("%v", err)
	}
	k.key = &key
	return nil
}

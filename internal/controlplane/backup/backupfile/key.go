package backupfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// Key encrypts and decrypts backups. The zero value does neither.
type Key struct {
	recipients []age.Recipient
	identities []age.Identity
}

// Encrypts reports whether a backup that is written with the key is encrypted.
func (k Key) Encrypts() bool { return len(k.recipients) > 0 }

// Passphrase makes a key of one line of text.
func Passphrase(text string) (Key, error) {
	recipient, err := age.NewScryptRecipient(text)
	if err != nil {
		return Key{}, errors.New("the passphrase is empty")
	}
	identity, err := age.NewScryptIdentity(text)
	if err != nil {
		return Key{}, err
	}
	identity.SetMaxWorkFactor(20) // 1 GiB, and four times what Write asks for
	return Key{[]age.Recipient{recipient}, []age.Identity{&rememberingIdentity{Identity: identity}}}, nil
}

// rememberingIdentity spends the second that a passphrase takes only once for a file.
type rememberingIdentity struct {
	age.Identity
	fileKey []byte
}

func (r *rememberingIdentity) Unwrap(stanzas []*age.Stanza) (_ []byte, err error) {
	if r.fileKey == nil {
		r.fileKey, err = r.Identity.Unwrap(stanzas)
	}
	return r.fileKey, err
}

// PassphraseFile reads a passphrase. The end of its line is not part of it.
func PassphraseFile(path string) (Key, error) {
	text, err := config.ReadText(path, maxKeyFile)
	text = strings.TrimRight(text, "\r\n")
	if err == nil && strings.ContainsAny(text, "\r\n") {
		err = errors.New("it has several lines, and a passphrase is one")
	}
	if err != nil {
		return Key{}, err
	}
	return Passphrase(text)
}

// Recipients makes a key from age public keys. It cannot decrypt.
func Recipients(keys []string) (Key, error) {
	var parsed Key
	for _, key := range keys {
		recipients, err := age.ParseRecipients(strings.NewReader(strings.TrimSpace(key)))
		if err != nil { // its text would show a secret key that was given by mistake
			return Key{}, errors.New("that is not an age public key, which begins with age1; age-keygen makes one")
		}
		parsed.recipients = append(parsed.recipients, recipients...)
	}
	return parsed, nil
}

// And also encrypts to some public keys that have been validated. A passphrase allows no other key beside it.
func (k Key) And(keys []string) Key {
	more, err := Recipients(keys)
	if err == nil && !slices.ContainsFunc(k.recipients, func(r age.Recipient) bool { _, is := r.(*age.ScryptRecipient); return is }) {
		k.recipients = slices.Concat(k.recipients, more.recipients)
	}
	return k
}

// IdentityFile reads the secret keys that age-keygen wrote.
func IdentityFile(path string) (key Key, err error) {
	text, err := config.ReadText(path, maxKeyFile)
	if err != nil {
		return Key{}, err
	}
	if key.identities, err = age.ParseIdentities(strings.NewReader(text)); err != nil {
		return Key{}, errors.New("it does not hold the lines that age-keygen writes, with a key that begins with AGE-SECRET-KEY-")
	}
	switch identity := key.identities[0].(type) {
	case *age.X25519Identity:
		key.recipients = []age.Recipient{identity.Recipient()}
	case *age.HybridIdentity:
		key.recipients = []age.Recipient{identity.Recipient()}
	}
	return key, nil
}

const maxKeyFile = 64 << 10

type nopCloser struct{ io.Writer }

func (nopCloser) Close() error { return nil }

func (k Key) encrypt(file io.Writer) (io.WriteCloser, error) {
	if !k.Encrypts() {
		return nopCloser{file}, nil
	}
	return age.Encrypt(file, k.recipients...)
}

// How a backup begins.
const (
	ageStart        = "age-encryption.org/v1\n"
	passphraseStart = ageStart + "-> scrypt "
	zstdStart       = "\x28\xb5\x2f\xfd"
)

func beginsWith(file *bufio.Reader, start string) bool {
	first, _ := file.Peek(len(start))
	return bytes.Equal(first, []byte(start))
}

// NeedsPassphrase reports whether a backup was encrypted with one.
func NeedsPassphrase(path string) bool {
	file, err := openRegular(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return beginsWith(bufio.NewReader(file), passphraseStart)
}

func (k Key) decrypt(file *bufio.Reader, path string) (io.Reader, error) {
	encrypted, needed := beginsWith(file, ageStart), "--identity, with the secret key of its --recipient"
	if beginsWith(file, passphraseStart) {
		needed = "--passphrase-file, with the passphrase that it was written with"
	}
	switch {
	case !encrypted && !beginsWith(file, zstdStart):
		return nil, fault.Refusef("%s is not a backup of karmada-install", path).Hintf("Give the file that backup wrote. A snapshot of etcdctl is not one.")
	case !encrypted && len(k.identities) > 0: // anyone could have put it in the place of the encrypted one
		return nil, fault.Refusef("the backup %s is not encrypted, but a key was given", path).Hintf("If that is the file that you mean, leave the key out.")
	case !encrypted:
		return file, nil
	case len(k.identities) == 0:
		return nil, fault.Refusef("the backup %s is encrypted", path).Hintf("Give %s.", needed)
	}
	decrypted, err := age.Decrypt(file, k.identities...)
	if _, wrongKey := errors.AsType[*age.NoIdentityMatchError](err); wrongKey {
		return nil, fault.Refusef("the passphrase or key does not decrypt the backup %s", path).Hintf("Give %s. Nothing was changed.", needed)
	}
	if err != nil {
		return nil, fault.Refusef("the backup %s is damaged: %v", path, err).Hintf("Use another copy, or an earlier backup. Nothing was changed.")
	}
	return decrypted, nil
}

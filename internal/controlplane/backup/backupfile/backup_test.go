package backupfile

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcdapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

func sampleInstall(t *testing.T) Install {
	t.Helper()
	keys, err := pki.Keys{}.WithRoots(time.Hour, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	return Install{
		Header: Header{Format: Format, Taken: time.Unix(1e9, 0).UTC(), Source: "host/karmada-system", HostID: "host-id", Revision: 42},
		State:  &state.State{Status: state.Verified, Config: config.Default()}, Keys: keys, CRDs: []byte("packed"),

		EstimatorKubeconfigs: map[string][]byte{"eu-1": []byte("kubeconfig")},
	}
}

var identityEntry = &etcdapi.Entry{Key: []byte(IdentityKey), Value: []byte(`{"apiVersion":"v1","kind":"Namespace","metadata":{"uid":"data-id"}}`)}

func write(t *testing.T, key Key, install Install, pages ...[]*etcdapi.Entry) string {
	t.Helper()
	var content bytes.Buffer
	err := Write(&content, key, install, func(add func([]*etcdapi.Entry) error) (err error) {
		for _, page := range pages {
			err = errors.Join(err, add(page))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return textFile(t, content.String())
}

func newKey(t *testing.T) Key {
	t.Helper()
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		t.Fatal(err)
	}
	key, err := IdentityFile(textFile(t, "\ufeff# created: today\r\n"+identity.String()+"\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func textFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantRefusal(t *testing.T, path string, key Key, text string) {
	t.Helper()
	if _, err := Open(path, key); err == nil || fault.From(err).Kind != fault.Refused || !strings.Contains(err.Error(), text) {
		t.Errorf("want a refusal with %q, got %v", text, err)
	}
}

func TestAnyDataComesBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	bytesOf := func(most int) []byte {
		made := make([]byte, 1+random.IntN(most))
		for i := range made {
			made[i] = byte(random.Uint32())
		}
		return made
	}
	for round := range 20 {
		install, key, pages := sampleInstall(t), []Key{{}, newKey(t)}[round%2], [][]*etcdapi.Entry{{identityEntry}}
		for range random.IntN(5) {
			var page []*etcdapi.Entry
			for range random.IntN(30) {
				page = append(page, &etcdapi.Entry{Key: bytesOf(40), Value: bytesOf(5000)})
			}
			pages = append(pages, page)
		}
		file, err := Open(write(t, key, install, pages...), key)
		if err != nil {
			t.Fatal(err)
		}
		var read []*etcdapi.Entry
		err = file.Data(func(page []*etcdapi.Entry) error { read = append(read, page...); return nil })
		if err != nil || !reflect.DeepEqual(read, slices.Concat(pages...)) || !reflect.DeepEqual(file.Install, install) || file.Objects != len(read) || file.DataID != "data-id" {
			t.Fatalf("round %d reads something else than it wrote: %v", round, err)
		}
	}
}

func TestDamageIsNeverTakenForData(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, key := range []Key{{}, newKey(t)} {
		path := write(t, key, sampleInstall(t), []*etcdapi.Entry{identityEntry})
		good, err := Open(path, key)
		if err != nil {
			t.Fatal(err)
		}
		content, _ := os.ReadFile(path)
		for round := range 200 {
			damaged := slices.Clone(content[:len(content)-round%2*(1+random.IntN(len(content)))])
			if round%2 == 0 {
				damaged[random.IntN(len(damaged))] ^= 1 << random.IntN(8)
			}
			// A few bits, such as the size of the decompressor's window, decide nothing.
			if file, err := Open(textFile(t, string(damaged)), key); err == nil && (round%2 == 1 || file.Checksum != good.Checksum) || err != nil && fault.From(err).Kind != fault.Refused {
				t.Fatalf("round %d: %v", round, err)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	key, newer := newKey(t), sampleInstall(t)
	newer.Format++
	encrypted := write(t, key, sampleInstall(t), []*etcdapi.Entry{identityEntry})
	wantRefusal(t, write(t, Key{}, newer), Key{}, "has format 2")
	wantRefusal(t, encrypted, Key{}, "is encrypted")
	wantRefusal(t, encrypted, newKey(t), "does not decrypt")
	wantRefusal(t, write(t, Key{}, sampleInstall(t), []*etcdapi.Entry{identityEntry}), key, "is not encrypted")
	wantRefusal(t, write(t, Key{}, sampleInstall(t)), Key{}, "holds no data")
	wantRefusal(t, textFile(t, ""), Key{}, "is not a backup")
	wantRefusal(t, t.TempDir(), Key{}, "is not a regular file")
	if _, err := Recipients([]string{"AGE-SECRET-KEY-1ABC"}); err == nil || strings.Contains(err.Error(), "1ABC") {
		t.Errorf("a secret key as a recipient gets %v", err)
	}
}

// Users have this format on their disks. The file never changes; a new format gets a new one. Its keys belong to no install.
func TestFormat1OpensWhole(t *testing.T) {
	const path = "testdata/format-1.backup"
	for _, saved := range []string{"format 1\n", "\xff\xfef\x00o\x00r\x00m\x00a\x00t\x00 \x001\x00\r\x00\n\x00"} {
		key, err := PassphraseFile(textFile(t, saved))
		if err != nil {
			t.Fatal(err)
		}
		file, err := Open(path, key)
		if err != nil {
			t.Fatal(err)
		}
		if !NeedsPassphrase(path) || file.Revision != 42 || file.HostID != "host-id" || file.DataID != "data-id" || string(file.CRDs) != "packed" ||
			len(file.Keys) != 4 || file.State.Status != state.Verified || !slices.Equal(file.Members, []string{"eu-1"}) {
			t.Errorf("it holds %+v", file)
		}
	}
	for _, saved := range []string{"", "\n", "one\ntwo\n"} {
		if _, err := PassphraseFile(textFile(t, saved)); err == nil {
			t.Errorf("%q is taken for a passphrase", saved)
		}
	}
}

func openStream(t *testing.T, content []byte, key Key) (*File, error) {
	t.Helper()
	spool, err := os.CreateTemp(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = spool.Close() })
	return OpenStream(bytes.NewReader(content), spool, key)
}

func TestAStreamOpensOnlyIfItsBackupHasFinished(t *testing.T) {
	key, install := newKey(t), sampleInstall(t)
	for _, failure := range []error{nil, errors.New("etcd is gone")} {
		var stream bytes.Buffer
		err := Write(&stream, key, install, func(add func([]*etcdapi.Entry) error) error {
			return errors.Join(add([]*etcdapi.Entry{identityEntry}), failure)
		})
		file, refusal := openStream(t, stream.Bytes(), key)
		if !errors.Is(err, failure) || (refusal == nil) != (failure == nil) {
			t.Fatalf("after %v, writing gives %v and reading %v", failure, err, refusal)
		}
		if failure != nil {
			continue
		}
		read := 0
		err = file.Data(func(page []*etcdapi.Entry) error { read += len(page); return nil })
		if err != nil || read != 1 || string(file.EstimatorKubeconfigs["eu-1"]) != "kubeconfig" {
			t.Errorf("it has %d objects and the estimators %q: %v", read, file.EstimatorKubeconfigs, err)
		}
	}
}

func TestStoredRecipientsOpenEveryBackup(t *testing.T) {
	stored, err := age.GenerateX25519Identity()
	if err != nil {
		t.Fatal(err)
	}
	for _, given := range []Key{{}, newKey(t)} {
		path := write(t, given.And([]string{stored.Recipient().String()}), sampleInstall(t), []*etcdapi.Entry{identityEntry})
		if _, err := Open(path, Key{identities: []age.Identity{stored}}); err != nil {
			t.Error(err)
		}
		if _, err := Open(path, Key{}); err == nil {
			t.Error("it opens without a key")
		}
	}
}

func TestOnlyTheControllersLeasesAreNotLoaded(t *testing.T) {
	page := []*etcdapi.Entry{{Key: []byte(LeasesKey + "own/leader")}, {Key: []byte(LeasesKey + "other/agent")}}
	if loaded := ForLoading(page, "own", "/prefix/"); len(loaded) != 1 || string(loaded[0].Key) != "/prefix/leases/other/agent" {
		t.Errorf("got %v", loaded)
	}
}

func TestOnlyValuesThatMayHoldSecretsAreEncrypted(t *testing.T) {
	key := ValueKey(bytes.Repeat([]byte{7}, 32))
	for name, want := range map[string]bool{
		"secrets/a/b": true, "work.karmada.io/works/a/b": true, "policy.karmada.io/overridepolicies/a/b": true,
		"policy.karmada.io/clusteroverridepolicies/a": true, "configmaps/secrets/b": false, "secrets.example.com/keys/a": false,
	} {
		page := []*etcdapi.Entry{{Key: []byte(name), Value: []byte("plain")}}
		if err := key.Encrypt(t.Context(), page); err != nil || bytes.Contains(page[0].Value, []byte("plain")) == want {
			t.Errorf("%s is stored as %q, %v", name, page[0].Value, err)
		}
		if err := key.Decrypt(t.Context(), page); err != nil || string(page[0].Value) != "plain" {
			t.Errorf("%s is read as %q, %v", name, page[0].Value, err)
		}
	}
}

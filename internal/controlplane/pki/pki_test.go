package pki

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/karmada-install/karmada-install/internal/config"
)

const year = 365 * 24 * time.Hour

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func ok[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func someLeaves(hosts ...string) []Leaf {
	return []Leaf{
		{Name: Admin, Issuer: CA, Request: Request{CommonName: "admin", Groups: []string{"admins"}, Client: true}},
		{Name: "server", Issuer: EtcdCA, Request: Request{CommonName: "server", Hosts: hosts}},
	}
}

func changed(before, after Keys) (names []Name) {
	for name := range after {
		if !reflect.DeepEqual(before[name], after[name]) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func TestALeafThatEndsWithItsCAIsKept(t *testing.T) {
	leaves, late := someLeaves("a.example"), now.Add(caValidity-time.Hour)
	first := ok(ok(Keys{}.WithRoots(year, now)).WithLeaves(leaves, false, year, late))
	if got := changed(first, ok(first.WithLeaves(leaves, false, year, late))); len(got) > 0 {
		t.Errorf("each rerun would replace %v, and gain no time", got)
	}
}

func TestOnlyOutdatedCertificatesAreReissued(t *testing.T) {
	leaves := someLeaves("a.example", "192.0.2.1", "::1")
	first := ok(ok(Keys{ExternalEtcdClient: {Cert: []byte("theirs")}}.WithRoots(year, now)).WithLeaves(leaves, false, year, now))
	for name, test := range map[string]struct {
		leaves []Leaf
		renew  bool
		later  time.Duration
		want   []Name
	}{
		"a rerun":                {leaves, false, year / 2, nil},
		"names in another order": {someLeaves("::1", "a.example", "192.0.2.1", "a.example"), false, 0, nil},
		"a new name":             {someLeaves("a.example", "b.example", "192.0.2.1", "::1"), false, 0, []Name{"server"}},
		"an address less":        {someLeaves("a.example", "::1"), false, 0, []Name{"server"}},
		"under a third is left":  {leaves, false, year * 7 / 10, []Name{Admin, "server"}},
		"expired":                {leaves, false, 2 * year, []Name{Admin, "server"}},
		"renewal":                {leaves, true, 0, []Name{Admin, "server"}},
	} {
		then := now.Add(test.later)
		second := ok(ok(first.WithRoots(year, then)).WithLeaves(test.leaves, test.renew, year, then))
		if got := changed(first, second); !slices.Equal(got, test.want) || len(second) != len(first) {
			t.Errorf("%s: changed %v, want %v", name, got, test.want)
		}
	}
}

func TestALeafHasOnlyTheUsagesItNeeds(t *testing.T) {
	keys := ok(ok(Keys{}.WithRoots(year, now)).WithLeaves(someLeaves("*.ns.svc", "2001:db8::1"), false, year, now))
	passes := func(leaf, ca Name, usage x509.ExtKeyUsage, host string) bool {
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(keys[ca].Cert)
		// A node's clock may be behind.
		_, err := ok(keys[leaf].Certificate()).Verify(x509.VerifyOptions{Roots: roots, DNSName: host, KeyUsages: []x509.ExtKeyUsage{usage}, CurrentTime: now.Add(-30 * time.Minute)})
		return err == nil
	}
	const login, serve = x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth
	if !passes(Admin, CA, login, "") || !passes("server", EtcdCA, serve, "a.ns.svc") || !passes("server", EtcdCA, serve, "2001:db8::1") {
		t.Error("a leaf cannot do its job")
	}
	if passes(Admin, CA, serve, "") || passes(Admin, EtcdCA, login, "") || passes("server", EtcdCA, login, "") || passes("server", EtcdCA, serve, "b.example") {
		t.Error("a leaf can do another's job")
	}
}

// ownCA signs itself, after edit has changed the certificate.
func ownCA(key crypto.Signer, edit func(*x509.Certificate)) Pair {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "own"}, NotBefore: now.Add(-year), NotAfter: now.Add(year), IsCA: true, BasicConstraintsValid: true}
	edit(template)
	return Pair{
		Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ok(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))}),
		Key:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: ok(x509.MarshalPKCS8PrivateKey(key))}),
	}
}

func edwardsCA(edit func(*x509.Certificate)) Pair {
	return ownCA(ed25519.NewKeyFromSeed([]byte(rand.Text()+"123456")), edit)
}

func fromFiles(t *testing.T, files Pair) (Pair, error) {
	c, directory := config.Default(), t.TempDir()
	c.Certificates.CACertFile, c.Certificates.CAKeyFile = filepath.Join(directory, "ca.crt"), filepath.Join(directory, "ca.key")
	for path, content := range map[string][]byte{c.Certificates.CACertFile: files.Cert, c.Certificates.CAKeyFile: files.Key} {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	keys, err := FromFiles(&c, now)
	return keys[CA], err
}

func TestAUsersCA(t *testing.T) {
	curve, other := ok(newCA("curve", year, now)), ok(newCA("other", year, now))
	rsaKey := ok(rsa.GenerateKey(rand.Reader, 2048))
	windows := func(text []byte) []byte {
		return append([]byte("\ufeff"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))...)
	}
	all := slices.Concat(curve.Key, curve.Cert, other.Cert, other.Key)
	for name, files := range map[string]Pair{
		"ECDSA":            curve,
		"RSA":              ownCA(rsaKey, func(*x509.Certificate) {}),
		"RSA as PKCS 1":    {ownCA(rsaKey, func(*x509.Certificate) {}).Cert, ok(keyutil.MarshalPrivateKeyToPEM(rsaKey))},
		"Ed25519":          edwardsCA(func(*x509.Certificate) {}),
		"saved on Windows": {windows(curve.Cert), windows(curve.Key)},
		"all in one file":  {all, all},
	} {
		ca, err := fromFiles(t, files)
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		if bytes.Contains(ca.Cert, []byte("KEY")) || bytes.Count(ca.Key, []byte("BEGIN")) != 1 || bytes.Count(ca.WithoutChain(), []byte("BEGIN")) != 1 {
			t.Errorf("%s: more was taken from the files than is needed", name)
		}
		leaf, issuer := ok(ok(ca.Issue(Request{CommonName: "leaf", Client: true}, 20*year, now)).Certificate()), ok(ca.Certificate())
		if err := leaf.CheckSignatureFrom(issuer); err != nil || !leaf.NotAfter.Equal(issuer.NotAfter) {
			t.Errorf("%s: %v; the leaf lasts until %s, its CA until %s", name, err, leaf.NotAfter, issuer.NotAfter)
		}
	}
}

func TestABadCAIsRefusedWithTheCause(t *testing.T) {
	good := ok(newCA("good", year, now))
	for want, files := range map[string]Pair{
		"no PEM certificate": {good.Key, good.Cert},
		"does not match":     {good.Cert, ok(newCA("other", year, now)).Key},
		"not that of a CA":   ok(good.Issue(Request{CommonName: "leaf", Client: true}, year, now)),
		"expired on":         edwardsCA(func(c *x509.Certificate) { c.NotAfter = now.Add(-time.Hour) }),
		"not valid until":    edwardsCA(func(c *x509.Certificate) { c.NotBefore = now.Add(time.Hour) }),
		"passphrase":         {good.Cert, pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: []byte("sealed")})},
		"limit of 256 KiB":   {make([]byte, 256<<10+1), good.Key},
	} {
		if _, err := fromFiles(t, files); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestACALimitedToOtherNamesOrUsesIssuesNothing(t *testing.T) {
	for _, limit := range []func(*x509.Certificate){
		func(c *x509.Certificate) { c.PermittedDNSDomains = []string{"corp.example"} },
		func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth} },
	} {
		leaf := Leaf{Name: Admin, Issuer: CA, Request: Request{CommonName: "leaf", Hosts: []string{"a.ns.svc"}, Client: true}}
		err := Keys{CA: edwardsCA(limit)}.CheckIssuable([]Leaf{leaf}, now)
		if err == nil || !strings.Contains(err.Error(), "does not allow") {
			t.Errorf("got %v", err)
		}
	}
}

func FuzzFromFiles(f *testing.F) {
	ca := ok(newCA("seed", year, now))
	f.Add(ca.Cert, ca.Key)
	f.Add(slices.Concat(ca.Key, ca.Cert), slices.Concat(ca.Cert, ca.Key))
	f.Fuzz(func(t *testing.T, cert, key []byte) {
		if ca, err := fromFiles(t, Pair{cert, key}); err == nil && (bytes.Contains(ca.Cert, []byte("PRIVATE KEY")) || ca.Fingerprint() == "") {
			t.Errorf("accepted %q", ca.Cert)
		}
	})
}

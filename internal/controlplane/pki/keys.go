package pki

import (
	"crypto/rand"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
)

// Name names a pair within Keys.
type Name string

// The pairs that other packages ask for by name. Each component adds its own.
const (
	CA             Name = "ca"
	EtcdCA         Name = "etcd-ca"
	FrontProxyCA   Name = "front-proxy-ca"
	ServiceAccount Name = "service-account"
	Admin          Name = "admin"
	// Encryption is the key of the Secrets in etcd. Nothing replaces it.
	Encryption Name = "encryption"
	// ExternalEtcdCA and ExternalEtcdClient come from the user's files; they are never renewed.
	ExternalEtcdCA     Name = "external-etcd-ca"
	ExternalEtcdClient Name = "external-etcd-client"
)

// IsRoot reports whether a pair is one that no CA issues, and that a renewal keeps.
func (n Name) IsRoot() bool {
	return slices.Contains(roots, n) || n.IsRotating() || n == Encryption
}

var roots = []Name{CA, EtcdCA, FrontProxyCA, ServiceAccount}

// Keys is all the key material of an install.
type Keys map[Name]Pair

// Leaf is a certificate that an install needs.
type Leaf struct {
	Name   Name
	Issuer Name
	Request
}

// WithRoots returns the keys with any missing CA, and the service-account key, added.
func (k Keys) WithRoots(validity time.Duration, now time.Time) (Keys, error) {
	keys := Keys{}
	maps.Copy(keys, k)
	var err error
	for name, subject := range map[Name]string{CA: ownCASubject, EtcdCA: "etcd-ca", FrontProxyCA: "front-proxy-ca"} {
		if keys[name].Cert == nil {
			if keys[name], err = newCA(subject, validity, now); err != nil {
				return nil, err
			}
		}
	}
	if keys[ServiceAccount].Key == nil {
		key, err := keyutil.MakeEllipticPrivateKeyPEM()
		if err != nil {
			return nil, err
		}
		keys[ServiceAccount] = Pair{Key: key}
	}
	return keys, nil
}

// WithEncryptionKey returns the keys with one for Secrets, which is new unless they have one.
func (k Keys) WithEncryptionKey() Keys {
	keys := maps.Clone(k)
	if keys[Encryption].Key == nil {
		keys[Encryption] = Pair{Key: make([]byte, 32)}
		_, _ = rand.Read(keys[Encryption].Key) // it never fails
	}
	return keys
}

// WithLeaves returns the keys with the given leaves. Unless renew is set, one that has the
// right names and a third of the validity left is kept, so that a rerun restarts nothing.
func (k Keys) WithLeaves(leaves []Leaf, renew bool, validity time.Duration, now time.Time) (Keys, error) {
	keys := maps.Clone(k)
	if renew {
		maps.DeleteFunc(keys, func(name Name, _ Pair) bool {
			return !name.IsRoot() && name != ExternalEtcdCA && name != ExternalEtcdClient
		})
	}
	for _, leaf := range leaves {
		if keys[leaf.Name].satisfies(leaf.Request, keys[leaf.Issuer], now, now.Add(validity/3)) {
			continue
		}
		issued, err := keys[leaf.Issuer].Issue(leaf.Request, validity, now)
		if err != nil {
			return nil, fmt.Errorf("cannot issue the certificate %s under %s: %w", leaf.Name, leaf.Issuer, err)
		}
		keys[leaf.Name] = issued
	}
	return keys, nil
}

// CheckIssuable reports whether the keys' CAs would sign the leaves. It keeps nothing.
func (k Keys) CheckIssuable(leaves []Leaf, now time.Time) error {
	keys, err := k.WithRoots(time.Hour, now)
	if err == nil {
		_, err = keys.WithLeaves(leaves, true, time.Hour, now)
	}
	return err
}

// Files returns the keys as the entries of a Secret or an archive.
func (k Keys) Files() map[string][]byte {
	files := map[string][]byte{}
	for name, pair := range k {
		if pair.Cert != nil {
			files[string(name)+".crt"] = pair.Cert
		}
		if pair.Key != nil {
			files[string(name)+".key"] = pair.Key
		}
	}
	return files
}

// AddFiles is the reverse of Files.
func (k Keys) AddFiles(files map[string][]byte) {
	for file := range files {
		name := strings.TrimSuffix(file, path.Ext(file))
		k[Name(name)] = Pair{Cert: files[name+".crt"], Key: files[name+".key"]}
	}
}

// AreTrustedBy reports whether a kubeconfig trusts one of the CAs, and so belongs to the same install.
func (k Keys) AreTrustedBy(kubeconfig []byte) bool {
	loaded, err := clientcmd.Load(kubeconfig)
	return err == nil && slices.ContainsFunc(slices.Collect(maps.Values(loaded.Clusters)), func(cluster *clientcmdapi.Cluster) bool {
		return Overlap(cluster.CertificateAuthorityData, k.Bundle(CA))
	})
}

package pki

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/karmada-install/karmada-install/internal/config"
)

// FromFiles reads the key material that the user supplies: their CA, and the credentials for their etcd.
func FromFiles(c *config.Config, now time.Time) (Keys, error) {
	keys := Keys{}
	external := c.Etcd.External
	for _, source := range []struct {
		name              Name
		certFile, keyFile string
	}{
		{CA, c.Certificates.CACertFile, c.Certificates.CAKeyFile},
		{ExternalEtcdCA, external.CAFile, ""},
		{ExternalEtcdClient, external.CertFile, external.KeyFile},
	} {
		if source.certFile == "" {
			continue
		}
		pair, err := readPair(source.certFile, source.keyFile)
		if err == nil && source.name == CA {
			_, _, err = pair.authority(now)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot use %s: %w", source.certFile, err)
		}
		keys[source.name] = pair
	}
	return keys, nil
}

func readPair(certFile, keyFile string) (pair Pair, err error) {
	text, err := readPEM(certFile)
	if err != nil {
		return Pair{}, err
	}
	// Certificates are public, so a key in the same file must not be copied with them.
	chain, err := cert.ParseCertsPEM(text)
	if err != nil {
		return Pair{}, errors.New("it holds no PEM certificate")
	}
	if pair.Cert, err = cert.EncodeCertificates(chain...); err != nil || keyFile == "" {
		return pair, err
	}
	if pair.Key, err = readPEM(keyFile); err != nil {
		return Pair{}, err
	}
	loaded, err := tls.X509KeyPair(pair.Cert, pair.Key)
	if err != nil && bytes.Contains(pair.Key, []byte("ENCRYPTED")) {
		err = errors.New("it has a passphrase; remove that with openssl pkey")
	}
	if err != nil {
		return Pair{}, fmt.Errorf("with the key %s: %w", keyFile, err)
	}
	// Only this key goes to the cluster, whatever else its file holds.
	der, err := x509.MarshalPKCS8PrivateKey(loaded.PrivateKey)
	pair.Key = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
	return pair, err
}

func readPEM(path string) ([]byte, error) {
	text, err := config.ReadText(path, 256<<10)
	return []byte(text), err
}

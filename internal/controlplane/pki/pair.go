// Package pki makes and renews an install's certificates and keys. Every key it makes is ECDSA P-256.
package pki

import (
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// Pair is a certificate and its key, as PEM. Either may be absent.
type Pair struct{ Cert, Key []byte }

// Certificate parses the pair's first certificate.
func (p Pair) Certificate() (*x509.Certificate, error) {
	chain, err := cert.ParseCertsPEM(p.Cert)
	if err != nil {
		return nil, err
	}
	return chain[0], nil
}

// WithoutChain is the PEM of the pair's own certificate, without those of its issuers.
func (p Pair) WithoutChain() []byte {
	_, issuers := pem.Decode(p.Cert)
	return p.Cert[:len(p.Cert)-len(issuers)]
}

// Fingerprint identifies the certificate however its PEM is laid out. It is empty if there is none.
func (p Pair) Fingerprint() string {
	parsed, err := p.Certificate()
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(parsed.Raw))
}

// Request describes a leaf certificate. One with Hosts can serve; one with Client set can authenticate as a client.
type Request struct {
	CommonName string
	Groups     []string
	Hosts      []string
	Client     bool
}

const (
	caValidity = 10 * 365 * 24 * time.Hour
	// backdate allows for nodes whose clocks are behind this machine's.
	backdate = time.Hour
)

func newCA(name string, validity time.Duration, now time.Time) (Pair, error) {
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(max(caValidity, validity)),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	return sign(template, template, nil)
}

// Issue signs a new leaf with the pair as its CA. A leaf never expires after its CA.
func (p Pair) Issue(request Request, validity time.Duration, now time.Time) (Pair, error) {
	ca, signer, err := p.authority(now)
	if err != nil {
		return Pair{}, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: request.CommonName, Organization: request.Groups},
		NotBefore:             now.Add(-backdate),
		NotAfter:              slices.MinFunc([]time.Time{now.Add(validity), ca.NotAfter}, time.Time.Compare),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
	}
	template.DNSNames, template.IPAddresses = splitHosts(request.Hosts)
	if len(request.Hosts) > 0 {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	if request.Client {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
	}
	issued, err := sign(template, ca, signer)
	if err != nil {
		return Pair{}, err
	}
	return issued, issued.checkAllowed(ca, now)
}

// checkAllowed finds a user's CA that is limited to other names or uses, which every client would refuse later.
func (p Pair) checkAllowed(ca *x509.Certificate, now time.Time) error {
	leaf, err := p.Certificate()
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AddCert(ca)
	for _, usage := range leaf.ExtKeyUsage {
		if _, err := leaf.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{usage}}); err != nil {
			return fmt.Errorf("the CA does not allow it: %w", err)
		}
	}
	return nil
}

func (p Pair) authority(now time.Time) (*x509.Certificate, crypto.Signer, error) {
	loaded, err := tls.X509KeyPair(p.Cert, p.Key)
	if err != nil {
		return nil, nil, err
	}
	signer, canSign := loaded.PrivateKey.(crypto.Signer)
	switch ca := loaded.Leaf; {
	case !canSign || !ca.IsCA || ca.KeyUsage != 0 && ca.KeyUsage&x509.KeyUsageCertSign == 0:
		return nil, nil, errors.New("the certificate is not that of a CA")
	case now.Before(ca.NotBefore):
		return nil, nil, fmt.Errorf("the CA is not valid until %s", ca.NotBefore.Format(time.RFC3339))
	case now.After(ca.NotAfter):
		return nil, nil, fmt.Errorf("the CA expired on %s", ca.NotAfter.Format(time.DateOnly))
	}
	return loaded.Leaf, signer, nil
}

// sign makes a key and its certificate. With no signer, the new key signs for itself.
func sign(template, parent *x509.Certificate, signer crypto.Signer) (Pair, error) {
	keyPEM, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return Pair{}, err
	}
	parsed, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return Pair{}, err
	}
	key := parsed.(crypto.Signer)
	if signer == nil {
		signer = key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	if err != nil {
		return Pair{}, err
	}
	certPEM, err := cert.EncodeCertificates(&x509.Certificate{Raw: der})
	return Pair{Cert: certPEM, Key: keyPEM}, err
}

func splitHosts(hosts []string) (names []string, ips []net.IP) {
	for _, host := range slices.Compact(slices.Sorted(slices.Values(hosts))) {
		if ip := net.ParseIP(host); ip != nil {
			ips = append(ips, ip)
		} else {
			names = append(names, host)
		}
	}
	return names, ips
}

// satisfies reports whether the pair is a certificate from ca for exactly this request, and lasts until a time or as long as ca.
func (p Pair) satisfies(request Request, ca Pair, now, until time.Time) bool {
	loaded, err := tls.X509KeyPair(p.Cert, p.Key)
	if err != nil {
		return false
	}
	issuer, err := ca.Certificate()
	if err != nil {
		return false
	}
	leaf := loaded.Leaf
	names, ips := splitHosts(request.Hosts)
	lasts := until.Before(leaf.NotAfter) || now.Before(leaf.NotAfter) && !leaf.NotAfter.Before(issuer.NotAfter)
	return lasts && leaf.CheckSignatureFrom(issuer) == nil && leaf.Subject.CommonName == request.CommonName &&
		slices.Equal(leaf.DNSNames, names) && slices.EqualFunc(leaf.IPAddresses, ips, net.IP.Equal)
}

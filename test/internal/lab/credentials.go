//go:build linux

package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// CAFile is the path of the authority that signs everything in the lab.
func (l *Lab) CAFile() string { return l.Path("pki", "ca.crt") }

// ServingFiles are a certificate and key for HubIP and every cluster's address.
// A test's own server, such as a webhook, may use them.
func (l *Lab) ServingFiles() (cert, key string) {
	return l.Path("pki", "serving.crt"), l.Path("pki", "serving.key")
}

func (l *Lab) serviceAccountKey(c Cluster) string { return l.Path("pki", c.Name+"-sa.key") }

type credential struct {
	cert            *x509.Certificate
	key             *ecdsa.PrivateKey
	certPEM, keyPEM []byte
}

// issue signs template with issuer, or with its own key if issuer is nil.
func issue(template *x509.Certificate, issuer *credential) (*credential, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	if issuer == nil {
		issuer = &credential{cert: template, key: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.cert, key.Public(), issuer.key)
	if err != nil {
		return nil, err
	}
	c := &credential{key: key}
	if c.cert, err = x509.ParseCertificate(der); err != nil {
		return nil, err
	}
	if c.certPEM, err = cert.EncodeCertificates(c.cert); err != nil {
		return nil, err
	}
	c.keyPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	return c, err
}

func (l *Lab) writeCredentials() error {
	ca, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "lab " + l.Name}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
	if err != nil {
		return err
	}
	serving, err := issue(l.servingTemplate(), ca)
	if err != nil {
		return err
	}
	admin, err := issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: "admin", Organization: []string{"system:masters"}},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, ca)
	if err != nil {
		return err
	}
	certFile, keyFile := l.ServingFiles()
	contents := map[string][]byte{l.CAFile(): ca.certPEM, certFile: serving.certPEM, keyFile: serving.keyPEM}
	for _, cluster := range l.Clusters() {
		if contents[l.serviceAccountKey(cluster)], err = keyutil.MakeEllipticPrivateKeyPEM(); err != nil {
			return err
		}
		if contents[l.Kubeconfig(cluster.Name)], err = kubeconfig(cluster, ca, admin); err != nil {
			return err
		}
	}
	return writeFiles(contents)
}

func (l *Lab) servingTemplate() *x509.Certificate {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "lab"},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		DNSNames:    append([]string{"localhost", "kubernetes.default.svc"}, standInHosts...),
		IPAddresses: []net.IP{net.ParseIP(HubIP), net.IPv4(127, 0, 0, 1), l.serviceRange().Addr().Next().AsSlice()},
	}
	for _, cluster := range l.Clusters() {
		template.IPAddresses = append(template.IPAddresses, cluster.IP.AsSlice())
	}
	return template
}

func kubeconfig(cluster Cluster, ca, user *credential) ([]byte, error) {
	name := cluster.Name
	return clientcmd.Write(clientcmdapi.Config{
		CurrentContext: name,
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: cluster.server(), CertificateAuthorityData: ca.certPEM}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {ClientCertificateData: user.certPEM, ClientKeyData: user.keyPEM}},
	})
}

package member

import (
	"crypto/x509"
	"net"
	"testing"
)

func TestAnAgentVerifiesANameThatTheCertificateHas(t *testing.T) {
	const service = "karmada-apiserver.karmada-system.svc"
	for want, certificate := range map[string]x509.Certificate{
		service:             {DNSNames: []string{"api.example", "*.karmada-system.svc"}},
		"api.example":       {DNSNames: []string{"localhost", "api.example"}},
		"karmada.other.svc": {DNSNames: []string{"*.other.svc"}},
		"192.0.2.1":         {IPAddresses: []net.IP{net.ParseIP("192.0.2.1")}},
	} {
		if got := nameIn(&certificate, service, "api.example"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

package config

import (
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

func isHost(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.Zone() == ""
	}
	return len(validation.IsDNS1123Subdomain(strings.ToLower(host))) == 0
}

// serverURL completes an address to scheme://host[:port], and reports whether it then is no more than that.
func serverURL(typed, scheme string) (string, bool) {
	typed = strings.TrimSpace(typed)
	if !strings.Contains(typed, "://") {
		typed = scheme + "://" + typed
	}
	u, err := url.Parse(strings.TrimRight(typed, "/"))
	if err != nil {
		return "", false
	}
	bare := url.URL{Scheme: u.Scheme, Host: u.Host}
	port, _ := strconv.Atoi(u.Port())
	validPort := len(validation.IsValidPortNum(port)) == 0 || u.Port() == "" && !strings.HasSuffix(u.Host, ":")
	bracketed := strings.HasPrefix(u.Host, "[") == strings.Contains(u.Hostname(), ":")
	return bare.String(), *u == bare && IsURL(typed) && isHost(u.Hostname()) && validPort && bracketed
}

// withoutCredentials keeps a password out of a message.
func withoutCredentials(address string) string { return address[strings.LastIndex(address, "@")+1:] }

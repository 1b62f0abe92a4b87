package member

import (
	"strings"
	"testing"

	"github.com/karmada-install/karmada-install/internal/kube"
)

func TestParseEndpoint(t *testing.T) {
	for typed, want := range map[string]string{
		"10.0.0.5:6443":             "https://10.0.0.5:6443",
		"https://[fd00::1]:6443/":   "https://[fd00::1]:6443",
		"https://example.com/k8s/a": "https://example.com/k8s/a",
		"http://example.com":        "",
		"https://user:pw@host":      "",
		"host:99999":                "",
		"https://host/$(POD_IP)":    "",
		"":                          "",
	} {
		if got, err := ParseEndpoint(typed); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v; want %q", typed, got, err, want)
		}
	}
}

func FuzzParseEndpoint(f *testing.F) {
	f.Add("10.0.0.5:6443")
	f.Add("https://[::1]:1/a//")
	f.Fuzz(func(t *testing.T, typed string) {
		parsed, err := ParseEndpoint(typed)
		if err != nil {
			return
		}
		if again, err := ParseEndpoint(parsed); err != nil || again != parsed || !strings.HasPrefix(parsed, "https://") {
			t.Errorf("%q gives %q, and that gives %q, %v", typed, parsed, again, err)
		}
	})
}

func TestIsLocal(t *testing.T) {
	for endpoint, want := range map[string]bool{
		"https://127.0.0.1:41234": true, "https://localhost": true, "https://[::1]:6443": true, "https://0.0.0.0:6443": true,
		"https://172.18.0.2:6443": false, "https://kind-control-plane:6443": false,
	} {
		if kube.IsLocal(endpoint) != want {
			t.Errorf("%s: want %t", endpoint, want)
		}
	}
}

func TestValidateJoin(t *testing.T) {
	for _, c := range []struct {
		request JoinRequest
		valid   bool
	}{
		{JoinRequest{Name: strings.Repeat("a", 48)}, true},
		{JoinRequest{Name: strings.Repeat("a", 49)}, false},
		{JoinRequest{Name: strings.Repeat("a", 35), Estimator: true}, true},
		{JoinRequest{Name: strings.Repeat("a", 36), Estimator: true}, false},
		{JoinRequest{Name: "impersonator"}, false},
		{JoinRequest{Name: "eu.1"}, false},
		{JoinRequest{Name: "eu-1", Zones: []string{"a b"}}, false},
		{JoinRequest{Name: "eu-1", Mode: Push, AgentImage: "agent"}, false},
	} {
		if err := c.request.Validate(); (err == nil) != c.valid {
			t.Errorf("%+v: got %v", c.request, err)
		}
	}
}

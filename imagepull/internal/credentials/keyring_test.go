package credentials

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	corev1 "k8s.io/api/core/v1"
)

func secret(config string) *corev1.Secret {
	return &corev1.Secret{Type: corev1.SecretTypeDockerConfigJson, Data: map[string][]byte{corev1.DockerConfigJsonKey: []byte(config)}}
}

func dockerConfig(t *testing.T, config string) {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("DOCKER_CONFIG", dir)
	if err := os.WriteFile(filepath.Join(dir, "config.json"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestCredentialsInOrder(t *testing.T) {
	dockerConfig(t, `{"auths": {"r.example": {"username": "personal", "password": "p"}}}`)
	var keyring Keyring
	if err := keyring.Add(secret(`{"auths": {
		"https://index.docker.io/v1/": {"auth": "aHViOnA="},
		"r.example": {"username": "host", "password": "p"},
		"r.example/team": {"username": "team", "password": "p"},
		"https://r.example/v2/crew/": {"username": "crew", "password": "p"},
		"r.example:5000": {"username": "port", "password": "p"},
		"*.cloud.example": {"username": "glob", "password": "p"}}}`)); err != nil {
		t.Fatal(err)
	}
	for image, want := range map[string][]string{
		"docker.io/karmada/a:v1":    {"hub", ""},
		"r.example/team/a:v1":       {"team", "host", "", "personal"},
		"r.example/teammate/a:v1":   {"team", "host", "", "personal"},
		"r.example/crew/a:v1":       {"crew", "host", "", "personal"},
		"r.example/crewmate/a:v1":   {"host", "", "personal"},
		"r.example:5000/a:v1":       {"port", ""},
		"eu.cloud.example/a:v1":     {"glob", ""},
		"a.eu.cloud.example/a:v1":   {""},
		"r.example.elsewhere/a:v1":  {""},
		"elsewhere.example/team:v1": {""},
	} {
		var got []string
		err := keyring.Try(t.Context(), image, func(auth authn.AuthConfig) error {
			got = append(got, auth.Username)
			return errors.New("401 Unauthorized")
		})
		if err == nil || !slices.Equal(got, want) {
			t.Errorf("%s: tried %q and got %v, want %q", image, got, err, want)
		}
	}
}

func TestRateLimitIsRetriedEvenIfDockersCredentialsAreRefused(t *testing.T) {
	dockerConfig(t, `{"auths": {"r.example": {"username": "personal", "password": "p"}}}`)
	for answer, want := range map[string]string{"": "", "401 Unauthorized": "429", "429 Too Many Requests": "429"} {
		err := new(Keyring).Try(t.Context(), "r.example/a", func(auth authn.AuthConfig) error {
			if auth.Username == "" {
				return errors.New("429 Too Many Requests")
			} else if answer != "" {
				return errors.New(answer)
			}
			return nil
		})
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("with %q for the credentials, got %v", answer, err)
		}
	}
}

func TestBrokenHelperMattersOnlyAfterARefusal(t *testing.T) {
	dockerConfig(t, `{"credsStore": "not-installed"}`)
	if err := new(Keyring).Try(t.Context(), "r.example/a", func(authn.AuthConfig) error { return nil }); err != nil {
		t.Errorf("a public image failed: %v", err)
	}
	err := new(Keyring).Try(t.Context(), "r.example/a", func(authn.AuthConfig) error { return errors.New("401 Unauthorized") })
	if err == nil || !strings.Contains(err.Error(), "401") || !strings.Contains(err.Error(), "docker-credential-not-installed") {
		t.Errorf("got %v, want both the refusal and the helper", err)
	}
}

func TestBadSecretIsNotQuoted(t *testing.T) {
	if err := new(Keyring).Add(secret(`{"auths": {"r.example": {"auth": "s3cret"}}}`)); err == nil || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("got %v", err)
	}
}

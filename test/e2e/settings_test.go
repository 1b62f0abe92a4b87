//go:build e2e

package e2e

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

const settingsHeader = "apiVersion: config.karmada.io/v1alpha1\nkind: KarmadaInitConfig\nspec:\n"

const securedSettings = settingsHeader + `  components:
    karmadaAPIServer:
      audit: {policyFile: audit.yaml}
      oidc: {issuerURL: %q, clientID: karmada, caFile: %q, usernamePrefix: "-"}
      encryptSecrets: true
    karmadaScheduler:
      env: [{name: TEAM, value: platform}]
      podLabels: {team: platform}
      extraVolumes: [{name: scratch, emptyDir: {}}]
      extraVolumeMounts: [{name: scratch, mountPath: /scratch}]
  patches:
    - target: {kind: Deployment, name: karmada-webhook}
      patch: {spec: {revisionHistoryLimit: 3}}
`

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  - {level: Metadata, users: [ada]}
  - level: None
`

// startIssuer serves what an API server asks of an OIDC issuer. sign returns an ID token.
func (e *env) startIssuer() (url string, sign func(user string) string) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(e.t, err)
	encode := base64.RawURLEncoding.EncodeToString
	url = e.serveTLS(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path == "/keys" {
			fmt.Fprintf(w, `{"keys":[{"kty":"RSA","alg":"RS256","use":"sig","kid":"one","e":"AQAB","n":%q}]}`, encode(key.N.Bytes()))
		} else {
			fmt.Fprintf(w, `{"issuer":"https://%[1]s","jwks_uri":"https://%[1]s/keys"}`, r.Host)
		}
	}))
	return url, func(user string) string {
		claims := fmt.Appendf(nil, `{"iss":%q,"aud":"karmada","sub":%q,"exp":%d}`, url, user, time.Now().Add(time.Hour).Unix())
		signed := encode([]byte(`{"alg":"RS256","kid":"one"}`)) + "." + encode(claims)
		digest := sha256.Sum256([]byte(signed))
		signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest[:])
		must(e.t, err)
		return signed + "." + encode(signature)
	}
}

// storedValue reads a key from etcd itself.
func (e *env) storedValue(key string) string {
	e.t.Helper()
	cluster, err := kube.New(e.restConfig(host))
	must(e.t, err)
	stored, err := state.Load(e.t.Context(), cluster, installNamespace)
	must(e.t, err)
	m, err := stored.Manifests(e.t.Context(), cluster)
	must(e.t, err)
	identity := m.Keys[manifests.EtcdClient]
	// A node has a /tmp of its own, so the files are made there.
	script := `cd "$(mktemp -d)" && echo "$1" >crt && echo "$2" >key && "$0" --endpoints="https://$3:2379" --insecure-skip-tls-verify --cert crt --key key get "$4" --print-value-only`
	etcdctl, err := e.Cache.Etcdctl(e.t.Context(), os.Stderr)
	must(e.t, err)
	return e.onNode("node1", "sh", "-c", script, etcdctl, string(identity.Cert), string(identity.Key), e.fieldOf(host, installNamespace, "pod/etcd-0", "{.status.podIP}"), key)
}

func (e *env) tryDiff(args ...string) *outcome {
	e.t.Helper()
	return e.try(append([]string{"diff", "--progress=plain"}, args...)...)
}

func (o *outcome) wantChanged(want bool) *outcome {
	o.t.Helper()
	if changed := o.result().Changed; changed == nil || *changed != want {
		o.t.Fatalf("want changed to be %t: %s", want, o)
	}
	return o
}

func TestSecuritySettings(t *testing.T) {
	e := newLab(t, lab.Options{})
	const secretKey, password = "/registry/secrets/default/early", "correct-horse"
	issuer, sign := e.startIssuer()
	e.writeFile("audit.yaml", auditPolicy)
	file := e.writeFile("karmada.yaml", fmt.Sprintf(securedSettings, issuer, e.CAFile()))
	previous := e.previousRelease()
	e.install(append(previous, unhurried)...)
	e.kubectl(karmada, "create", "secret", "generic", "early", "--from-literal=password="+password)
	if !strings.Contains(e.storedValue(secretKey), password) {
		t.Fatal("the test cannot see a plain Secret in etcd")
	}
	e.tryCheck(append(previous, "--karmada-apiserver-extra-args=--audit-policy-file=/etc/audit.yaml")...).wantCode(3).wantText("none of its volumes holds that file")

	wantSecured := func(when string) {
		t.Helper()
		if value := e.storedValue(secretKey); strings.Contains(value, password) || !strings.HasPrefix(value, "k8s:enc:secretbox:") {
			t.Errorf("%s, etcd holds the Secret as %q", when, value)
		}
		e.wantSame("the Secret "+when, base64.StdEncoding.EncodeToString([]byte(password)), e.fieldOf(karmada, "default", "secret/early", "{.data.password}"))
		e.eventually("the issuer's token logs in "+when, func() error { return e.tryToken(sign("ada")) })
		e.eventuallyShows(`"user":{"username":"ada"`, host, "-n", installNamespace, "logs", "-l", "app=karmada-apiserver", "--tail=-1")
	}
	e.install(append(previous, unhurried, "--config", file)...).wantChanged(true)
	wantSecured("after the change")
	if err := e.tryToken(sign("ada") + "x"); !apierrors.IsUnauthorized(err) {
		t.Errorf("a token with a wrong signature: %v", err)
	}
	e.wantSame("the scheduler's variable", "platform", e.kubectl(host, "-n", installNamespace, "get", "pods", "-l", "team=platform", "-o", `jsonpath={.items[0].spec.containers[0].env[?(@.name=="TEAM")].value}`))
	e.wantSame("the patched field", "3", e.fieldOf(host, installNamespace, "deployment/karmada-webhook", "{.spec.revisionHistoryLimit}"))

	// The stored settings are enough from here on.
	must(t, os.Remove(filepath.Join(e.home, "audit.yaml")))
	newer := e.flags("--karmada-version", lab.KarmadaVersion, unhurried)
	e.tryDiff(newer...).wantCode(3).wantText("upgrade")
	e.tryDiff(append(newer, "--allow-upgrade")...).wantCode(1).wantText("Pods that would restart", "Deployment karmada-scheduler")
	e.install(append(newer, "--allow-upgrade")...).wantChanged(true)
	e.wantVersion(lab.KarmadaVersion)
	e.install(append(newer, "--allow-upgrade")...).wantChanged(false)
	wantSecured("after an upgrade")

	backup := e.backUp("secured.backup")
	e.run("uninstall", "--yes", "--purge-data")
	e.run("restore", backup, "--yes").wantState("resumed")
	wantSecured("after a restore")
	e.tryDiff().wantCode(0)
}

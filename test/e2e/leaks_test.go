//go:build e2e && linux

package e2e

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

const encryptedSettings = settingsHeader + "  components: {karmadaAPIServer: {encryptSecrets: true}}\n"

// The values of propagateSecret, in base64: that of the template, and that of its override.
const templateValue, overrideValue = "dGVtcGxhdGUtcGFzc3dvcmQh", "b3ZlcnJpZGUtcGFzc3dvcmQh"

// propagateSecret puts secret values into a Work and into an OverridePolicy.
func (e *env) propagateSecret() {
	e.t.Helper()
	const selector = "resourceSelectors: [{apiVersion: v1, kind: Secret, name: login}]"
	e.apply(karmada, fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {namespace: default, name: login}, data: {first: %s}}
---
{apiVersion: policy.karmada.io/v1alpha1, kind: OverridePolicy, metadata: {namespace: default, name: login}, spec: {%[3]s,
  overrideRules: [{overriders: {plaintext: [{operator: add, path: /data/second, value: %[2]s}]}}]}}
---
{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {namespace: default, name: login}, spec: {%[3]s, placement: {}}}`,
		templateValue, overrideValue, selector))
	e.awaitField(member1, "default", "secret/login", "{.data.first} {.data.second}", templateValue+" "+overrideValue)
}

// plainInEtcd searches the file of etcd's database for those values.
func (e *env) plainInEtcd() (found []string) {
	e.t.Helper()
	database, err := os.ReadFile(e.NodePath("node1", "/var/lib/karmada-etcd-"+installNamespace+"/member/snap/db"))
	must(e.t, err)
	for _, value := range []string{templateValue, overrideValue} {
		decoded, _ := base64.StdEncoding.DecodeString(value)
		if bytes.Contains(database, []byte(value)) || bytes.Contains(database, decoded) {
			found = append(found, string(decoded))
		}
	}
	return found
}

func (e *env) wantNothingPlainInEtcd() {
	e.t.Helper()
	if found := e.plainInEtcd(); len(found) > 0 {
		e.t.Errorf("etcd's database holds %v", found)
	}
	e.wantSame("the Secret in Karmada", templateValue, e.fieldOf(karmada, "default", "secret/login", "{.data.first}"))
	e.eventuallyShows(overrideValue, karmada, "get", "works", "-A", "-o", "json")
}

// wantAllowed takes requests as kubectl auth can-i does.
func (e *env) wantAllowed(kubeconfig string, want bool, requests ...string) {
	e.t.Helper()
	for _, request := range requests {
		ask := func() error {
			out := e.tryKubectl(karmada, slices.Concat([]string{"auth", "can-i", "--kubeconfig", kubeconfig}, strings.Fields(request))...)
			if answer := strings.TrimSpace(out.stdout); answer != map[bool]string{true: "yes", false: "no"}[want] {
				return fmt.Errorf("%s may %s: %s", filepath.Base(kubeconfig), request, out)
			}
			return nil
		}
		if want { // the authorizer learns of a binding through a watch
			e.eventually("the request is allowed", ask)
		} else if err := ask(); err != nil {
			e.t.Error(err)
		}
	}
}

func (e *env) wantOutsideKarmadasNamespaces(kubeconfig string) {
	e.t.Helper()
	for _, namespace := range []string{installNamespace, "karmada-cluster", "karmada-es-" + member1, "kube-system"} {
		for _, request := range []string{"get secrets", "list configmaps", "create serviceaccounts --subresource=token", "impersonate serviceaccounts", "list works"} {
			e.wantAllowed(kubeconfig, false, request+" -n "+namespace)
		}
	}
	e.wantAllowed(kubeconfig, false, "list works -n default", "create resourcebindings -n default", "list clusteroverridepolicies")
}

func (e *env) issue(name string, flags ...string) (kubeconfig string) {
	e.t.Helper()
	issued := e.run(append([]string{"kubeconfig", "--progress=plain", "--user", name}, flags...)...).stdout
	return e.writeFile(fmt.Sprintf("%s-%.4x.config", name, sha256.Sum256([]byte(issued))), issued)
}

func rolesCoverOnlyUsersNamespaces(e *env) {
	e.apply(karmada, namespaceYAML("blue")+namespaceYAML("green")+`{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {namespace: blue, name: rbac},
  spec: {resourceSelectors: [{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding}], placement: {}}}`)
	viewer, editor := e.issue("ada", "--role=view"), e.issue("ci", "--role=edit")
	team, lead := e.issue("team", "--role=edit", "--namespaces=blue"), e.issue("lead", "--role=admin", "--namespaces=blue")
	for _, kubeconfig := range []string{viewer, editor, team, lead} {
		e.wantAllowed(kubeconfig, true, "list clusters.cluster.karmada.io", "list resourcebindings -n blue")
		e.wantOutsideKarmadasNamespaces(kubeconfig)
	}
	e.wantAllowed(viewer, false, "get secrets -n blue", "list overridepolicies -n blue")
	e.wantAllowed(editor, true, "get secrets -n green", "list overridepolicies -n green", "create propagationpolicies -n green")
	e.wantAllowed(team, false, "list deployments -n green", "create rolebindings -n blue")
	e.wantAllowed(lead, true, "create rolebindings -n blue")
	override := func(overriders string) *outcome {
		policy := "{apiVersion: policy.karmada.io/v1alpha1, kind: OverridePolicy, metadata: {namespace: blue, name: try}, spec: {" + overriders + "}}"
		return e.tryKubectl(karmada, "create", "--dry-run=server", "--kubeconfig", team, "-f", e.writeFile("override.yaml", policy))
	}
	rule := func(overrider string) string { return "overrideRules: [{overriders: {" + overrider + "}}]" }
	const otherNamespace, refusal = "plaintext: [{operator: replace, path: /metadata/namespace, value: karmada-cluster}]", "only an admin may override"
	e.eventually("the admission policy takes effect", func() error {
		if out := override(rule(otherNamespace)); !strings.Contains(out.stderr, refusal) {
			return errors.New(out.String())
		}
		return nil
	})
	override("overriders: {" + otherNamespace + "}").wantCode(1).wantText(refusal)
	override(rule("plaintext: [{operator: replace, path: /kind, value: RoleBinding}]")).wantCode(1).wantText(refusal)
	override(rule("imageOverrider: [{predicate: {path: /metadata/namespace}, component: Repository, operator: replace, value: other}]")).wantCode(1).wantText(refusal)
	override(rule("plaintext: [{operator: add, path: /metadata/labels/a, value: b}, {operator: replace, path: /spec/replicas, value: 2}], " +
		"imageOverrider: [{component: Tag, operator: replace, value: v2}]")).wantCode(0)

	listed := e.run("kubeconfig", "--list", "--progress=plain").stdout
	e.wantSame("the list", "USER ROLE NAMESPACES ada view all namespaces but Karmada's own ci edit all namespaces but Karmada's own lead admin blue team edit blue",
		strings.Join(strings.Fields(listed), " "))
	for _, namespace := range []string{"karmada-cluster", "absent"} {
		e.try("kubeconfig", "--user=spy", "--role=view", "--namespaces=blue,"+namespace).wantCode(3).wantText(namespace + " is one of Karmada's own, or does not exist")
	}
	e.wantSame("the output for no namespace", "", e.try("kubeconfig", "--user=spy", "--role=view", "--namespaces=").wantCode(2).stdout)

	// Following the output adds a later namespace, for the token that exists.
	said := e.run("kubeconfig", "--progress=plain", "--user=ci", "--role=edit").stderr
	e.apply(karmada, namespaceYAML("later"))
	e.wantAllowed(editor, false, "list deployments -n later")
	e.paste(commandIn(e.t, said)).wantCode(0)
	e.wantAllowed(editor, true, "create deployments -n later")
	e.wantAllowed(team, false, "list deployments -n later")
	e.issue("team", "--role=edit", "--namespaces=blue,green")
	e.wantAllowed(team, true, "create deployments -n green")

	e.wantSame("the users' bindings that Karmada propagates", "", e.kubectl(karmada, "-n", "blue", "get", "resourcebindings", "-o", "name"))
	e.run("kubeconfig", "--user=team", "--revoke", "--progress=plain")
	e.wantSame("the bindings of a revoked user", "", e.listing(karmada, "rolebindings", "user:team", ""))
}

func encryptionCoversCopies(e *env) {
	e.propagateSecret()
	if found := e.plainInEtcd(); len(found) != 2 {
		e.t.Fatalf("the test sees only these in etcd's database: %v", found)
	}
	plain := e.backUp("plain.backup")
	e.install(unhurried, "--config", e.writeFile("encrypted.yaml", encryptedSettings))
	e.wantNothingPlainInEtcd()
	encrypted := e.backUp("encrypted.backup")

	// The hold has to read the encrypted Works.
	e.kubectl(karmada, "patch", "secret", "login", "-p", `{"data":{"third":"bmV3"}}`)
	e.awaitField(member1, "default", "secret/login", "{.data.third}", "bmV3")
	e.run("restore", encrypted, "--yes").wantState("held")
	e.wantSame("the member's newer value", "bmV3", e.fieldOf(member1, "default", "secret/login", "{.data.third}"))
	e.wantNothingPlainInEtcd()
	e.run("restore", plain, "--yes").wantState("held")
	if log := e.kubectl(host, "-n", installNamespace, "logs", "deployment/karmada-controller-manager"); strings.Contains(log, `no matches for kind`) {
		e.t.Error("the controller manager has started before the API server had discovered the Cluster kind")
	}
	e.wantNothingPlainInEtcd()
}

func TestCoreNothingLeaks(t *testing.T) {
	e := newLab(t, lab.Options{Members: 1})
	e.install(unhurried)
	e.run(e.joinArgs(member1)...)
	e.runCases(
		labCase{"roles cover only the users' namespaces", rolesCoverOnlyUsersNamespaces},
		labCase{"encryption covers the copies of Secrets", encryptionCoversCopies},
	)
}

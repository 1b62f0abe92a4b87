//go:build e2e && linux

package e2e

import (
	"bytes"
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestRotateCA(t *testing.T) {
	e := newFleet(t, lab.Options{})
	e.run(e.joinArgs(member2, "--estimator")...)
	before := e.onMembers("fleet", 1)
	unchanged := func(step string) {
		e.wantSame("the members after a kill in step "+step, before, e.onMembers("fleet", 1))
	}
	e.kubectl(karmada, "create", "serviceaccount", "robot")
	e.apply(karmada, `{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, metadata: {name: robot, annotations: {kubernetes.io/service-account.name: robot}}}`)
	storedToken := func() (token string) {
		e.eventually("the Secret has a token", func() error {
			if token = e.kubectl(karmada, "get", "secret/robot", "-o", `go-template={{with .data.token}}{{base64decode .}}{{end}}`); token == "" {
				return errors.New("not yet")
			}
			return nil
		})
		return token
	}
	oldToken, oldAdmin, roots := storedToken(), e.restConfig(karmada), e.rootKeys()
	oldBackup := e.backUp("old.backup")
	// The old certificate is tried with today's CAs, so that it is the server that refuses it.
	tryOldAdmin := func() error {
		old := e.restConfig(karmada)
		old.CertData, old.KeyData = oldAdmin.CertData, oldAdmin.KeyData
		return kubernetes.NewForConfigOrDie(old).Discovery().RESTClient().Get().AbsPath("/api").Do(t.Context()).Error()
	}
	complete := []string{"certs", "rotate-ca", "--complete", "--yes"}
	e.try(complete...).wantCode(3).wantText("no rotation is under way")

	// Only its agent connects this member, as behind a firewall.
	e.kubectl(karmada, "-n", "karmada-cluster", "patch", "secret", member1+"-impersonator", "-p", `{"stringData":{"token":"wrong"}}`)
	e.killAtEveryStep([]string{"certs", "rotate-ca", "--yes"}, unchanged)
	_, err := kubernetes.NewForConfigOrDie(oldAdmin).CoreV1().Namespaces().List(t.Context(), metav1.ListOptions{})
	must(t, errors.Join(err, tryOldAdmin(), e.tryToken(oldToken)))
	newToken := e.kubectl(karmada, "create", "token", "robot", "--duration=24h")
	e.wantFleetWorks()
	e.wantSame("the rotation in status", "prepared", e.status().CARotation)
	e.try(complete...).wantCode(3).wantText("still depend on the old CA: member1", "join member1 --mode pull")
	e.run(e.joinArgs(member1, "--mode", "pull")...)

	e.killAtEveryStep(complete, unchanged)
	if !apierrors.IsUnauthorized(tryOldAdmin()) || !apierrors.IsUnauthorized(e.tryToken(oldToken)) {
		t.Errorf("the old certificate gets %v, and the old token %v", tryOldAdmin(), e.tryToken(oldToken))
	}
	must(t, errors.Join(e.tryToken(newToken), e.tryToken(storedToken())))
	for name, old := range roots {
		if current := e.rootKeys(); len(current) != len(roots) || bytes.Equal(current[name], old) {
			t.Errorf("%s was not replaced, or more keys are left than before", name)
		}
	}
	e.run(complete...).wantText("is complete")
	e.kubectl(host, "-n", installNamespace, "rollout", "status", "deployment/karmada-scheduler-estimator-"+member2)
	e.wantFleetWorks()
	pods := e.podIdentities()
	e.run("install", "--yes")
	e.wantRolled(pods)

	// A backup from before does not bring the old keys back to an install that has newer ones.
	e.run("restore", oldBackup, "--yes").wantState("held")
	e.run("resume", "--yes", "--overwrite")
	e.wantFleetWorks()
	if !apierrors.IsUnauthorized(tryOldAdmin()) {
		t.Errorf("after the restore, the old certificate gets %v", tryOldAdmin())
	}
	must(t, e.tryToken(storedToken()))

	// This time Karmada reaches the agent itself, and the new CA is the user's.
	ca := e.newOwnCA("own root", newCurveKey(t), nil)
	e.run(e.joinArgs(member1, "--mode", "pull")...)
	e.run("certs", "rotate-ca", "--yes", "--ca-cert-file", e.writeFile("own.crt", string(ca.Cert)), "--ca-key-file", e.writeFile("own.key", string(ca.Key)))
	e.run(complete...)
	e.wantSame("the CA", string(ca.Cert), string(e.restConfig(karmada).CAData))
	e.wantFleetWorks()
	unchanged("none")
	e.run("uninstall", "--yes", "--purge-data").wantText("with its data and keys")
	e.wantNoEtcdData()
}

func (e *env) rootKeys() map[string][]byte {
	e.t.Helper()
	secret, err := e.client(host).CoreV1().Secrets(installNamespace).Get(e.t.Context(), state.RootsSecret, metav1.GetOptions{})
	must(e.t, err)
	return secret.Data
}

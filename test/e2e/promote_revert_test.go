//go:build e2e && linux

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"

	"k8s.io/client-go/rest"
)

func (e *env) withTwoConfigMaps(namespace string) (pods, objects string) {
	e.t.Helper()
	e.apply(member1, namespaceYAML(namespace)+configMapYAML(namespace, "first", "one")+configMapYAML(namespace, "second", "two")+deploymentYAML(namespace, "web", 1, "first", "second"))
	return e.runningPods(namespace, "web"), e.onMember(member1, namespace)
}

// forbid has a cluster refuse an operation on one ConfigMap, and waits until a probe shows that it does.
func (e *env) forbid(cluster, operation, name string, probe ...string) (allow func()) {
	e.t.Helper()
	policy := "forbid-" + name
	e.apply(cluster, fmt.Sprintf(`apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [%[2]s]}]}
  validations: [{expression: "object.metadata.name != '%[3]s'", message: not this one}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`, policy, operation, name))
	await := func(code int) {
		e.eventually("the admission policy takes effect", func() error {
			if out := e.tryKubectl(cluster, append(probe, "--dry-run=server")...); out.code != code {
				return fmt.Errorf("%s", out)
			}
			return nil
		})
	}
	await(1)
	return func() {
		e.kubectl(cluster, "delete", "validatingadmissionpolicybinding,validatingadmissionpolicy", policy)
		await(0)
	}
}

func promoteWithRefusedDependency(e *env, namespace string) {
	second := "second-" + namespace
	e.apply(member1, namespaceYAML(namespace)+configMapYAML(namespace, "first", "one")+configMapYAML(namespace, second, "two")+deploymentYAML(namespace, "web", 1, "first", second))
	pods, objects := e.runningPods(namespace, "web"), e.onMember(member1, namespace)
	promote := promoteArgs("deploy", "web", namespace, "-d", "--preserve-resources-on-deletion=false")

	allow := e.forbid(karmada, "CREATE", second, "create", "configmap", second)
	e.try(promote...).wantCode(3).wantText("the control plane would refuse ConfigMap "+namespace+"/"+second, "not this one")
	e.wantSame("the control plane", "", e.inKarmada(namespace))
	allow()
	allow = e.forbid(member1, "UPDATE", second, "-n", namespace, "label", "configmap", second, "probe=true")
	e.try(promote...).wantCode(1).wantText("would not let Karmada update ConfigMap", "not this one", `"state":"reverted"`)
	e.wantSame("the control plane", "", e.inKarmada(namespace))
	e.wantSame("the member", objects, e.onMember(member1, namespace))
	allow()

	e.run(promote...)
	e.wantSame("the pods", pods, e.runningPods(namespace, "web"))
}

// interceptWrites returns a kubeconfig for Karmada that lets intercept see each write, apart from dry runs. If it returns true, the write fails.
func (e *env) interceptWrites(namespace string, intercept func(*http.Request) bool) string {
	e.t.Helper()
	config := e.restConfig(karmada)
	target, err := url.Parse(config.Host)
	must(e.t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.FlushInterval = -1
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy.Transport, err = rest.TransportFor(config)
	must(e.t, err)
	address := e.serveTLS(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") && intercept(r) {
			http.Error(w, "staged failure", http.StatusInternalServerError)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	return e.writeFile(namespace+".config", fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: it
clusters: [{name: it, cluster: {server: %q, certificate-authority: %q}}]
contexts: [{name: it, context: {cluster: it, user: it}}]
users: [{name: it, user: {token: ""}}]
`, address, e.CAFile()))
}

func promoteFailingEachWrite(e *env, namespace string) {
	pods, objects := e.withTwoConfigMaps(namespace)
	var untilFailure atomic.Int32
	var patchesOnly atomic.Bool
	kubeconfig := e.interceptWrites(namespace, func(r *http.Request) bool {
		isRelease := r.Method == http.MethodPatch && !strings.Contains(r.URL.Path, "policies") && !strings.Contains(r.URL.Path, "/proxy/")
		return r.Method != http.MethodDelete && (isRelease || !patchesOnly.Load()) && untilFailure.Add(-1) == 0
	})
	promote := promoteArgs("deploy", "web", namespace, "-d", "--preserve-resources-on-deletion=false", "--kubeconfig", kubeconfig)

	// Four templates and three policies come before the commit.
	const beforeCommit = 7
	for write := range int32(beforeCommit) {
		untilFailure.Store(write + 1)
		e.try(promote...).wantCode(1).wantText(`"state":"reverted"`)
		e.wantSame(fmt.Sprintf("the control plane after write %d failed", write+1), "", e.inKarmada(namespace))
		e.wantSame(fmt.Sprintf("the member after write %d failed", write+1), objects, e.onMember(member1, namespace))
	}

	// The commit begins with the labels on the member.
	untilFailure.Store(beforeCommit + 1)
	e.try(promote...).wantCode(1).wantText(`"state":"committed"`, "cannot give Karmada's label")

	// Each run commits one more template than the last, and then fails.
	patchesOnly.Store(true)
	untilFailure.Store(1)
	for out := e.try(promote...).wantCode(1); out.code != 0; out = e.try(promote...) {
		out.wantCode(1).wantText(`"state":"committed"`, "again to finish")
		e.wantSame("the pods", pods, e.runningPods(namespace, "web"))
		untilFailure.Store(2)
	}
	e.wantSame("held templates", "", e.kubectl(karmada, "-n", namespace, "get", "configmaps,deployments", "-l", "resourcetemplate.karmada.io/claimed-by", "-o", "name"))
	e.wantSame("the pods", pods, e.runningPods(namespace, "web"))
}

func promoteInterrupted(e *env, namespace string) {
	pods, objects := e.withTwoConfigMaps(namespace)
	// A run stops at the last write before its commit, until the test lets it go.
	arrived, proceed := make(chan struct{}, 16), make(chan struct{})
	kubeconfig := e.interceptWrites(namespace, func(r *http.Request) bool {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/clusterpropagationpolicies") {
			arrived <- struct{}{}
			select {
			case <-proceed:
			case <-e.t.Context().Done():
			}
		}
		return false
	})
	promote := promoteArgs("deploy", "web", namespace, "-d")
	stopWith := func(signal os.Signal) *outcome {
		running := e.start(append(promote, "--kubeconfig", kubeconfig)...)
		select {
		case <-arrived:
		case <-running.ended:
			e.t.Fatalf("it ended before that write: %s", running.wait())
		}
		running.signal(signal)
		e.eventually("the signal is delivered", func() error {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", running.cmd.Process.Pid))
			if signal == os.Interrupt && !strings.Contains(string(status), "ShdPnd:\t0000000000000000") {
				return errors.New("it is pending")
			}
			return nil
		})
		proceed <- struct{}{} // the write lands after the signal, and must be reverted all the same
		return running.wait()
	}

	stopWith(os.Interrupt).wantCode(130).wantText(`"state":"reverted"`)
	e.wantSame("the control plane", "", e.inKarmada(namespace))
	stopWith(os.Kill)
	e.wantAlive(karmada, namespace, "deployment/web", "configmap/first")
	e.wantSame("the member", objects, e.onMember(member1, namespace))

	e.apply(member1, configMapYAML(namespace, "first", "newer"))
	e.run(promote...).wantText("an earlier run staged it")
	e.wantSame("the edit made in between", "newer newer",
		e.fieldOf(member1, namespace, "configmap/first", "{.data.key}")+" "+e.fieldOf(karmada, namespace, "configmap/first", "{.data.key}"))
	e.wantSame("the pods", pods, e.runningPods(namespace, "web"))
}

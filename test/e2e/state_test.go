//go:build e2e && linux

package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestAPIState(t *testing.T) {
	newAPILab(t, lab.Options{}).runCases(
		labCase{"a newer format is refused and left alone", refusesNewerState},
		labCase{"stricter rules lock no install out", opensStateThatBreaksRules},
		labCase{"an uninstall is named", namesUninstall},
		labCase{"a rerun reads no unrelated objects", readsOnlyItsOwn},
		labCase{"a comparison agrees with an apply", comparesAsAnApplyWould},
	)
}

func refusesNewerState(e *env) {
	e.kubectl(host, "create", "namespace", installNamespace)
	e.kubectl(host, "-n", installNamespace, "create", "configmap", state.Name, "--from-literal=format=4", "--from-literal=future=yes")
	everything := func() string {
		return e.kubectl(host, "-n", installNamespace, "get", "all,secrets,leases", "-o", "name") +
			e.kubectl(host, "-n", installNamespace, "get", "configmap", state.Name, "-o", "yaml")
	}
	before := everything()
	for _, command := range []string{"install --yes", "check", "upgrade --yes", "certs renew --yes", "uninstall --yes --purge-data", "kubeconfig"} {
		e.try(strings.Fields(command)...).wantCode(3).wantText("has format 4", "newer karmada-install")
	}
	e.try("status").wantCode(1).wantText("has format 4")
	if after := everything(); after != before {
		e.t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
}

// storeState writes the record of an install, with the given JSON fields, into a new namespace.
func (e *env) storeState(fields, settings string) (namespace string) {
	namespace = e.scratchNamespace()
	record := fmt.Sprintf(`{%s, "config": {%s "components": {"karmadaAPIServer": {"networking": {"namespace": %q}}}}}`, fields, settings, namespace)
	e.kubectl(host, "-n", namespace, "create", "configmap", state.Name, "--from-literal=format=1", "--from-literal=state.json="+record)
	return namespace
}

func opensStateThatBreaksRules(e *env) {
	const tooOld = "v1.14.3"
	e.tryCheck("--karmada-version", tooOld).wantCode(2)
	namespace := e.storeState(`"status": "verified", "verified": {"karmada": "`+tooOld+`"}`, `"karmadaVersion": "`+tooOld+`",`)
	e.try("status", "-n", namespace).wantCode(1).wantText("Karmada " + tooOld + " on")
	e.tryCheck("-n", namespace).wantCode(0)
	e.run("upgrade", "-n", namespace, "--dry-run", "--karmada-version", "v1.15.9").wantText("from " + tooOld)
	e.tryCheck("-n", namespace, "--port=99999").wantCode(2).wantText("--port")
	e.run("uninstall", "-n", namespace, "--yes", "--purge-data")
}

func namesUninstall(e *env) {
	namespace := e.storeState(`"status": "verified"`, "")
	e.apply(host, `{apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: `+namespace+`, finalizers: [example.com/hold],
  labels: {app.kubernetes.io/managed-by: karmada-install}}, spec: {containers: [{name: a, image: a}]}}`)
	uninstall := e.start("uninstall", "--yes", "-n", namespace)
	uninstall.waitStep("workloads", event.StepRunning)
	uninstall.signal(syscall.SIGKILL)
	uninstall.wait()
	e.try("status", "-n", namespace).wantCode(1).wantText("uninstall of Karmada", "has not finished")

	e.kubectl(host, "-n", namespace, "patch", "pod/stuck", "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
	e.kubectl(host, "-n", namespace, "delete", "pod/stuck", "--ignore-not-found")
	e.run("uninstall", "--yes", "-n", namespace)
	e.try("status", "-n", namespace).wantCode(1).wantText("was uninstalled", "To install it again")
	e.try("status", "-n", "default").wantCode(1).wantText("has no Karmada in namespace default", namespace)
}

func readsOnlyItsOwn(e *env) {
	namespace := e.storeState(`"status": "unfinished"`, "")
	for _, kind := range []string{"configmap", "secret generic", "service clusterip --tcp=80", "deployment --image=a", "job --image=a"} {
		e.kubectl(host, slices.Concat([]string{"-n", namespace, "create"}, strings.Fields(kind), []string{"unrelated"})...)
	}
	var read sync.Map
	kubeconfig := e.behindProxy(host, func(api http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Header.Del("Accept-Encoding")
			if r.URL.Query().Has("watch") {
				api.ServeHTTP(w, r)
				return
			}
			reply := httptest.NewRecorder()
			api.ServeHTTP(reply, r)
			// Events have no labels to select by, and are read only to explain a wait.
			if strings.Contains(reply.Body.String(), "unrelated") && strings.Contains(r.URL.Path, namespace) && !strings.HasSuffix(r.URL.Path, "/events") {
				read.Store(r.URL.String(), true)
			}
			maps.Copy(w.Header(), reply.Header())
			w.WriteHeader(reply.Code)
			_, _ = w.Write(reply.Body.Bytes())
		})
	})
	rerun := e.startInstall("--kubeconfig", kubeconfig, "-n", namespace, "--pull-via=none", "--etcd-storage-mode=emptyDir")
	rerun.waitStep("etcd", event.StepRunning)
	rerun.giveUp()
	for request := range read.Range {
		e.t.Errorf("it read others' objects with %s", request)
	}
}

//go:build e2e && linux

package e2e

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestAPIPreflight(t *testing.T) {
	newAPILab(t, lab.Options{}).runCases(
		labCase{"all at once", preflightReportsAllAtOnce},
		labCase{"clean", preflightOfCleanHost},
		labCase{"unreachable", preflightOfUnreachableHost},
		labCase{"credentials", preflightOfBadLogin},
		labCase{"slow credential plugin", preflightWithSlowPlugin},
		labCase{"cut replies", preflightWithCutReplies},
		labCase{"version", preflightOfOldHost},
		labCase{"cordoned", preflightOfCordonedNode},
		labCase{"port range", preflightOfPortOutOfRange},
		labCase{"quota", preflightOfQuotas},
		labCase{"priority quota", preflightOfPriorityQuota},
		labCase{"data directory", preflightOfForeignFolder},
		labCase{"full data directory", preflightOfFullDirectory},
		labCase{"other run", preflightOfOtherRun},
	)
}

func preflightReportsAllAtOnce(e *env) {
	t := e.t
	namespace := e.scratchNamespace()
	e.kubectl(host, "-n", namespace, "create", "service", "nodeport", "squatter", "--tcp=80", "--node-port=31111")
	e.kubectl(host, "-n", namespace, "create", "deployment", "karmada-apiserver", "--image=theirs", "--replicas=0")
	e.limit(namespace, "pods=2,services.nodeports=1")
	e.eventually("the stranger's objects have settled", func() error {
		return e.kubectlSays("1", "-n", namespace, "get", "deployment", "karmada-apiserver", "-o=jsonpath={.status.observedGeneration}")
	})
	before := e.hostObjects(namespace)

	for _, command := range [][]string{{"check"}, {"install", "--yes"}} {
		out := e.try(append(command, e.flags("-n", namespace, "--port=31111", "--etcd-storage-mode=PVC", "--storage-classes-name=gold",
			"--etcd-node-selector-labels=disk=fast", "--image-pull-secrets=login", "--karmada-data="+e.writeFile("a-file", "")+"/data")...)...).wantCode(3)
		wantFinding(out, event.LevelError, "namespace", "another tool's Karmada", "Deployment karmada-apiserver", "--namespace")
		wantFinding(out, event.LevelError, "nodes", "no node can run etcd", "node1 does not match")
		wantFinding(out, event.LevelError, "nodeport", "31111 is taken by Service "+namespace+"/squatter", "--port")
		wantFinding(out, event.LevelError, "storage", `no StorageClass "gold"`)
		wantFinding(out, event.LevelError, "quota", "pods (7 needed, 2 left)", "services.nodeports")
		wantFinding(out, event.LevelError, "pull-secrets", "login")
		wantFinding(out, event.LevelError, "data-folder", "not a directory", "--karmada-data")
		if phases := eventsOf[event.Phase](out); len(phases) != 1 {
			t.Errorf("went on to %v", phases)
		}
	}
	if after := e.hostObjects(namespace); after != before {
		t.Errorf("the host changed from\n%s\nto\n%s", before, after)
	}
}

func TestPreflight(t *testing.T) {
	newLab(t, lab.Options{}).runCases(
		labCase{"permissions", preflightOfFewPermissions},
		labCase{"starting node", preflightOfStartingNode},
		labCase{"pod security", preflightOfPodSecurity},
	)
}

func preflightOfCleanHost(e *env) {
	before := e.hostObjects("default")
	out := e.tryCheck("-n", "untouched", "--etcd-storage-mode=emptyDir", "--karmada-apiserver-replicas=2").wantCode(0)
	wantFinding(out, event.LevelWarning, "storage", "emptyDir")
	wantFinding(out, event.LevelWarning, "production", "names one node", "LoadBalancer")
	if files, _ := filepath.Glob(filepath.Join(e.home, ".karmada*")); len(files) > 0 || e.hostObjects("default") != before {
		e.t.Errorf("check changed the host, or wrote %v", files)
	}
	e.tryCheck("--ignore-checks=old-data").wantCode(2).wantText("is not one of")
}

func preflightOfUnreachableHost(e *env) {
	closed, mute := e.listen("0"), e.listen("0")
	closed.Close()
	for listener, words := range map[net.Listener]string{closed: "connection refused", mute: "does not answer"} {
		server := "https://" + listener.Addr().String()
		kubeconfig := e.editedKubeconfig(func(cluster *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) { cluster.Server = server })
		wantFailure(e.tryCheck("--kubeconfig", kubeconfig).wantCode(3), "check", "cannot reach", server, words)
	}
}

func preflightOfBadLogin(e *env) {
	expiredPlugin := &clientcmdapi.ExecConfig{APIVersion: "client.authentication.k8s.io/v1", Command: "false", InteractiveMode: clientcmdapi.NeverExecInteractiveMode}
	for _, login := range []clientcmdapi.AuthInfo{{Token: "no-longer-valid"}, {Exec: expiredPlugin}} {
		kubeconfig := e.editedKubeconfig(func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) { *user = login })
		wantFailure(e.tryCheck("--kubeconfig", kubeconfig).wantCode(3), "check", "are refused or have expired", "Log in again")
	}
}

func preflightWithSlowPlugin(e *env) {
	e.kubectl(host, "create", "clusterrolebinding", "slow", "--clusterrole=cluster-admin", "--serviceaccount=default:default")
	plugin := e.writeFile("plugin", `#!/bin/sh
sleep 9
echo '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"`+e.kubectl(host, "create", "token", "default")+`"}}'`)
	kubeconfig := e.editedKubeconfig(func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
		*user = clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{APIVersion: "client.authentication.k8s.io/v1", Command: plugin, InteractiveMode: clientcmdapi.NeverExecInteractiveMode}}
	})
	status := e.start("status", "--kubeconfig", kubeconfig)
	e.tryCheck("--kubeconfig", kubeconfig).wantCode(0)
	status.wait().wantCode(1).wantText("has no Karmada in namespace")
}

func preflightWithCutReplies(e *env) {
	e.tryCheck("--kubeconfig", e.behindProxy(host, cutFirstReplies(http.MethodGet))).wantCode(0)
}

// cutFirstReplies drops the connection in the middle of the first reply to each request with one of the methods.
func cutFirstReplies(methods ...string) func(api http.Handler) http.Handler {
	var seen sync.Map
	return func(api http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			streams := r.URL.Query().Has("watch") || r.Header.Get("Upgrade") != ""
			if _, again := seen.LoadOrStore(r.Method+r.URL.String(), true); again || streams || !slices.Contains(methods, r.Method) {
				api.ServeHTTP(w, r)
				return
			}
			reply := httptest.NewRecorder()
			api.ServeHTTP(reply, r)
			maps.Copy(w.Header(), reply.Header())
			w.WriteHeader(reply.Code)
			_, _ = w.Write(reply.Body.Bytes()[:reply.Body.Len()/2])
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		})
	}
}

func preflightOfPriorityQuota(e *env) {
	namespace := e.scratchNamespace()
	e.apply(host, `{apiVersion: v1, kind: ResourceQuota, metadata: {name: critical, namespace: `+namespace+`}, spec: {hard: {pods: "0"},
  scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}]}}}`)
	e.awaitField(host, namespace, "quota/critical", "{.status.used.pods}", "0")
	wantFinding(e.tryCheck("-n", namespace).wantCode(3), event.LevelError, "quota", "exceeded quota: critical", "--priority-class")
	e.tryCheck("-n", namespace, "--priority-class=").wantCode(0)
}

func preflightOfFullDirectory(e *env) {
	const fill = `mkdir full && mount -t tmpfs -o size=4k tmpfs full && head -c 4096 /dev/zero >full/other && exec "$@"`
	args := append([]string{"--mount", "sh", "-c", fill, "sh", installerBinary(e.t), "check", "--progress=json"}, e.flags("--karmada-data=full")...)
	wantFinding(e.spawn(e.command("unshare", args...)).wait().wantCode(3), event.LevelError, "data-folder", "no space left")
}

// The lab has one Kubernetes version, so a proxy tells of another.
func preflightOfOldHost(e *env) {
	kubeconfig := e.behindProxy(host, func(api http.Handler) http.Handler {
		routes := http.NewServeMux()
		routes.Handle("/", api)
		routes.HandleFunc("/version", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"gitVersion": "v1.24.17-eks-5e0fdde"}`) })
		return routes
	})
	wantFinding(e.tryCheck("--kubeconfig", kubeconfig).wantCode(3), event.LevelError, "version", "1.24.17", "1.26 or later")
	wantFinding(e.tryCheck("--kubeconfig", kubeconfig, "--ignore-checks=version").wantCode(0), event.LevelWarning, "version", "1.24.17")
}

// The roles are read from the manual, which proves that they are enough.
func preflightOfFewPermissions(e *env) {
	namespace := e.scratchNamespace()
	e.kubectl(host, "-n", namespace, "create", "serviceaccount", "installer")
	kubeconfig := e.editedKubeconfig(func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
		*user = clientcmdapi.AuthInfo{Token: e.kubectl(host, "-n", namespace, "create", "token", "installer")}
	})
	args := []string{"--kubeconfig", kubeconfig, "-n", namespace}
	wantFinding(e.tryInstall(args...).wantCode(3), event.LevelError, "permissions", "nodes (list, watch)", "pods/portforward (create)", "secrets (get, ", namespace)
	wantFinding(e.tryInstall(append(args, "--ignore-checks=permissions")...).wantCode(3), event.LevelError, "old-data", "may not read")

	manual, err := os.ReadFile(filepath.Join(lab.Checkout(), "docs", "troubleshooting.md"))
	must(e.t, err)
	_, roles, _ := strings.Cut(string(manual), "```yaml\n")
	roles, _, _ = strings.Cut(roles, "```")
	e.apply(host, strings.ReplaceAll(roles, "karmada-system", namespace))
	account := "--serviceaccount=" + namespace + ":installer"
	e.kubectl(host, "-n", namespace, "create", "rolebinding", namespace, "--role=karmada-install", account)
	e.kubectl(host, "create", "clusterrolebinding", namespace, "--clusterrole=karmada-install", account)
	e.install(args...)
}

func preflightOfStartingNode(e *env) {
	setNetwork := func(unavailable, taints string) {
		e.kubectl(host, "patch", "node", "node1", "--subresource=status", "-p", `{"status": {"conditions": [{"type": "NetworkUnavailable", "status": "`+unavailable+`"}]}}`)
		e.eventually("the taints follow", func() error {
			return e.kubectlSays(taints, "get", "node", "node1", "-o=jsonpath={.spec.taints[*].key}")
		})
	}
	isWait := func(notice event.Notice) bool { return strings.HasPrefix(notice.Text, "Waiting") }
	setNetwork("True", "node.kubernetes.io/network-unavailable")
	late := e.tryCheck("--wait-component-ready-timeout=1s").wantCode(3)
	wantFinding(late, event.LevelError, "nodes", "network-unavailable", "network plugin")

	e.kubectl(host, "taint", "node", "node1", "team=other:NoSchedule")
	if out := e.tryCheck().wantCode(3); slices.ContainsFunc(eventsOf[event.Notice](out), isWait) {
		e.t.Errorf("it waited for a node with a user's taint: %s", out)
	}
	e.kubectl(host, "taint", "node", "node1", "team-")

	p := e.start(append([]string{"check"}, e.flags("--wait-component-ready-timeout=0")...)...)
	waitEvent(p, isWait)
	setNetwork("False", "")
	p.wait().wantCode(0)
}

func preflightOfCordonedNode(e *env) {
	e.kubectl(host, "cordon", "node1")
	out := e.tryCheck()
	e.kubectl(host, "uncordon", "node1")
	wantFinding(out.wantCode(3), event.LevelError, "nodes", "node1 is cordoned")
	e.eventually("the node is usable again", func() error { return e.kubectlSays("", "get", "node", "node1", "-o=jsonpath={.spec.taints}") })
	wantFinding(e.tryCheck("--etcd-replicas=3").wantCode(3), event.LevelError, "nodes", "3 etcd members need a node each")
}

func preflightOfPortOutOfRange(e *env) {
	wantFinding(e.tryCheck("--port=8443").wantCode(3), event.LevelError, "nodeport", "8443 is outside the range 30000-32767")
}

func preflightOfPodSecurity(e *env) {
	namespace := e.scratchNamespace()
	e.kubectl(host, "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
	wantFinding(e.tryCheck("-n", namespace).wantCode(3), event.LevelError, "admission", "etcd", "violates PodSecurity", "hostPath", "--etcd-storage-mode PVC")
	// Without a hostPath, every pod meets the strictest level; the warning does not block.
	wantFinding(e.install("-n", namespace, "--etcd-storage-mode=emptyDir"), event.LevelWarning, "storage", "emptyDir")
}

func preflightOfQuotas(e *env) {
	namespace := e.scratchNamespace()
	e.limit(namespace, "limits.memory=100Gi")
	wantFinding(e.tryCheck("-n", namespace).wantCode(3), event.LevelError, "admission", "must specify limits.memory")
	e.kubectl(host, "-n", namespace, "delete", "quota", "limit")
	e.limit(namespace, "pods=0", "--scopes=NotTerminating")
	wantFinding(e.tryCheck("-n", namespace).wantCode(3), event.LevelError, "quota", "exceeded quota: limit")
}

func preflightOfForeignFolder(e *env) {
	out := e.withoutRoot().tryCheck("--karmada-data", filepath.Join(e.home, "not-mine")).wantCode(3)
	wantFinding(out, event.LevelError, "data-folder", "permission denied")
}

func preflightOfOtherRun(e *env) {
	namespace := e.scratchNamespace()
	// It waits for a load balancer that never comes.
	first := e.startInstall("-n", namespace, "--karmada-apiserver-service-type=LoadBalancer", "--wait-component-ready-timeout=0", "--pull-via=none")
	first.waitStep("services", event.StepRunning)
	wantFinding(e.tryInstall("-n", namespace).wantCode(3), event.LevelError, "other-run", fmt.Sprint("process ", first.cmd.Process.Pid))
	first.signal(syscall.SIGKILL)
	first.wait()
	e.tryCheck("-n", namespace).wantCode(0)
}

func (e *env) tryCheck(args ...string) *outcome {
	e.t.Helper()
	return e.try(append([]string{"check"}, e.flags(args...)...)...)
}

// wantFinding fails the test unless a check has a finding of that level, with a remedy, that holds all the texts.
func wantFinding(out *outcome, level event.Level, check string, texts ...string) {
	out.t.Helper()
	for _, notice := range eventsOf[event.Notice](out) {
		if notice.Level == level && strings.HasPrefix(notice.Text, check+": ") && notice.Hint != "" && holdsAll(notice.Text+notice.Hint, texts) {
			out.t.Logf("%s\n%s", notice.Text, notice.Hint)
			return
		}
	}
	out.t.Fatalf("want %s of %s with %q from %s", level, check, texts, out)
}

// hostObjects lists the namespaces and what one of them holds, with resource versions.
func (e *env) hostObjects(namespace string) string {
	e.t.Helper()
	const columns = "-o=custom-columns=KIND:.kind,NAME:.metadata.name,VERSION:.metadata.resourceVersion"
	return e.kubectl(host, "-n", namespace, "get", "pods,services,secrets,configmaps,pvc,leases,jobs,statefulsets", columns) +
		e.kubectl(host, "-n", namespace, "get", "deployments", "-o=jsonpath={..generation}") +
		e.kubectl(host, "get", "namespaces", "untouched", "--ignore-not-found", "-o=name")
}

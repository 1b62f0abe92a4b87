//go:build e2e && linux

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

const readyCondition = `{.status.conditions[?(@.type=="Ready")].status}`

// TestCoreMembers joins a member with real pods in each mode, propagates a workload, and unjoins the member.
func TestCoreMembers(t *testing.T) {
	e := newLab(t, lab.Options{Members: 1, MemberNodes: 1})
	e.install()
	for _, mode := range []string{"push", "pull"} {
		t.Run(mode, func(t *testing.T) { joinAndLeave(e.in(t), mode) })
	}
	t.Run("removing lists first, local contents included, and keeps what is not Karmada's", func(t *testing.T) {
		e := e.in(t)
		e.run(e.joinArgs(member1)...)
		e.apply(member1, namespaceYAML("same-name")+configMapYAML("same-name", "local", "mine"))
		e.apply(karmada, namespaceYAML("same-name"))
		e.propagate(member1, "removed")
		e.apply(member1, configMapYAML("removed", "local", "mine"))
		e.try("unjoin", member1, "--remove-workloads").wantCode(3).wantText("Deployment removed/web", "Namespace removed", "ConfigMap removed/local", "--yes")
		e.wantAlive(member1, "removed", "namespace/removed", "deployment/web")
		e.run("unjoin", noTimeout, member1, "--remove-workloads", "--yes")
		e.wantSame("the namespace", "", e.fieldOf(member1, "", "namespace/removed", "{.metadata.name}"))
		e.wantAlive(member1, "same-name", "namespace/same-name", "configmap/local")
	})
}

func joinAndLeave(e *env, mode string) {
	join, namespace := e.joinArgs(member1, "--mode", mode), "from-"+mode
	e.run(append(join, "--dry-run")...).wantText("Would write")
	e.wantSame("members after a dry run", "", e.kubectl(karmada, "get", "clusters", "-o", "name"))

	joined := e.run(join...)
	e.wantSame("Ready", "True", e.fieldOf(karmada, "", "cluster/"+member1, readyCondition))
	if mode == "pull" {
		if !slices.ContainsFunc(eventsOf[event.Pull](joined), func(pull event.Pull) bool { return strings.Contains(pull.Image, "karmada-agent") }) {
			e.t.Fatalf("the agent's image was not pulled ahead: %s", joined)
		}
		agent := e.runningPods("karmada-system", "karmada-agent")
		e.run(join...)
		e.wantSame("the agent after a rerun", agent, e.runningPods("karmada-system", "karmada-agent"))
	} else {
		e.run(join...)
	}

	e.propagate(member1, namespace)
	pods := e.runningPods(namespace, "web")
	e.awaitFigures(namespace+"/web ok member1=1/1", "-n", namespace)
	e.wantLinks(e.trace(namespace, "deployment/web"), "ready on node member1-node")
	e.apply(member1, configMapYAML(namespace, "local", "mine"))

	e.apply(member1, namespaceYAML(namespace+"-own")+configMapYAML(namespace+"-own", "settings", "one")+deploymentYAML(namespace+"-own", "own", 1, "settings"))
	own := e.runningPods(namespace+"-own", "own")
	e.run("promote", "deploy", "own", "-n", namespace+"-own", "-C", member1, "-d", "--preserve-resources-on-deletion=false")
	e.wantSame("the promoted pods", own, e.runningPods(namespace+"-own", "own"))

	e.run("unjoin", noTimeout, member1).wantText("Stays on the member: Deployment " + namespace + "/web")
	e.wantSame("members", "", e.kubectl(karmada, "get", "clusters", "-o", "name"))
	e.wantSame("the propagated pods", pods, e.runningPods(namespace, "web"))
	e.wantSame("the promoted pods", own, e.runningPods(namespace+"-own", "own"))
	e.wantAlive(member1, namespace, "namespace/"+namespace, "configmap/local")
	e.wantSame("Karmada's label", "", e.fieldOf(member1, namespace, "deployment/web", `{.metadata.labels.karmada\.io/managed}`))
	e.awaitNoTrace(member1)
	e.kubectl(karmada, "delete", "namespace", namespace, namespace+"-own", "--wait=false")
}

// propagate has Karmada put a namespace and a Deployment on a member.
func (e *env) propagate(member, namespace string) {
	e.t.Helper()
	e.apply(karmada, namespaceYAML(namespace)+deploymentYAML(namespace, "web", 1)+fmt.Sprintf(`apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {namespace: %s, name: web}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: web}]
  placement: {clusterAffinity: {clusterNames: [%s]}}
`, namespace, member))
	e.awaitField(member, namespace, "deployment/web", "{.metadata.name}", "web")
}

func (e *env) awaitNoTrace(member string) {
	e.t.Helper()
	e.eventually("nothing of the join is left", func() error {
		left := e.listing(member, "namespaces,clusterroles,clusterrolebindings", "karmada", "") +
			e.listing(karmada, "namespaces,secrets,clusterroles,clusterrolebindings,roles,leases", member, "")
		if left != "" {
			return fmt.Errorf("there is still %s", left)
		}
		return nil
	})
}

func TestMemberFailures(t *testing.T) {
	e := newLab(t, lab.Options{Members: 2, MemberNodes: 1})
	e.install()

	t.Run("an address that the control plane cannot reach is named, and fixed by a rerun", func(t *testing.T) {
		e := e.in(t)
		closed := e.listen("0")
		must(t, closed.Close())
		e.try(e.joinArgs(member2, "--cluster-endpoint", closed.Addr().String())...).wantCode(1).
			wantText(closed.Addr().String(), "connection refused", "--cluster-endpoint")
		e.run(e.joinArgs(member2)...)
	})
	t.Run("a name belongs to one cluster", func(t *testing.T) {
		e := e.in(t)
		e.try("join", member2, "--cluster-kubeconfig", e.kubeconfig(member1)).wantCode(3).wantText("taken by a different cluster")
		e.try("join", "again", "--cluster-kubeconfig", e.kubeconfig(member2)).wantCode(3).wantText("already joined as " + member2)
		e.try(e.joinArgs(member2, "--mode", "pull")...).wantCode(3).wantText("push mode")
		e.try("join", "itself", "--cluster-kubeconfig", e.kubeconfig(karmada)).wantCode(3).wantText("Karmada API itself")
		e.try("join", "Not_A_Name", "--cluster-kubeconfig", e.kubeconfig(member1)).wantCode(2)
		e.try("unjoin", member2, "--cluster-kubeconfig", e.kubeconfig(member1)).wantCode(3).wantText("not the one that joined")
		e.try("unjoin", "unknown").wantCode(3).wantText(member2)
		e.wantSame("Karmada's objects on the refused cluster", "", e.listing(member1, "namespaces,clusterroles", "karmada", ""))
	})
	t.Run("a killed join of a kubeconfig that says 127.0.0.1 is rerun, with an estimator", func(t *testing.T) {
		e := e.in(t)
		join := []string{"join", member1, "--cluster-kubeconfig", e.loopbackKubeconfig(member1), noTimeout}
		killed := e.start(join...)
		killed.waitStep("access", event.StepRunning)
		_ = killed.cmd.Process.Kill() // it may have finished already
		killed.wait()
		e.try(append(join, "--estimator", "--kubeconfig", e.kubeconfig(karmada))...).wantCode(3).wantText("host's kubeconfig")
		joined := e.run(append(join, "--estimator")...)
		e.wantSame("the endpoint", e.restConfig(member1).Host, joined.result().Outputs["endpoint"])
		e.wantSame("ready estimators", "1", e.fieldOf(host, "karmada-system", "deployment/karmada-scheduler-estimator-"+member1, "{.status.readyReplicas}"))
	})
	t.Run("an unjoin removes the estimator", func(t *testing.T) {
		e := e.in(t)
		e.run("unjoin", noTimeout, member1)
		e.wantSame("the estimator", "", e.listing(host, "deployments,services,secrets", member1, ""))
		e.awaitNoTrace(member1)
	})
	t.Run("an unreachable member needs --force, and keeps everything", func(t *testing.T) {
		e := e.in(t)
		e.propagate(member2, "unreachable")
		revive := e.stop(lab.APIServerService(member2))
		e.try("unjoin", member2).wantCode(3).wantText("Deployment unreachable/web", "--force")
		e.run("unjoin", noTimeout, member2, "--force").wantText("Left behind on the member: ServiceAccount karmada-cluster/karmada-"+member2, "Deployment unreachable/web")
		e.wantSame("members", "", e.kubectl(karmada, "get", "clusters", "-o", "name"))
		revive()
		e.wantAlive(member2, "unreachable", "namespace/unreachable", "deployment/web")
	})
	t.Run("a stuck Work is named, on a member that karmadactl joined", func(t *testing.T) {
		e := e.in(t)
		e.karmadactl(karmada, "join", member1, "--cluster-kubeconfig", e.kubeconfig(member1))
		e.propagate(member1, "stuck")
		work := e.fieldOf(member1, "stuck", "deployment/web", `{.metadata.annotations.work\.karmada\.io/name}`)
		e.kubectl(karmada, "-n", "karmada-es-"+member1, "patch", "work", work, "--type=json", "-p", `[{"op":"add","path":"/metadata/finalizers/-","value":"example.com/hold"}]`)
		waiting := e.start("unjoin", noTimeout, member1, "--kubeconfig", e.kubeconfig(karmada))
		waitEvent(waiting, func(step event.Step) bool { return strings.Contains(step.Detail, work+" (example.com/hold)") })
		waiting.signal(os.Interrupt)
		waiting.wait().wantCode(130)
		e.run("unjoin", noTimeout, member1, "--force")
		e.wantAlive(member1, "stuck", "namespace/stuck", "deployment/web")
	})
	t.Run("an agent that cannot reach Karmada is explained, and one that still runs after --force deletes nothing", func(t *testing.T) {
		e := e.in(t)
		closed := e.listen("0")
		must(t, closed.Close())
		join := e.joinArgs(member1, "--mode", "pull", "--kubeconfig", e.kubeconfig(karmada), "--cluster-endpoint", closed.Addr().String())
		misled := e.start(append(join, "--karmada-endpoint", closed.Addr().String())...)
		waitEvent(misled, func(step event.Step) bool { return strings.Contains(step.Detail, "connection refused") })
		_ = misled.cmd.Process.Signal(os.Interrupt) // it may have given up already
		misled.wait().wantText("--karmada-endpoint")
		e.run(join...)
		e.propagate(member1, "behind-nat")
		e.try("unjoin", member1).wantCode(3).wantText("--cluster-kubeconfig")
		e.run("unjoin", noTimeout, member1, "--force").wantText("Left behind on the member: Deployment karmada-system/karmada-agent")
		e.wantAlive(member1, "behind-nat", "namespace/behind-nat", "deployment/web")
	})
}

// loopbackKubeconfig reaches a member through a port on 127.0.0.1, as kind's kubeconfigs do.
func (e *env) loopbackKubeconfig(member string) string {
	e.t.Helper()
	server, err := url.Parse(e.restConfig(member).Host)
	must(e.t, err)
	listener, err := e.Listen("127.0.0.1:0")
	must(e.t, err)
	e.t.Cleanup(func() { listener.Close() })
	relay := func(client net.Conn) {
		defer client.Close()
		if upstream, err := e.Dial(e.t.Context(), "tcp", server.Host); err == nil {
			defer upstream.Close()
			go func() { _, _ = io.Copy(upstream, client) }()
			_, _ = io.Copy(client, upstream)
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	path := e.writeFile("loopback.config", e.kubectl(member, "config", "view", "--raw", "--flatten"))
	cluster := e.kubectl(member, "config", "view", "-o", "jsonpath={.clusters[0].name}")
	e.kubectl(member, "config", "set-cluster", cluster, "--kubeconfig", path, "--server", "https://"+listener.Addr().String(), "--tls-server-name", server.Hostname())
	return path
}

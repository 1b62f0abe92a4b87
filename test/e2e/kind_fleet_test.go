//go:build e2e && linux

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// wantHelloRuns has Karmada scale the example, and waits until it hears from both members that the pods run.
func (e *env) wantHelloRuns(replicas int) {
	e.t.Helper()
	e.kubectl(karmada, "scale", "deployment", "hello", fmt.Sprint("--replicas=", replicas))
	for _, member := range []string{member1, member2} {
		e.eventually("hello runs on "+member, func() error {
			if out := e.tryKubectl(member, "get", "deployment", "hello", "-o=jsonpath={.status.readyReplicas}"); out.stdout != fmt.Sprint(replicas) {
				return fmt.Errorf("%s", out)
			}
			return nil
		})
	}
	e.kubectl(karmada, "wait", "deployment/hello", fmt.Sprint("--for=jsonpath={.status.readyReplicas}=", 2*replicas), "--timeout=4m")
}

func TestKindFleet(t *testing.T) {
	const node1, node2 = "karmada-member1-control-plane", "karmada-member2-control-plane"
	e := newKindLab(t, lab.Options{})
	var fetched sync.Map
	e.interceptRegistry(func(registry http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, blob, isBlob := strings.Cut(r.URL.Path, "/blobs/"); isBlob && r.Method == http.MethodGet && r.Header.Get("Range") == "" {
				if _, again := fetched.LoadOrStore(blob, true); again {
					t.Errorf("%s was fetched twice", r.URL.Path)
				}
			}
			registry.ServeHTTP(w, r)
		})
	})
	next := e.install(kindFlags("--kind-members=2")...).wantText("Members that are Ready: member1, member2").result().Next
	if len(next) != 1 {
		t.Fatalf("want one line to paste, got %q", next)
	}
	e.paste(next[0]).wantCode(0)
	e.wantHelloRuns(1)

	t.Run("promote asks the member itself, with no flag", func(t *testing.T) {
		e := e.in(t)
		e.kubectl(member1, "create", "configmap", "theirs")
		if out := e.run("promote", "configmap", "theirs", "-C", member1, "--yes"); strings.Contains(out.stdout, "is not asked") {
			t.Error(out)
		}
	})

	t.Run("join gives a kind cluster its node's name", func(t *testing.T) {
		e := e.in(t)
		e.run("unjoin", member2, "--yes")
		e.kubectl(member2, "delete", "deployment", "hello") // it stays, and would conflict
		if out := e.run("--yes", "--kind"); strings.Contains(out.result().Summary, member2) {
			t.Errorf("a member that was taken out came back: %s", out)
		}
		if endpoint := e.run(e.joinArgs(member2)...).result().Outputs["endpoint"]; endpoint != "https://"+node2+":6443" {
			t.Errorf("its endpoint is %s", endpoint)
		}
	})

	t.Run("nodes come back with each other's addresses", func(t *testing.T) {
		e := e.in(t)
		// A member by IP, as an earlier release joined them. The host stands in for a cluster of the user's.
		was := e.addressOf(controlPlaneNode)
		e.run("join", "by-ip", "--cluster-kubeconfig", e.kubeconfig(host), "--cluster-endpoint", was+":6443", noTimeout)
		e.kubectl(karmada, "patch", "propagationpolicy", "hello", "--type=merge", "-p", `{"spec": {"placement": {"clusterAffinity": {"exclude": ["by-ip"]}}}}`)
		e.docker("stop", controlPlaneNode, node1, node2)
		e.docker("start", node2)
		e.wantReached(e.run("--yes", "--kind").wantText("Members that are Ready: member1, member2", "by-ip is no longer at https://"+was))
		if now := e.addressOf(node2); now != was {
			t.Fatalf("the addresses did not change: %s has %s, and not the host's %s", node2, now, was)
		}
		if report := e.wantHealthy(); len(report.Warnings) > 0 {
			t.Errorf("status warns: %q", report.Warnings)
		}
		e.wantHelloRuns(2)
	})

	t.Run("the machine loses power", func(t *testing.T) {
		e := e.in(t)
		start := e.stop(lab.EngineService)
		e.try("status").wantCode(1).wantText("is in docker, which does not answer")
		start()
		e.wantReached(e.run("--yes", "--kind").wantText("Members that are Ready: member1, member2"))
		e.wantHelloRuns(1)
	})

	e.run("uninstall", "--yes", "--kind").wantText(node1, node2)
	e.wantContainers("")
}

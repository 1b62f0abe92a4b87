//go:build e2e && linux

package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestMembersAreRepaired(t *testing.T) {
	e := newLab(t, lab.Options{Members: 2, MemberNodes: 1})
	e.publishEarlierVersion()
	e.install("--karmada-version", earlierVersion)
	e.runCases(
		labCase{"a pull join whose agent fails is undone", undoJoinWithBrokenAgent},
		labCase{"an unjoined agent stays out when its name is used again", rejoinUnderOldName},
		labCase{"a gateway is named", joinThroughGateway},
	)
	e.run(e.joinArgs(member1, "--mode", "pull", "--estimator")...)
	e.run(e.joinArgs(member2)...)
	e.runCases(
		labCase{"a dead agent is not ready", statusOfDeadAgent},
		labCase{"a new port is announced, and a join moves the agent", moveAgent},
		labCase{"a pull join restores lost tokens", restorePullTokens},
		labCase{"a push join ends the use of a revoked token", restorePushToken},
		labCase{"an upgrade moves estimators and names agents", upgradeWithMembers},
	)
}

func undoJoinWithBrokenAgent(e *env) {
	e.try(e.joinArgs(member1, "--mode", "pull", "--karmada-agent-image", lab.BusyBoxImage)...).wantCode(1)
	e.run("unjoin", noTimeout, member1, "--cluster-kubeconfig", e.kubeconfig(member1))
	e.awaitNoTrace(member1)
}

func joinThroughGateway(e *env) {
	kubeconfig := e.behindProxy(member2, func(api http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer "+proxyToken {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			api.ServeHTTP(w, r)
		})
	})
	join := []string{"join", member2, noTimeout, "--cluster-kubeconfig", kubeconfig}
	wantFailure(e.try(join...).wantCode(1), "ready", "a gateway there", "refuses ServiceAccount tokens", "--cluster-endpoint")
	e.run(append(join, "--cluster-endpoint", e.restConfig(member2).Host)...)
}

func (e *env) wantMembersReady() {
	e.t.Helper()
	for _, member := range e.wantHealthy().Members {
		if !member.Ready {
			e.t.Errorf("%s is not ready: %s", member.Name, member.Cause)
		}
	}
}

func statusOfDeadAgent(e *env) {
	e.kubectl(member1, "-n", installNamespace, "scale", "deployment/karmada-agent", "--replicas=0")
	e.eventually("status sees the Lease run out", func() error {
		if member := e.wantHealthy().Members[0]; member.Ready || !strings.Contains(member.Cause, "has not renewed its Lease") {
			time.Sleep(3 * time.Second)
			return fmt.Errorf("%+v", member)
		}
		return nil
	})
	e.run(e.joinArgs(member1, "--mode", "pull")...)
	e.wantMembersReady()
}

func moveAgent(e *env) {
	const warning = "disconnects the agents of these pull members: " + member1 + "."
	e.run("install", "--dry-run", "--port=31443").wantText(warning)
	next := e.run("install", "--yes", "--port=31443").wantText(warning).result().Next[0]
	e.paste(strings.Replace(next, " FILE", " "+e.kubeconfig(member1), 1)).wantCode(0).wantText("The agent moves", ":31443")
	e.propagate(member1, "after-the-move")
}

func restorePullTokens(e *env) {
	e.kubectl(member1, "delete", "namespace", "karmada-cluster")
	e.run(e.joinArgs(member1, "--mode", "pull")...)
	e.eventuallyShows("karmada-agent", karmada, "get", "--raw", "/apis/cluster.karmada.io/v1alpha1/clusters/"+member1+"/proxy/api/v1/namespaces/"+installNamespace+"/pods")
	estimator := e.fieldOf(host, installNamespace, "secret/"+member1+"-kubeconfig", "{.data.*}")
	kubeconfig, err := base64.StdEncoding.DecodeString(estimator)
	must(e.t, err)
	e.kubectl(member1, "get", "nodes", "--kubeconfig", e.writeFile("estimator.config", string(kubeconfig)))
}

func restorePushToken(e *env) {
	e.propagate(member2, "watched")
	pods := e.podIdentities()
	e.run(e.joinArgs(member2)...)
	e.wantRolled(pods)

	e.kubectl(member2, "delete", "namespace", "karmada-cluster")
	e.stop(lab.APIServerService(member2))() // to end the watches that the old token has open
	e.run(e.joinArgs(member2)...)
	e.wantRolled(pods, config.NameControllerManager)
	// Only a watch of the member tells Karmada to put it back.
	e.kubectl(member2, "-n", "watched", "delete", "deployment/web")
	e.awaitField(member2, "watched", "deployment/web", "{.metadata.name}", "web")

	pods = e.podIdentities()
	e.run("install", "--yes")
	e.wantRolled(pods)
}

func upgradeWithMembers(e *env) {
	e.run("upgrade", "--yes", "--karmada-version", lab.KarmadaVersion)
	e.wantSame("the agent's image", lab.KarmadaImage("karmada-agent", lab.KarmadaVersion), e.fieldOf(member1, installNamespace, "deployment/karmada-agent", "{..containers[0].image}"))
	e.wantSame("the estimator's image", "docker.io/karmada/karmada-scheduler-estimator:"+lab.KarmadaVersion,
		e.fieldOf(host, installNamespace, "deployment/karmada-scheduler-estimator-"+member1, "{.spec.template.spec.containers[0].image}"))
	e.wantMembersReady()
	if out := e.run("upgrade", "--yes"); strings.Contains(out.stdout, "The agent of") {
		e.t.Errorf("the agent still lags: %s", out)
	}
}

func rejoinUnderOldName(e *env) {
	join := e.joinArgs(member1, "--mode", "pull")
	readWorks := func(kubeconfig string) *outcome {
		return e.tryKubectl(karmada, "-n", "karmada-es-"+member1, "get", "works", "--kubeconfig", kubeconfig)
	}
	e.run(join...)
	old := e.agentKubeconfig(member1)
	readWorks(old).wantCode(0)
	e.run("unjoin", noTimeout, member1)
	e.awaitNoTrace(member1)
	e.run(join...)
	readWorks(e.agentKubeconfig(member1)).wantCode(0)
	readWorks(old).wantCode(1).wantText("forbidden")
	e.run("unjoin", noTimeout, member1)
	e.awaitNoTrace(member1)
}

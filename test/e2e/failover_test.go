//go:build e2e && linux

package e2e

import (
	"errors"
	"strings"
	"testing"

	"github.com/karmada-install/karmada-install/internal/report"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestFailover(t *testing.T) {
	runPlaceCases(t, nil, map[string]func(*env, string){"store": failOver})
}

func failOver(e *env, namespace string) {
	e.runStore(namespace)
	watch := e.watchStore(namespace, storeReplicas)
	e.run(promoteAllArgs(namespace, member1)...)

	theirClaim := namespaceYAML("theirs") + policyYAML("theirs", "data", "{apiVersion: v1, kind: PersistentVolumeClaim}", onFirst) + claimYAML("theirs", "data", "")
	e.apply(karmada, theirClaim)
	e.awaitField(member1, "theirs", "pvc/data", "{.metadata.name}", "data")
	e.tryInstall("--failover").wantCode(3).wantText("PropagationPolicy theirs/data would have Karmada delete PersistentVolumeClaim theirs/data")
	e.apply(karmada, strings.Replace(theirClaim, "placement: {", "placement: {clusterTolerations: [{operator: Exists}], ", 1))
	e.awaitField(karmada, "theirs", "resourcebinding/data-persistentvolumeclaim", "{.spec.placement.clusterTolerations[0].operator}", "Exists")
	// Evictions end sooner than by default, so that the outages need not last for ten minutes.
	// Karmada notices a push and a pull member's outage at different times, and the wait must be longer than that difference.
	e.install("--failover", "--failover-after=30s", "--karmada-controller-manager-extra-args=--graceful-eviction-timeout=15s", unhurried)
	e.apply(karmada, theirClaim) // as a policy that is written later
	claim := e.fieldOf(member1, "theirs", "pvc/data", "{.metadata.uid}")
	e.run(placeArgs(namespace, member1, "--failover")...)
	e.wantSame("the copies", "member1: api=1 db=1 web=4; member2:", e.running(namespace))

	// Every member is unreachable, until Karmada has given up on the copies.
	startFirst, startSecond := e.stop(lab.APIServerService(member1)), e.stop(lab.APIServerService(member2))
	e.eventually("Karmada is deleting the Works", func() error {
		if works := e.listing(karmada, "works", "karmada-es-member1", "{.spec.workload.manifests[0].kind} deleted={.metadata.deletionTimestamp}"); strings.Count(works, "Deployment deleted=2") < 2 {
			return errors.New(works)
		}
		return nil
	})
	startFirst()
	e.awaitField(karmada, namespace, "resourcebinding/web-deployment", "{.status.conditions[?(@.type==\"Scheduled\")].status} {.spec.clusters[*].name}", "True member1")
	startSecond()
	e.wantSettled(namespace)
	// After an outage, a member may mark its own pods not ready until their kubelet reports again.
	e.awaitRunning(namespace, "member1: api=1 db=1 web=4; member2:")
	watch.wantNoneStopped(e.t)

	// One member is down, and then comes back.
	failOverAndReturn := func() report.AppFinding {
		start := e.stop(lab.APIServerService(member1))
		e.awaitField(member2, namespace, "deployment/web", "{.status.readyReplicas}", "4")
		e.awaitField(karmada, namespace, "resourcebinding/web-deployment", "{.spec.gracefulEvictionTasks}", "")
		e.awaitField(karmada, namespace, "resourcebinding/api-deployment", "{.spec.clusters[*].name}{.spec.gracefulEvictionTasks}", member2)
		start()
		left := []mistake{{name: "web", reason: report.PreservedUnmanaged, cause: member1}, {name: "api", reason: report.PreservedUnmanaged, cause: member1}}
		e.awaitFindings(left, "-n", namespace)
		e.awaitRunning(namespace, "member1: api=1 db=1 web=4; member2: api=1 web=4")
		found := e.apps("-n", namespace).Findings
		return found[len(found)-1]
	}
	pods := e.podsOf(member1, namespace, 6)
	e.paste(commandIn(e.t, failOverAndReturn().Fix) + " --yes").wantCode(0)
	e.wantSame("the copies", "member1: api=1 db=1 web=4; member2: api=1", e.running(namespace))
	e.run(placeArgs(namespace, member1, "--failover")...)
	e.wantSame("the pods that were taken back", pods, e.podsOf(member1, namespace, 6))
	e.wantSettled(namespace)

	// The standby fails in its turn.
	failOverAndReturn()
	startSecond = e.stop(lab.APIServerService(member2))
	for _, name := range []string{"web", "api"} {
		e.awaitField(karmada, namespace, "resourcebinding/"+name+"-deployment", "{.spec.clusters[*].name}{.spec.gracefulEvictionTasks}", member1)
	}
	startSecond()
	e.wantSame("the pods that Karmada took back", pods, e.podsOf(member1, namespace, 6))
	e.awaitFindings([]mistake{{name: "web", reason: report.PreservedUnmanaged, cause: member2}, {name: "api", reason: report.PreservedUnmanaged, cause: member2}}, "-n", namespace)
	e.run(placeArgs(namespace, member1, "--failover")...)
	e.awaitRunning(namespace, "member1: api=1 db=1 web=4; member2:")

	e.run(placeArgs(namespace, member2)...)
	e.awaitRunning(namespace, "member1: db=1; member2: api=1 web=4")
	e.wantSettled(namespace)
	e.wantSame("the claim under the user's policy", claim, e.fieldOf(member1, "theirs", "pvc/data", "{.metadata.uid}{.metadata.deletionTimestamp}"))

	e.install("--failover=false", unhurried)
	e.wantSame("what is left of failover", "", e.kubectl(karmada, "get", "clustertaintpolicies,validatingadmissionpolicies", "-o", "name"))
}

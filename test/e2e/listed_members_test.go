//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

const listedMembers = settingsHeader + `  featureGates: {MultiClusterService: true}
  addons: [descheduler, metrics-adapter]
  components:
    karmadaAgent: {podLabels: {team: %s}}
    karmadaEstimator: {featureGates: {ResourceQuotaEstimate: true}}
  members:
    - {name: member1, kubeconfig: %q, mode: pull, labels: {%s}}
`

const sharedService = `---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shared}
spec: {selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: networking.karmada.io/v1alpha1
kind: MultiClusterService
metadata: {name: web, namespace: shared}
spec: {types: [CrossCluster]}
`

func TestListedMembers(t *testing.T) {
	e := newLab(t, lab.Options{Members: 2, MemberNodes: 2})
	second := fmt.Sprintf("    - {name: member2, kubeconfig: %q, region: eu, estimator: true}\n", e.kubeconfig(member2))
	settings := func(team, labels, more string) []string {
		return e.flags(unhurried, "--config", e.writeFile("karmada.yaml", fmt.Sprintf(listedMembers, team, e.kubeconfig(member1), labels)+more))
	}
	labelsOfFirst := func() string {
		return e.fieldOf(karmada, "default", "cluster/member1", "{.metadata.labels.tier},{.metadata.labels.stage},{.metadata.labels.own}")
	}
	twice := fmt.Sprintf("    - {name: again, kubeconfig: %q}\n", e.kubeconfig(member1))
	e.tryInstall(settings("one", "", twice)...).wantCode(3).wantText("are the same cluster")

	first := settings("one", "tier: gold, stage: test", second)
	e.install(first...).wantChanged(true)
	e.wantMembersReady()
	e.wantSame("the labels", "gold,test,", labelsOfFirst())
	e.wantSame("the region", "eu", e.fieldOf(karmada, "default", "cluster/member2", "{.spec.region}"))
	e.eventuallyShows("MultiClusterService=true,ResourceQuotaEstimate=true", host, "-n", installNamespace, "get", "deployment/karmada-scheduler-estimator-member2", "-o", "yaml")
	e.tryDiff(first...).wantCode(0)
	e.install(first...).wantChanged(false)

	// etcd, five of Karmada's components and the estimator; and the agent.
	e.wantMetricsFrom(host, 7)
	e.wantMetricsFrom(member1, 1)

	// Each member gets the other's endpoints. The agent collects those of its member only with the gate.
	e.apply(karmada, fleetYAML("shared")+deploymentYAML("shared", "web", 1))
	e.onMembers("shared", 1)
	e.apply(karmada, sharedService)
	for member, other := range map[string]string{member1: member2, member2: member1} {
		address := e.kubectl(other, "-n", "shared", "get", "pods", "-o", "jsonpath={.items[0].status.podIP}")
		e.eventuallyShows(`"`+address+`"`, member, "-n", "shared", "get", "endpointslices", "-l", "endpointslice.kubernetes.io/managed-by=endpointslice-dispatch-controller.karmada.io", "-o", "json")
	}

	e.kubectl(karmada, "label", "cluster/member1", "own=kept")
	changed := settings("two", "tier: silver", "")
	e.tryDiff(changed...).wantCode(1).wantText("label stage is removed", "label tier=silver", "team: two", "member2 is no longer in spec.members")
	e.install(changed...).wantChanged(true).wantText("member2 is no longer in spec.members")
	e.wantSame("the labels", "silver,,kept", labelsOfFirst())
	e.wantSame("the agent's label", "two", e.fieldOf(member1, installNamespace, "deployment/karmada-agent", "{.spec.template.metadata.labels.team}"))
	e.wantMembersReady()
	e.tryDiff(changed...).wantCode(0)
	e.install(unhurried).wantChanged(false)
}

// wantMetricsFrom reads every port that the manual's PodMonitor selects.
func (e *env) wantMetricsFrom(cluster string, want int) {
	e.t.Helper()
	read := 0
	for _, pod := range e.pods(cluster, installNamespace) {
		for _, port := range pod.Spec.Containers[0].Ports {
			if port.Name == "metrics" && pod.Labels["app"] != "" {
				e.eventuallyShows("go_goroutines", cluster, "get", "--raw", fmt.Sprintf("/api/v1/namespaces/%s/pods/%s:%d/proxy/metrics", pod.Namespace, pod.Name, port.ContainerPort))
				read++
			}
		}
	}
	if read != want {
		e.t.Errorf("%d pods on %s have a metrics port, want %d", read, cluster, want)
	}
}

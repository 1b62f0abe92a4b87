//go:build e2e && linux

package e2e

import (
	"fmt"
	"testing"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestRestoreCompares(t *testing.T) {
	e := newFleet(t, lab.Options{})
	t.Run("unchanged applications", func(t *testing.T) { restoreUnchangedApplications(e.in(t)) })
	t.Run("members that differ from each other", func(t *testing.T) { keepMembersThatDiffer(e.in(t)) })
}

// One application was promoted, and the other written for Karmada. Neither must look changed only because its members have filled in fields.
func restoreUnchangedApplications(e *env) {
	e.apply(member2, e.shopYAML("promoted", 30080)+"\n---\n"+shopVolumeYAML("promoted"))
	e.run(promoteAllArgs("promoted", member2)...)
	e.apply(member1, shopVolumeYAML("written"))
	e.apply(karmada, e.shopYAML("written", 30081)+fmt.Sprintf(`
---
{apiVersion: batch/v1, kind: Job, metadata: {namespace: written, name: once}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: %q, command: ["true"]}]}}}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {namespace: written, name: each}, spec: {selector: {matchLabels: {app: each}}, template: %s}}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {namespace: written, name: all}
spec:
  propagateDeps: true
  placement: {clusterAffinity: {clusterNames: [member1]}}
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}, {apiVersion: apps/v1, kind: StatefulSet}, {apiVersion: apps/v1, kind: DaemonSet},
    {apiVersion: batch/v1, kind: Job}, {apiVersion: batch/v1, kind: CronJob}, {apiVersion: v1, kind: Service}, {apiVersion: policy/v1, kind: PodDisruptionBudget}]
`, lab.AlpineImage, podTemplateYAML("each")))
	e.awaitField(member1, "written", "job/once", "{.status.succeeded}", "1")
	e.wantFleetWorks()
	state := func() string { return e.contentOf(member1, "written") + e.contentOf(member2, "promoted") }
	before := state()

	e.run("restore", e.backUp("same.backup"), "--yes").wantState("resumed")
	e.wantFleetWorks()
	e.wantSame("the members", before, state())
}

func keepMembersThatDiffer(e *env) {
	const namespace = "split"
	e.apply(karmada, fleetYAML(namespace)+sentConfigMapYAML(namespace, "differing", "one")+deploymentYAML(namespace, "divided", 2)+fleetYAML("gone")+sentConfigMapYAML("gone", "inner", "one"))
	e.kubectl(karmada, "-n", namespace, "patch", "propagationpolicy/all", "--type=merge", "-p",
		`{"spec":{"placement":{"replicaScheduling":{"replicaSchedulingType":"Divided","replicaDivisionPreference":"Weighted"}}}}`)
	e.awaitOnMembers(namespace, "deployment/divided", "{.spec.replicas}", "1")
	e.wantFleetWorks()
	file := e.backUp("before.backup")

	e.apply(karmada, deploymentYAML(namespace, "divided", 4)+fleetYAML("added")+sentConfigMapYAML("added", "inner", "one")+`
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata: {namespace: split, name: later}
spec:
  resourceSelectors: [{apiVersion: v1, kind: ConfigMap, name: differing}]
  overrideRules: [{targetCluster: {clusterNames: [member2]}, overriders: {plaintext: [{path: /data/key, operator: replace, value: two}]}}]
`)
	e.kubectl(karmada, "delete", "namespace", "gone")
	e.awaitOnMembers("", "namespace/gone", "{.metadata.name}", "")
	e.awaitOnMembers("added", "configmap/inner", "{.data.key}", "one")
	e.awaitField(member2, namespace, "configmap/differing", "{.data.key}", "two")
	before := e.onMembers(namespace, 2)

	e.run("restore", file, "--yes").wantState("held").wantText("Namespace gone: created again", "Namespace added: left unmanaged")
	e.run("resume", "--yes", "--keep-members").wantText("Namespace gone stays in the control plane")
	e.wantFleetWorks()
	e.wantSame("the members", before, e.onMembers(namespace, 2))
	e.awaitOnMembers("", "namespace/gone", "{.metadata.name}", "")
	e.wantSame("the divided replicas", "4", e.fieldOf(karmada, namespace, "deployment/divided", "{.spec.replicas}"))
	e.wantSame("the number of Works", "4 6", fmt.Sprint(len(e.worksIn("", "added")), len(e.worksIn("", namespace))))
}

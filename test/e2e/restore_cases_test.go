//go:build e2e && linux

package e2e

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestRestoreHarmsNoMember(t *testing.T) {
	newFleet(t, lab.Options{}).runCases(
		labCase{"claims that have moved or have an owner stay", keepClaims},
		labCase{"a move that the backup caught has gone on since", keepAfterAMove},
		labCase{"a second restore loads again, and only what was shown is rolled back", restoreTwice},
		labCase{"a member that cannot be read keeps the hold", keepWithUnreadableMember},
		labCase{"an agent with an admin's credentials is stopped", restoreWithAdminAgent},
		labCase{"what the backup lacks needs a CRD and a Namespace", keepCustomObjects},
		labCase{"a member's removal that the backup caught deletes nothing", restoreHalfRemovedMember},
	)
}

func claimYAML(namespace, name, metadata string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: %s, name: %s, %s},
  spec: {storageClassName: none, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
`, namespace, name, metadata)
}

func policyYAML(namespace, name, selectors, spec string) string {
	return fmt.Sprintf(`{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {namespace: %s, name: %s},
  spec: {resourceSelectors: [%s], %s}}
---
`, namespace, name, selectors, spec)
}

// overrideYAML sets a field of every Deployment on one member, or of the one with a name.
func overrideYAML(namespace, deployment, member string, seconds int) string {
	return fmt.Sprintf(`{apiVersion: policy.karmada.io/v1alpha1, kind: OverridePolicy, metadata: {namespace: %s, name: slow},
  spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: %q}], overrideRules: [{targetCluster: {clusterNames: [%s]},
    overriders: {plaintext: [{path: /spec/minReadySeconds, operator: add, value: %d}]}}]}}
---
`, namespace, deployment, member, seconds)
}

// pausedDeploymentYAML is paused, so that it starts no pod.
func pausedDeploymentYAML(namespace, name, volumes string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: %s, name: %s}, spec: {paused: true, replicas: 2,
  selector: {matchLabels: {app: %[2]s}}, template: {metadata: {labels: {app: %[2]s}}, spec: {volumes: [%s], containers: [{name: main, image: none}]}}}}
---
`, namespace, name, volumes)
}

const (
	everyDeployment = "{apiVersion: apps/v1, kind: Deployment}"
	onBothMembers   = "placement: {clusterAffinity: {clusterNames: [member1, member2]}}"
	dataVolumes     = "{name: data, persistentVolumeClaim: {claimName: data}}, {name: conf, configMap: {name: conf}}"
)

func keepClaims(e *env) {
	e.apply(karmada, fleetYAML("moved")+claimYAML("moved", "data", "")+configMapYAML("moved", "conf", "one")+pausedDeploymentYAML("moved", "old", dataVolumes))
	e.apply(karmada, namespaceYAML("owned")+pausedDeploymentYAML("owned", "app", "")+
		policyYAML("owned", "all", everyDeployment+", {apiVersion: v1, kind: PersistentVolumeClaim}", onBothMembers))
	owner := e.fieldOf(karmada, "owned", "deployment/app", "{.metadata.uid}")
	e.apply(karmada, claimYAML("owned", "data", "ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: app, uid: "+owner+"}]"))
	e.apply(karmada, namespaceYAML("demoted")+configMapYAML("demoted", "conf", "one")+policyYAML("demoted", "all", "{apiVersion: v1, kind: ConfigMap, name: conf}", onBothMembers))
	e.awaitOnMembers("owned", "pvc/data", "{.metadata.name}", "data")
	e.wantFleetWorks()
	file := e.backUp("claims.backup")

	e.apply(karmada, pausedDeploymentYAML("moved", "new", dataVolumes)+overrideYAML("owned", "", member2, 3))
	e.eventuallyShows("new-deployment", karmada, "-n", "moved", "get", "resourcebinding/data-persistentvolumeclaim", "-o=jsonpath={.spec.requiredBy}")
	e.eventuallyShows("new-deployment", karmada, "-n", "moved", "get", "resourcebinding/conf-configmap", "-o=jsonpath={.spec.requiredBy}")
	e.apply(karmada, pausedDeploymentYAML("moved", "old", ""))
	e.run(demoteArgs("demoted", "configmap", "conf")...)
	e.awaitOnMembers("moved", "deployment/old", "{.spec.template.spec.volumes}", "")
	e.awaitField(member2, "owned", "deployment/app", "{.spec.minReadySeconds}", "3")
	members := e.recordMembers()

	e.run("restore", file, "--yes").wantState("held").wantText("ConfigMap demoted/conf: created again if ever deleted")
	e.run("resume", "--yes", "--keep-members").wantState("resumed")
	members.wantManagedAgain()
	members.wantOnly(nil)
	e.wantSame("the demoted template", "", e.fieldOf(karmada, "demoted", "configmap/conf", "{.metadata.name}"))
	e.wantSame("the policy of the owner", "all", e.fieldOf(karmada, "owned", "deployment/app", `{.metadata.annotations.propagationpolicy\.karmada\.io/name}`))
	e.run(demoteArgs("owned", "deployment", "app")...)
	e.wantSame("the overrides after a demotion", "", e.kubectl(karmada, "-n", "owned", "get", "overridepolicies", "-o=name"))
}

// The moves never end, since a paused Deployment is never ready.
func keepAfterAMove(e *env) {
	const spreads, shrinks, both = "spreads", "shrinks", member1 + "," + member2
	moveUntil := func(namespace, onMember1, onMember2 string, how ...string) {
		run := e.start(placeArgs(namespace, both, how...)...)
		run.waitStep("start", event.StepRunning)
		e.awaitField(member1, namespace, "deployment/app", "{.spec.replicas}", onMember1)
		e.awaitField(member2, namespace, "deployment/app", "{.spec.replicas}", onMember2)
		run.signal(os.Interrupt)
		run.wait().wantCode(130)
	}
	overridden := func(namespace string) string {
		return e.kubectl(karmada, "-n", namespace, "get", "overridepolicies", "-o=jsonpath={.items[*].spec.overrideRules[*].targetCluster.clusterNames[*]}")
	}
	for namespace, members := range map[string]string{spreads: member1, shrinks: both} {
		for member := range strings.SplitSeq(members, ",") {
			e.apply(member, namespaceYAML(namespace)+pausedDeploymentYAML(namespace, "app", ""))
		}
		e.run(promoteAllArgs(namespace, members)...)
	}
	moveUntil(spreads, "2", "1", "--split")
	moveUntil(shrinks, "2", "2", "--split")
	e.awaitField(karmada, shrinks, "resourcebinding/app-deployment", "{.spec.clusters[*].replicas}", "1 1")
	e.wantSame("the members whose replicas are kept", "member1; member1 member2", overridden(spreads)+"; "+overridden(shrinks))
	file := e.backUp("moving.backup")

	e.kubectl(karmada, "-n", spreads, "scale", "deployment/app", "--replicas=6")
	moveUntil(spreads, "3", "3", "--split")
	e.kubectl(karmada, "-n", shrinks, "scale", "deployment/app", "--replicas=4")
	moveUntil(shrinks, "3", "2", "--weights", "member1=3,member2=1")
	members := e.recordMembers()

	e.run("restore", file, "--yes").wantState("held").wantText("Deployment spreads/app: rolled back in spec.replicas")
	e.run("resume", "--yes", "--keep-members").wantState("resumed")
	members.wantManagedAgain()
	members.wantOnly(nil)
	e.wantSame("the template's replicas", "6", e.fieldOf(karmada, spreads, "deployment/app", "{.spec.replicas}"))
	e.wantSame("the members whose replicas are kept", "; member2", overridden(spreads)+"; "+overridden(shrinks))

	// A later case removes a member, whose share Karmada would give to the other.
	for _, namespace := range []string{spreads, shrinks} {
		e.kubectl(karmada, "-n", namespace, "delete", "deployment/app")
		e.awaitGone(karmada, namespace, "resourcebinding/app-deployment")
	}
}

func restoreTwice(e *env) {
	const namespace = "again"
	e.apply(karmada, fleetYAML(namespace)+sentConfigMapYAML(namespace, "sent", "one")+configMapYAML(namespace, "precious", "one"))
	e.awaitOnMembers(namespace, "configmap/sent", "{.data.key}", "one")
	file := e.backUp("again.backup")
	e.apply(karmada, sentConfigMapYAML(namespace, "sent", "two"))
	e.awaitOnMembers(namespace, "configmap/sent", "{.data.key}", "two")
	e.run("restore", file, "--yes").wantState("held")
	e.kubectl(karmada, "-n", namespace, "delete", "configmap/precious")
	e.run("restore", file, "--yes").wantState("held")
	e.run("restore", e.backUp("held.backup"), "--yes").wantState("held")
	e.kubectl(karmada, "-n", namespace, "get", "configmap/precious")

	term := e.onTerminal("resume", "--overwrite", "--progress=plain").sees("Resume?")
	e.kubectl(member2, "-n", namespace, "patch", "configmap/sent", "-p", `{"data":{"key":"three"}}`)
	term.press("y").sees("the plan did not show").exits(3)
	e.wantSame("the change after the plan", "three", e.fieldOf(member2, namespace, "configmap/sent", "{.data.key}"))
	e.run("resume", "--yes", "--overwrite").wantState("resumed")
	e.awaitOnMembers(namespace, "configmap/sent", "{.data.key}", "one")
	e.wantNoRestarts()
}

func keepWithUnreadableMember(e *env) {
	const namespace, deadAPI = "later", "apiservice/v1.dead.example.com"
	file := e.backUp("unreadable.backup")
	e.apply(member2, namespaceYAML(namespace)+configMapYAML(namespace, "conf", "one"))
	e.run(promoteAllArgs(namespace, member2)...)
	e.run("restore", file, "--yes").wantState("held")

	e.apply(member2, `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.dead.example.com}, spec: {group: dead.example.com,
  version: v1, groupPriorityMinimum: 1, versionPriority: 1, insecureSkipTLSVerify: true, service: {namespace: default, name: none}}}`)
	e.eventually("the group fails discovery", func() error {
		if out := e.try("resume", "--keep-members", "--dry-run"); out.code != 3 || !strings.Contains(out.stdout, "does not answer for dead.example.com") {
			return errors.New(out.String())
		}
		return nil
	})
	e.kubectl(member2, "delete", deadAPI)
	e.eventually("the member can be read", func() error {
		if out := e.try("resume", "--keep-members", "--dry-run"); out.code != 0 {
			return errors.New(out.String())
		}
		return nil
	})

	run := e.start("resume", "--yes", "--keep-members")
	run.waitStep("compare", event.StepDone)
	start := e.stop(lab.APIServerService(member2))
	run.wait().wantCode(3).wantText("member member2 cannot be compared")
	if !e.status().Held {
		e.t.Error("the hold has ended")
	}
	start()
	e.run("resume", "--yes", "--keep-members").wantState("resumed")
	e.wantSame("the Works of what the backup lacks", "2", strconv.Itoa(len(e.worksIn("", namespace))))
	e.wantFleetWorks()
}

func restoreWithAdminAgent(e *env) {
	const namespace = "admin"
	e.kubectl(karmada, "create", "clusterrolebinding", "wide-agents", "--clusterrole=cluster-admin", "--group=system:karmada:agents")
	e.apply(karmada, fleetYAML(namespace)+sentConfigMapYAML(namespace, "sent", "one"))
	e.awaitOnMembers(namespace, "configmap/sent", "{.data.key}", "one")
	file := e.backUp("admin.backup")
	e.apply(karmada, sentConfigMapYAML(namespace, "sent", "two"))
	e.awaitOnMembers(namespace, "configmap/sent", "{.data.key}", "two")
	members := e.recordMembers()
	e.run("restore", file, "--yes").wantState("held")
	e.wantSame("the agent's pods", "", e.kubectl(member1, "-n", installNamespace, "get", "pods", "-o=name"))
	e.run("resume", "--yes", "--keep-members").wantState("resumed")
	members.wantOnly(nil)
	e.wantFleetWorks()
}

// The pull member's status in the backup lacks the kind, so the scheduler would not choose it during the hold.
func keepCustomObjects(e *env) {
	const namespace = "custom"
	file := e.backUp("custom.backup")
	for _, member := range bothMembers {
		e.apply(member, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}, spec: {
  group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
		e.eventuallyShows("widgets", member, "get", "--raw", "/apis/example.com/v1")
		e.apply(member, namespaceYAML(namespace)+"{apiVersion: example.com/v1, kind: Widget, metadata: {namespace: custom, name: one}, spec: {where: "+member+"}}")
	}
	e.run(promoteAllArgs(namespace, member1+","+member2)...)
	widgets := func() (text string) {
		for _, member := range bothMembers {
			text += e.fieldOf(member, namespace, "widget/one", "{.metadata.uid}{.spec}")
		}
		return text
	}
	before := widgets()
	e.run("restore", file, "--yes").wantState("held").wantText("Widget custom/one: left unmanaged")
	e.run("resume", "--yes", "--keep-members").wantState("resumed")
	e.wantFleetWorks()
	e.wantSame("the number of Works", "4", strconv.Itoa(len(e.worksIn("", namespace))))
	e.wantSame("the widgets", before, widgets())
}

func restoreHalfRemovedMember(e *env) {
	members := e.recordMembers()
	e.kubectl(host, "-n", installNamespace, "scale", "deployment/karmada-controller-manager", "--replicas=0")
	e.kubectl(host, "-n", installNamespace, "wait", "pods", "-l", "app=karmada-controller-manager", "--for=delete", "--timeout=4m")
	e.kubectl(karmada, "delete", "cluster", member2, "--wait=false")
	e.run("restore", e.backUp("removal.backup"), "--yes")
	e.run("resume", "--yes", "--overwrite")
	e.awaitGone(karmada, "", "cluster/"+member2)
	members.wantOnly(nil)
}

//go:build e2e && linux

package e2e

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// A promoteCase works in a namespace of its own, so cases share a lab and run side by side.
type promoteCase struct {
	namespace string
	run       func(e *env, namespace string)
}

func runPromoteCases(t *testing.T, cases ...promoteCase) { runOnTwoMembers(t, "push", cases) }

func runOnTwoMembers(t *testing.T, secondMode string, cases []promoteCase) {
	e := newLab(t, lab.Options{Members: 2, MemberNodes: 2})
	e.install()
	e.run(e.joinArgs(member1)...)
	e.run(e.joinArgs(member2, "--mode", secondMode)...)
	// Not t.Parallel: the cases would queue behind other tests, while this lab keeps using the CPU.
	var group errgroup.Group
	group.SetLimit(2)
	for _, c := range cases {
		group.Go(func() error {
			t.Run(c.namespace, func(t *testing.T) { c.run(e.in(t), c.namespace) })
			return nil
		})
	}
	_ = group.Wait()
}

func TestCorePromote(t *testing.T) {
	runPromoteCases(t,
		promoteCase{"mounts", promoteDeployment},
		promoteCase{"existing", promoteWithExistingDependency},
		promoteCase{"refused", promoteWithRefusedDependency},
		promoteCase{"deletion", promoteAndDelete},
		promoteCase{"theirs", demoteUnderSharedPolicy},
		promoteCase{"needed-again", demoteWhatIsNeededAgain},
		promoteCase{"killed", killAtEachStep},
	)
}

func TestPromote(t *testing.T) {
	runPromoteCases(t,
		promoteCase{"each-write", promoteFailingEachWrite},
		promoteCase{"kruise", promoteCloneSet},
		promoteCase{"lua", promoteWithLua},
		promoteCase{"hooked", promoteWithWebhook},
		promoteCase{"caught-mounts", underCatchAll(promoteDeployment)},
		promoteCase{"caught-refused", underCatchAll(promoteWithRefusedDependency)},
		promoteCase{"caught-writes", underCatchAll(promoteFailingEachWrite)},
		promoteCase{"caught-existing", promoteWithDependencyUnderCatchAll},
		promoteCase{"interrupted", promoteInterrupted},
		promoteCase{"autoscaled", promoteAutoscaled},
		promoteCase{"kinds", promoteBuiltInKinds},
		promoteCase{"risks", promoteWithRisks},
		promoteCase{"picked", promoteOnTerminal},
	)
}

func promoteArgs(kind, name, namespace string, more ...string) []string {
	return append([]string{"promote", kind, name, "-n", namespace, "-C", member1, noTimeout}, more...)
}

// inKarmada lists what the control plane has that mentions a namespace.
func (e *env) inKarmada(namespace string) string {
	e.t.Helper()
	return e.listing(karmada, "namespaces,configmaps,deployments,propagationpolicies,clusterpropagationpolicies,resourcebindings,clusterresourcebindings",
		" "+namespace, "{.metadata.uid} {.spec.resourceSelectors[0].name} {.spec.resource.name}") + e.fieldOf(karmada, "", "namespace/"+namespace, "{.metadata.uid}")
}

// onMember pins a member's objects in a namespace. A Deployment's status moves by itself, so its generation stands in.
func (e *env) onMember(member, namespace string) string {
	e.t.Helper()
	const pinned = "{.metadata.uid} {.metadata.resourceVersion}"
	e.awaitField(member, namespace, "configmap/kube-root-ca.crt", "{.metadata.name}", "kube-root-ca.crt")
	return e.fieldOf(member, "", "namespace/"+namespace, pinned) + e.listing(member, "configmaps", " "+namespace+"/", pinned) +
		e.listing(member, "deployments", " "+namespace+"/", "{.metadata.uid} {.metadata.generation} {.metadata.labels}")
}

func promoteDeployment(e *env, namespace string) {
	e.apply(member1, namespaceYAML(namespace)+configMapYAML(namespace, "settings", "one")+deploymentYAML(namespace, "web", 1, "settings"))
	pods, settings := e.runningPods(namespace, "web"), e.fieldOf(member1, namespace, "configmap/settings", "{.metadata.uid}")
	before := e.onMember(member1, namespace)

	e.try(promoteArgs("deploy", "web", namespace)...).wantCode(3).wantText("Namespace "+namespace+" is not in the control plane", "-n "+namespace+" -d")
	e.run(promoteArgs("deploy", "web", namespace, "-d", "--dry-run", "--progress=plain")...).wantText("└─ ConfigMap " + namespace + "/settings: create")
	e.run(promoteArgs("deployments.apps", "web", namespace, "--deps", "-o", "yaml", "--progress=plain")...).wantText("kind: ConfigMap", "kind: PropagationPolicy")
	e.wantSame("the control plane after planning", "", e.inKarmada(namespace))
	e.wantSame("the member after planning", before, e.onMember(member1, namespace))

	promote := promoteArgs("deployment", "web", namespace, "-d=true")
	e.run(promote...).wantText("keeps it on " + member1)
	for _, object := range []string{"deployment/web", "configmap/settings", "namespace/" + namespace} {
		e.wantSame("Karmada's label on "+object, "true", e.fieldOf(member1, namespace, object, `{.metadata.labels.karmada\.io/managed}`))
	}
	e.run(promote...).wantText("already promoted")
	e.wantSame("the pods", pods, e.runningPods(namespace, "web"))

	e.kubectl(karmada, "-n", namespace, "patch", "configmap", "settings", "-p", `{"data":{"key":"two"}}`)
	e.awaitField(member1, namespace, "configmap/settings", "{.metadata.uid} {.data.key}", settings+" two")
	e.kubectl(karmada, "-n", namespace, "scale", "deployment", "web", "--replicas=0")
	e.awaitField(member1, namespace, "deployment/web", "{.spec.replicas}", "0")
}

func promoteWithExistingDependency(e *env, namespace string) {
	e.apply(member1, namespaceYAML(namespace)+configMapYAML(namespace, "same", "one")+configMapYAML(namespace, "other", "live")+configMapYAML(namespace, "fresh", "one")+
		deploymentYAML(namespace, "web", 1, "same", "fresh")+deploymentYAML(namespace, "second", 0, "same", "other"))
	e.apply(karmada, namespaceYAML(namespace)+configMapYAML(namespace, "same", "one")+configMapYAML(namespace, "other", "stale"))
	pods := e.runningPods(namespace, "web")

	e.run(promoteArgs("deploy", "web", namespace, "-d", "--preserve-resources-on-deletion=false")...).wantText("ConfigMap " + namespace + "/same: skip, already in the control plane")
	e.wantAlive(karmada, namespace, "configmap/fresh", "deployment/web")
	e.wantSame("the pods", pods, e.runningPods(namespace, "web"))
	e.kubectl(karmada, "-n", namespace, "delete", "deployment", "web")
	e.awaitGone(member1, namespace, "deployment/web")
	e.awaitField(karmada, namespace, "resourcebinding/same-configmap", "{.spec.requiredBy}", "")
	e.wantAlive(member1, namespace, "configmap/same", "configmap/fresh")

	e.try(promoteArgs("deploy", "second", namespace, "-d", "--yes")...).wantCode(3).wantText("differs from the member's in data.key", "--overwrite")
	e.wantSame("the member's copy", "live", e.fieldOf(member1, namespace, "configmap/other", "{.data.key}"))
	e.run(promoteArgs("deploy", "second", namespace, "-d", "--overwrite")...)
	e.wantSame("the member's copy", "stale", e.fieldOf(member1, namespace, "configmap/other", "{.data.key}"))
}

func promoteAndDelete(e *env, namespace string) {
	e.apply(member1, namespaceYAML(namespace)+configMapYAML(namespace, "first", "one")+configMapYAML(namespace, "second", "one")+
		deploymentYAML(namespace, "kept", 1, "first")+deploymentYAML(namespace, "removed", 1, "second"))
	pods := e.runningPods(namespace, "kept")
	e.run(promoteArgs("deploy", "kept", namespace, "-d")...)
	e.run(promoteArgs("deploy", "removed", namespace, "-d", "--preserve-resources-on-deletion=false")...).wantText("deletes it on " + member1)

	e.kubectl(karmada, "-n", namespace, "delete", "deployment", "kept", "removed")
	e.awaitGone(member1, namespace, "deployment/removed")
	e.awaitField(member1, namespace, "deployment/kept", `{.metadata.labels.karmada\.io/managed}`, "")
	e.wantSame("the preserved pods", pods, e.runningPods(namespace, "kept"))

	e.kubectl(karmada, "delete", "namespace", namespace)
	for _, object := range []string{"configmap/first", "configmap/second", "namespace/" + namespace} {
		e.awaitField(member1, namespace, object, `{.metadata.labels.karmada\.io/managed}`, "")
		e.wantAlive(member1, namespace, object)
	}
}

func promoteOnTerminal(e *env, namespace string) {
	e.apply(member1, namespaceYAML(namespace)+configMapYAML(namespace, "settings", "one")+deploymentYAML(namespace, "web", 0, "settings"))
	e.onTerminal(promoteArgs("deploy", "web", namespace, "-d")...).
		sees("ConfigMap "+namespace+"/settings: create", "Keep it on").press(keyEnter).
		sees("Promote Deployment").press("n").exits(130)
	e.wantSame("the control plane after a no", "", e.inKarmada(namespace))

	e.onTerminal("promote", "-n", namespace).
		sees("which member", member2).press(keyEnter).
		sees("which objects", "the whole namespace", namespace+"/settings", namespace+"/web").press(keyDown, keyDown, " ", keyEnter).
		sees("Delete it on").press(keyDown, keyEnter).
		sees("Promote Deployment").press("y").
		sees("Karmada now manages").exits(0)
	e.wantManaged(namespace, "deployment/web", "configmap/settings")
	e.wantSame("preserving", "false", e.fieldOf(karmada, namespace, "resourcebinding/web-deployment", "{.spec.preserveResourcesOnDeletion}"))

	e.onTerminal("demote", "-n", namespace).
		sees("which objects", "the whole namespace").press(" ", keyEnter).
		sees("Deployment "+namespace+"/web: hand back to "+member1, "Demote them?").press("y").
		sees("no longer manages 3 objects").exits(0)
	e.wantAlive(member1, namespace, "deployment/web", "configmap/settings")
	e.wantNothingInKarmada(namespace)
}

// underCatchAll runs a case under policies that would move its objects to member2, which has a namespace of the same name.
func underCatchAll(run func(*env, string)) func(*env, string) {
	return func(e *env, namespace string) {
		e.apply(member2, namespaceYAML(namespace)+configMapYAML(namespace, "settings", "theirs")+configMapYAML(namespace, "first", "theirs"))
		before := e.onMember(member2, namespace)
		e.apply(karmada, catchAllYAML(namespace, "Overwrite", member2))
		run(e, namespace)
		e.wantSame(member2, before, e.onMember(member2, namespace))
		e.wantSame("Works for "+member2, "", e.listing(karmada, "works", "karmada-es-"+member2+" "+namespace+" ", `{.metadata.namespace} {.spec.workload.manifests[0].metadata.namespace} `))
	}
}

func catchAllYAML(namespace, conflicts, members string) string {
	return fmt.Sprintf(`apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata: {name: all-of-%[1]s}
spec:
  priority: 100
  conflictResolution: %[2]s
  propagateDeps: true
  resourceSelectors:
  - {apiVersion: apps/v1, kind: Deployment, namespace: %[1]s}
  - {apiVersion: v1, kind: ConfigMap, namespace: %[1]s}
  - {apiVersion: v1, kind: Namespace, labelSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}}
  placement: {clusterAffinity: {clusterNames: [%[3]s]}}
`, namespace, conflicts, members)
}

// The catch-all policy owns the ConfigMap, and would delete the member's copy if the workload drew it there.
func promoteWithDependencyUnderCatchAll(e *env, namespace string) {
	e.apply(member1, namespaceYAML(namespace)+configMapYAML(namespace, "settings", "one")+configMapYAML(namespace, "fresh", "one")+deploymentYAML(namespace, "web", 1, "settings", "fresh"))
	e.apply(member2, namespaceYAML(namespace))
	e.apply(karmada, catchAllYAML(namespace, "Overwrite", member2))
	e.apply(karmada, fmt.Sprintf("apiVersion: v1\nkind: Namespace\nmetadata: {name: %s, labels: {namespace.karmada.io/skip-auto-propagation: 'true'}}\n---\n", namespace)+
		configMapYAML(namespace, "settings", "one")+fmt.Sprintf(`apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {namespace: %s, name: everything}
spec:
  priority: 100
  conflictResolution: Overwrite
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}, {apiVersion: v1, kind: ConfigMap}]
  placement: {clusterAffinity: {clusterNames: [%s]}}
`, namespace, member2))
	e.awaitField(member2, namespace, "configmap/settings", "{.data.key}", "one")
	e.awaitField(member2, "", "namespace/"+namespace, `{.metadata.labels.karmada\.io/managed}`, "true")
	pods, theirs := e.runningPods(namespace, "web"), e.onMember(member2, namespace)

	e.run(promoteArgs("deploy", "web", namespace, "-d", "--preserve-resources-on-deletion=false")...).wantText("leaves propagateDeps off")
	e.wantSame("the pods", pods, e.runningPods(namespace, "web"))
	e.kubectl(karmada, "-n", namespace, "delete", "deployment", "web")
	e.awaitGone(member1, namespace, "deployment/web")
	e.wantAlive(member1, namespace, "configmap/settings", "configmap/fresh")
	e.wantSame(member2, theirs, e.onMember(member2, namespace))
}

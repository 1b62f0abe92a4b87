//go:build e2e && linux

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/karmada-io/karmada/pkg/util/names"

	"github.com/karmada-install/karmada-install/internal/engine/event"
)

// Nothing here was promoted: the Namespace goes to every member by itself, the ConfigMaps follow their workloads, and no policy preserves.
func demoteUnderSharedPolicy(e *env, namespace string) {
	e.apply(karmada, namespaceYAML(namespace)+configMapYAML(namespace, "own", "one")+configMapYAML(namespace, "common", "one")+
		deploymentYAML(namespace, "web", 1, "own", "common")+deploymentYAML(namespace, "api", 0, "common")+fmt.Sprintf(`apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata: {name: %[1]s}
spec:
  propagateDeps: true
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, namespace: %[1]s}]
  placement: {clusterAffinity: {clusterNames: [member1, member2]}}
`, namespace))
	state := func() (text string) {
		for _, member := range []string{member1, member2} {
			e.awaitField(member, namespace, "deployment/api", "{.metadata.name}", "api")
			text += e.podsOf(member, namespace, 1) + e.contentOf(member, namespace)
		}
		return text
	}
	managed := func(member string) string {
		return e.kubectl(member, "-n", namespace, "get", "configmaps,deployments", "-l", "karmada.io/managed", "-o", "jsonpath={.items[*].metadata.name}")
	}
	before, policy := state(), e.fieldOf(karmada, "", "clusterpropagationpolicy/"+namespace, "{.metadata.uid} {.spec}")

	e.run(demoteArgs(namespace, "deploy", "web", "-C", member2)...).wantText("as a copy of "+namespace+" without member2", "Deleting it there would delete it on its members")
	e.awaitField(karmada, namespace, "resourcebinding/web-deployment", "{.spec.preserveResourcesOnDeletion}{.spec.clusters[*].name}", member1)
	e.wantSame("what Karmada manages", "common own api web; common api", managed(member1)+"; "+managed(member2))
	e.run(demoteArgs(namespace, "deploy", "web", "-C", member2)...).wantText("Nothing is left")

	e.run(demoteArgs(namespace, "deploy", "web")...).wantText("own: hand back to member1, and delete its template")
	e.wantSame("what Karmada manages", "common api; common api", managed(member1)+"; "+managed(member2))

	e.demoteAroundAnother(namespace, []string{"--all"}, "namespace/"+namespace)
	e.wantNothingInKarmada(namespace)
	e.wantNoMarks(member1, namespace)
	e.wantNoMarks(member2, namespace)
	e.wantSame("the members", before, state())
	e.wantSame("the user's policy", policy, e.fieldOf(karmada, "", "clusterpropagationpolicy/"+namespace, "{.metadata.uid} {.spec}"))
}

// demoteAroundAnother has a demotion fail when only its Namespace and CRDs are left.
// A demotion in another namespace must leave those alone, and the rerun must find them.
func (e *env) demoteAroundAnother(namespace string, selection []string, left ...string) {
	e.t.Helper()
	other, demote := "beside-"+namespace, demoteArgs(namespace, selection...)
	e.apply(karmada, namespaceYAML(other))
	failing := e.interceptWrites(namespace, func(r *http.Request) bool {
		return r.Method == http.MethodDelete && (r.URL.Path == "/api/v1/namespaces/"+namespace || strings.Contains(r.URL.Path, "/customresourcedefinitions/"))
	})
	e.try(append(demote, "--kubeconfig", failing)...).wantCode(1).wantText(`"state":"held"`)
	for _, member := range []string{member1, member2} {
		e.awaitField(member, "", "namespace/"+other, "{.metadata.name}", other)
	}
	e.run(demoteArgs(other, "--all")...)
	e.wantAlive(karmada, "", left...)
	e.run(demote...)
}

// A demotion fails after the binding of one of two workloads is deleted. Before the rerun, a third comes to need their ConfigMap.
func demoteWhatIsNeededAgain(e *env, namespace string) {
	placed := func(workload string, replicas int, member string) string {
		return deploymentYAML(namespace, workload, replicas, "common") + policyYAML(namespace, workload,
			"{apiVersion: apps/v1, kind: Deployment, name: "+workload+"}", "propagateDeps: true, placement: {clusterAffinity: {clusterNames: ["+member+"]}}")
	}
	e.apply(karmada, namespaceYAML(namespace)+configMapYAML(namespace, "common", "one")+placed("web", 1, member1)+placed("jobs", 0, member1))
	e.awaitField(karmada, namespace, "resourcebinding/common-configmap", "{.spec.requiredBy[*].namespace}", namespace+" "+namespace)
	e.awaitField(member1, namespace, "deployment/jobs", "{.metadata.name}", "jobs")
	state := func() string { return e.podsOf(member1, namespace, 1) + e.contentOf(member1, namespace) }
	before, demote := state(), demoteArgs(namespace, "deploy", "web", "jobs")

	var deletions atomic.Int32
	failing := e.interceptWrites(namespace, func(r *http.Request) bool {
		if r.Method != http.MethodDelete || !strings.HasSuffix(r.URL.Path, "-deployment") || deletions.Add(1) == 1 {
			return false
		}
		time.Sleep(2 * time.Second) // a failure at once would cancel the other deletion
		return true
	})
	e.try(append(demote, "--kubeconfig", failing)...).wantCode(1).wantText(`"state":"held"`)
	for _, name := range []string{"web-deployment", "jobs-deployment"} { // as Karmada does when it restarts; one of the two is gone
		e.tryKubectl(karmada, "-n", namespace, "patch", "resourcebinding", name, "--type=merge", "-p", `{"metadata":{"finalizers":["karmada.io/binding-dependencies-distributor"]}}`)
	}
	e.apply(karmada, placed("api", 0, member2))
	e.awaitField(member2, namespace, "deployment/api", "{.metadata.name}", "api")

	e.run(append(demote, "--timeout=4m")...)
	e.awaitField(member2, namespace, "configmap/common", "{.data.key}", "one")
	e.wantSame("Karmada's label on "+member1, "", e.fieldOf(member1, namespace, "configmap/common", `{.metadata.labels.karmada\.io/managed}`))
	e.wantSame(member1, before, state())
}

// While dispatching is suspended, one object is edited on the member, and another never reaches it.
func demoteSuspended(e *env, namespace string) {
	e.apply(karmada, namespaceYAML(namespace)+configMapYAML(namespace, "edited", "one")+fmt.Sprintf(`apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {namespace: %s, name: all}
spec:
  resourceSelectors: [{apiVersion: v1, kind: ConfigMap}]
  placement: {clusterAffinity: {clusterNames: [member1]}}
`, namespace))
	e.awaitField(member1, namespace, "configmap/edited", "{.data.key}", "one")
	e.kubectl(karmada, "-n", namespace, "patch", "propagationpolicy", "all", "--type=merge", "-p", `{"spec":{"suspension":{"dispatching":true}}}`)
	awaitSuspended := func(name string) {
		e.awaitField(karmada, "karmada-es-"+member1, "work/"+names.GenerateWorkName("ConfigMap", name, namespace), `{.status.conditions[?(@.type=="Dispatching")].status}`, "False")
	}
	awaitSuspended("edited")
	e.apply(karmada, configMapYAML(namespace, "unsent", "one"))
	awaitSuspended("unsent")
	e.kubectl(member1, "-n", namespace, "patch", "configmap", "edited", "-p", `{"data":{"key":"local"}}`)

	e.run(demoteArgs(namespace, "--all")...).wantText("edited is suspended on member1", "its template is the only copy", "it still holds")
	e.wantSame("the member's edit", "local", e.fieldOf(member1, namespace, "configmap/edited", "{.data.key}{.metadata.labels}{.metadata.annotations}"))
	e.wantSame("the template", "", e.fieldOf(karmada, namespace, "configmap/edited", "{.metadata.name}"))
	e.wantAlive(karmada, namespace, "configmap/unsent", "propagationpolicy/all")
}

// Each run is killed one step later than the last, after that step's first write. A catch-all policy would move the objects to member2.
func killAtEachStep(e *env, namespace string) {
	e.apply(member1, namespaceYAML(namespace)+configMapYAML(namespace, "first", "one")+configMapYAML(namespace, "second", "two")+
		deploymentYAML(namespace, "web", 1, "first", "second")+deploymentYAML(namespace, "api", 0, "first"))
	e.apply(member2, namespaceYAML(namespace)+configMapYAML(namespace, "first", "theirs"))
	e.apply(karmada, catchAllYAML(namespace, "Overwrite", member2))
	state := func() string {
		return e.podsOf(member1, namespace, 1) + e.contentOf(member1, namespace) + e.onMember(member2, namespace) + strings.Join(e.worksIn(member2, namespace), "")
	}
	before, marks := state(), e.marksOf(member1, namespace)

	killIn := e.killer(namespace, before, state)

	promote := promoteAllArgs(namespace, member1, "--preserve-resources-on-deletion=false")
	for _, step := range []string{"foundations", "dependencies", "workload", "policies", "rehearse", "commit"} {
		killIn(promote, step)
	}
	e.try("status", "--progress=plain").wantText("a promotion has not finished", "deployments "+namespace+"/")
	waiting := e.start(promote...)
	waiting.waitStep("applied", event.StepRunning)
	_ = waiting.cmd.Process.Kill() // it may have finished
	waiting.wait()
	e.run(promote...)
	e.wantManaged(namespace, "deployment/web", "deployment/api", "configmap/first", "configmap/second", "namespace/"+namespace)

	demote := demoteArgs(namespace, "--all")
	for _, step := range []string{"hold", "preserve", "works", "clean", "policies", "templates"} {
		killIn(demote, step)
	}
	e.try("status", "--progress=plain").wantText("a demotion has not finished")
	e.run(demote...)
	e.wantNothingInKarmada(namespace)
	e.wantSame("the members", before, state())
	e.wantSame("the labels and annotations", marks, e.marksOf(member1, namespace))
}

// Only members that differ have overrides, and only a demotion from some of them narrows a placement.
func killWithTwoMembers(e *env, namespace string) {
	for _, member := range []string{member1, member2} {
		e.apply(member, namespaceYAML(namespace)+configMapYAML(namespace, "first", member)+configMapYAML(namespace, "second", member)+deploymentYAML(namespace, "web", 1, "first", "second"))
	}
	e.apply(karmada, catchAllYAML(namespace, "Overwrite", member2))
	state := func() string {
		return e.podsOf(member1, namespace, 1) + e.contentOf(member1, namespace) + e.podsOf(member2, namespace, 1) + e.contentOf(member2, namespace)
	}
	before := state()
	killIn := e.killer(namespace, before, state)

	promote, demote := promoteAllArgs(namespace, member1+","+member2), demoteArgs(namespace, "--all", "-C", member2)
	killIn(promote, "overrides")
	e.run(promote...)
	killIn(demote, "narrow")
	e.run(demote...)
	e.wantNoMarks(member2, namespace)
	e.wantManaged(namespace, "deployment/web", "configmap/first", "configmap/second")
	e.wantSame("the members", before, state())
}

// killer returns what runs a command, kills it after a step's first write, and requires that state still gives before.
func (e *env) killer(namespace, before string, state func() string) func(args []string, step string) {
	var onWrite atomic.Pointer[func() bool]
	kubeconfig := e.interceptWrites(namespace, func(*http.Request) bool { return (*onWrite.Load())() })
	edits := 0
	return func(args []string, step string) {
		var running atomic.Pointer[process]
		var writes atomic.Int32
		onWrite.Store(new(func() bool {
			// The event that a step has begun may reach this test later than the step's first writes.
			time.Sleep(200 * time.Millisecond)
			p := running.Load()
			began := p != nil && slices.ContainsFunc(eventsOf[event.Step](p.soFar()), func(s event.Step) bool { return s.ID == step && s.State != event.StepWaiting })
			if began && writes.Add(1) > 1 {
				_ = p.cmd.Process.Kill()
				return true
			}
			return false
		}))
		running.Store(e.start(append(slices.Clone(args), "--kubeconfig", kubeconfig)...))
		running.Load().wait().wantCode(-1)
		// An edit has Karmada look at the catch-all policy's objects again.
		edits++
		e.kubectl(karmada, "patch", "clusterpropagationpolicy", "all-of-"+namespace, "--type=merge", "-p", fmt.Sprintf(`{"spec":{"priority":%d}}`, 100-edits))
		e.wantSame("the members after a kill in step "+step+" of "+args[0], before, state())
	}
}

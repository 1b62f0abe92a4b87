//go:build e2e && linux

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// runPlaceCases gives each case a namespace of its own. member1 pulls, and member2 is pushed to.
func runPlaceCases(t *testing.T, installArgs []string, cases map[string]func(*env, string)) {
	shared := newLab(t, lab.Options{Members: 2, MemberNodes: 2})
	shared.install(append(installArgs, unhurried)...)
	shared.run(shared.joinArgs(member1, "--mode", "pull")...)
	shared.run(shared.joinArgs(member2)...)
	for _, namespace := range slices.Sorted(maps.Keys(cases)) {
		t.Run(namespace, func(t *testing.T) { cases[namespace](shared.in(t), namespace) })
	}
}

func TestCorePlace(t *testing.T) {
	runPlaceCases(t, nil, map[string]func(*env, string){"drained": drainUnderUsersPolicies, "store": spreadSplitAndMove})
}

func TestPlace(t *testing.T) {
	runPlaceCases(t, nil, map[string]func(*env, string){
		"killed": killEachCommand, "stuck": undoAStuckMove, "refused": refuseBadPlacements, "earlier": convertAnEarlierPromotion, "fresh": placeNewTemplates,
	})
}

func spreadSplitAndMove(e *env, namespace string) {
	e.runStore(namespace)
	watch := e.watchStore(namespace, storeReplicas)
	promoted := e.run(promoteAllArgs(namespace, member1)...)
	e.wantSame("the policies", fmt.Sprintf("%[1]s Abort true\n%[1]s-kept Abort true\n%[1]s-pinned Abort true", namespace),
		e.kubectl(karmada, "get", "clusterpropagationpolicies", "-o", `jsonpath={range .items[*]}{.metadata.name} {.spec.conflictResolution} {.spec.preserveResourcesOnDeletion}{"\n"}{end}`))

	e.paste(strings.Replace(promoted.result().Next[0], "MEMBER", member2, 1) + " --yes").wantCode(0)
	e.wantSame("the copies", "member1: api=1 db=1 web=4; member2: api=1 web=4", e.running(namespace))
	e.wantAlive(member2, namespace, "service/web", "configmap/settings", "coupon/spring")
	e.wantSame("what is pinned, on member2", "", e.kubectl(member2, "-n", namespace, "get", "cronjobs,pvc", "-o", "name"))
	watch.wantNoneStopped(e.t)

	e.run("place", "deploy/web", "-n", namespace, "-C", member1+","+member2, "--weights", "member1=3,member2=1", "--yes")
	e.awaitRunning(namespace, "member1: api=1 db=1 web=3; member2: api=1 web=1")
	e.run("place", "deploy/web", "-n", namespace, "-C", member1+","+member2, "--weights", "member1=1,member2=3", "--yes")
	e.awaitRunning(namespace, "member1: api=1 db=1 web=1; member2: api=1 web=3")

	e.run(placeArgs(namespace, member2, "--dry-run", "--progress=plain")...).wantText(
		"Deployment store/web: stop, once the new copies are ready", "Deployment store/web: grow from 3 to 4 replicas",
		"Deployment store/db: stay, because it stays with its data", "CronJob store/report: stay, because on a second member it would run twice")
	moved := e.run(placeArgs(namespace, member2)...).wantState("placed").wantText("These remain on member1")
	e.wantSame("the copies", "member1: db=1; member2: api=1 web=4", e.running(namespace))
	e.wantAlive(member1, namespace, "service/web", "configmap/settings", "coupon/spring", "cronjob/report")
	if !slices.ContainsFunc(eventsOf[event.Step](moved), func(step event.Step) bool {
		return slices.Contains(step.Replicas, event.Replicas{Member: member2, From: 4, To: 5, Ready: 5})
	}) {
		e.t.Errorf("no event has the replicas of member2: %s", moved)
	}
	e.run(placeArgs(namespace, member2)...).wantText("Nothing has to change")

	e.apply(karmada, deploymentYAML(namespace, "later", 1))
	e.awaitRunning(namespace, "member1: db=1; member2: api=1 later=1 web=4")
	e.wantSettled(namespace)

	watch.takeStopped()
	e.run(demoteArgs(namespace, "--all")...)
	e.wantNothingInKarmada(namespace)
	watch.wantNoneStopped(e.t)
}

// drainUnderUsersPolicies has policies that preserve nothing, and that send the dependencies along.
func drainUnderUsersPolicies(e *env, namespace string) {
	const divided = "replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Weighted}"
	db := strings.Replace(deploymentYAML(namespace, "db", 1), "volumes: [", "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}", 1)
	volume, claim, _ := strings.Cut(boundClaimYAML(namespace), "---\n")
	e.apply(member1, volume)
	e.apply(karmada, namespaceYAML(namespace)+configMapYAML(namespace, "settings", "one")+claim+
		ownPolicyYAML(namespace, "web", "propagateDeps: true, placement: {"+divided+"}")+slowDeploymentYAML(namespace, "web", 4, "settings")+
		ownPolicyYAML(namespace, "api", onBoth)+deploymentYAML(namespace, "api", 1)+
		ownPolicyYAML(namespace, "db", "propagateDeps: true, "+onFirst)+db+
		ownPolicyYAML(namespace, "bound", onFirst)+deploymentYAML(namespace, "bound", 1))
	e.awaitRunning(namespace, "member1: api=1 bound=1 db=1 web=2; member2: api=1 web=2")
	e.watchStore(namespace, map[string]int{"web": 4, "api": 1, "db": 1, "bound": 1})
	policies := e.kubectl(karmada, "-n", namespace, "get", "propagationpolicies", "-o", "yaml")

	e.try("drain", member1, "--yes").wantCode(1).wantText("Deployment drained/bound, because PropagationPolicy drained/bound allows no other member")
	e.wantSame("the copies", "member1: bound=1 db=1; member2: api=1 web=4", e.running(namespace))
	e.wantAlive(member1, namespace, "configmap/settings", "pvc/data")
	e.run("status", "--progress=plain").wantText("drained")
	e.wantSame("the user's policies", policies, e.kubectl(karmada, "-n", namespace, "get", "propagationpolicies", "-o", "yaml"))

	e.apply(karmada, ownPolicyYAML(namespace, "bound", onBoth))
	e.run("drain", member1, "--yes").wantState("drained").wantText("These remain on member1", "PersistentVolumeClaim drained/data")
	e.wantSame("the copies", "member1: db=1; member2: api=1 bound=1 web=4", e.running(namespace))

	e.run("uncordon", member1, "--yes").wantState("open")
	e.wantSame("the copies", "member1: api=1 bound=1 db=1; member2: api=1 bound=1 web=4", e.running(namespace))
	e.run("uncordon", member1, "--rebalance", "--yes")
	e.awaitRunning(namespace, "member1: api=1 bound=1 db=1 web=2; member2: api=1 bound=1 web=2")
	e.wantSettled(namespace)
	e.wantSame("what needs the ConfigMap", "web-deployment", e.fieldOf(karmada, namespace, "resourcebinding/settings-configmap", "{.spec.requiredBy[*].name}"))
}

func killEachCommand(e *env, namespace string) {
	e.runStore(namespace)
	e.watchStore(namespace, storeReplicas)
	e.run(promoteAllArgs(namespace, member1)...)
	for _, c := range []struct {
		args []string
		want string
	}{
		{placeArgs(namespace, member2), "member1: db=1; member2: api=1 web=4"},
		{[]string{"place", "deploy/web", "-n", namespace, "-C", member1 + "," + member2, "--split", "--yes"}, "member1: db=1 web=2; member2: api=1 web=2"},
		{[]string{"drain", member2, "--yes"}, "member1: api=1 db=1 web=4; member2:"},
		{[]string{"uncordon", member2, "--rebalance", "--yes"}, "member1: api=1 db=1 web=2; member2: web=2"},
	} {
		e.killEachStep(c.args...).wantCode(0)
		e.awaitRunning(namespace, c.want)
		e.wantSettled(namespace)
	}
	e.run(demoteArgs(namespace, "--all")...)
}

func undoAStuckMove(e *env, namespace string) {
	e.apply(member1, namespaceYAML(namespace)+slowDeploymentYAML(namespace, "web", 2)+deploymentYAML(namespace, "api", 1))
	e.awaitRunning(namespace, "member1: api=1 web=2; member2:")
	watch := e.watchStore(namespace, map[string]int{"web": 2, "api": 1})
	e.run(promoteAllArgs(namespace, member1)...)
	pods := e.podsOf(member1, namespace, 3)
	e.apply(karmada, ownOverrideYAML(namespace, "web", "/spec/template/spec/containers/0/image", "docker.io/library/no-such-image:1"))

	stuck := e.try(placeArgs(namespace, member2, "--timeout=30s")...).wantCode(1).wantState("unfinished").wantText("cannot pull docker.io/library/no-such-image:1")
	e.wantSame("the copies", "member1: api=1 web=2; member2: api=1 web=0?", e.running(namespace))
	e.eventually("status shows the move", func() error {
		if warnings := strings.Join(e.wantHealthy().Warnings, "\n"); !strings.Contains(warnings, "has not finished") {
			return errors.New(warnings)
		}
		return nil
	})
	e.try(demoteArgs(namespace, "--all")...).wantCode(3).wantText("has not finished")
	watch.wantNoneStopped(e.t)

	notices := eventsOf[event.Notice](stuck)
	e.paste(commandIn(e.t, notices[len(notices)-1].Hint) + " --yes").wantCode(0)
	e.wantSame("the copies", "member1: api=1 web=2; member2:", e.running(namespace))
	e.wantSame("the pods", pods, e.podsOf(member1, namespace, 3))

	// An interrupt leaves both running too. The rerun goes on once the cause is gone.
	run := e.start(placeArgs(namespace, member2)...)
	waitEvent(run, func(step event.Step) bool { return step.ID == "start" && step.Ready == 1 })
	run.signal(os.Interrupt)
	run.wait().wantCode(130)
	e.wantSame("the pods", pods, e.podsOf(member1, namespace, 3))
	e.kubectl(karmada, "-n", namespace, "delete", "overridepolicy/web")
	e.run(placeArgs(namespace, member2)...)
	e.wantSame("the copies", "member1:; member2: api=1 web=2", e.running(namespace))
	e.wantSettled(namespace)
}

func refuseBadPlacements(e *env, namespace string) {
	e.apply(member1, namespaceYAML(namespace)+configMapYAML(namespace, "settings", "one")+deploymentYAML(namespace, "web", 1, "settings"))
	e.run(promoteAllArgs(namespace, member1)...)
	e.apply(karmada, ownPolicyYAML(namespace, "theirs", onFirst)+deploymentYAML(namespace, "theirs", 1))
	e.apply(member2, namespaceYAML(namespace)+configMapYAML(namespace, "settings", "local")+
		fmt.Sprintf("{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: %s, name: none}, spec: {hard: {pods: 0}}}", namespace))
	e.awaitField(member2, namespace, "resourcequota/none", "{.status.used.pods}", "0")
	e.awaitRunning(namespace, "member1: theirs=1 web=1; member2:")
	before := e.listing(karmada, "clusterpropagationpolicies", namespace, "{.metadata.generation}")
	refuses := func(code int, text string, args ...string) {
		e.t.Helper()
		e.try(append([]string{"place", "-n", namespace, "--yes"}, args...)...).wantCode(code).wantText(text)
	}
	refuses(2, "no object to place", "-C", member2)
	refuses(2, "no member was given", "--all")
	refuses(3, "no member named", "--all", "-C", "membr2")
	refuses(3, "has no Deployment refused/wbe", "deploy/wbe", "-C", member2)
	refuses(3, "PropagationPolicy refused/theirs decides where", "deploy/theirs", "-C", member2)
	refuses(3, "failover is not turned on", "deploy/web", "-C", member1, "--failover")
	refuses(3, "is not a pinned workload", "--all", "-C", member2, "--unpin", "deploy/web")
	refuses(3, "exceeded quota", "deploy/web", "-C", member2)
	e.kubectl(member2, "-n", namespace, "delete", "resourcequota/none")
	refuses(3, "member2 has its own ConfigMap refused/settings, which differs in data.key", "deploy/web", "-C", member2)
	e.wantSame("the policies", before, e.listing(karmada, "clusterpropagationpolicies", namespace, "{.metadata.generation}"))
	e.wantSame("the member's own ConfigMap", "local", e.fieldOf(member2, namespace, "configmap/settings", "{.data.key}"))

	e.run("place", "deploy/web", "-n", namespace, "-C", member2, "--overwrite", "--yes")
	e.wantSame("the copies", "member1: theirs=1; member2: web=1", e.running(namespace))
	e.wantSame("the ConfigMap", "one", e.fieldOf(member2, namespace, "configmap/settings", "{.data.key}"))

	e.kubectl(karmada, "-n", namespace, "delete", "deployment/theirs")
	e.apply(karmada, withContainer(deploymentYAML(namespace, "large", 1), "resources: {requests: {cpu: 500}}"))
	e.awaitField(karmada, namespace, "resourcebinding/large-deployment", "{.spec.clusters[*].name}", member1)
	refuses(3, "member2 has too little free cpu", "deploy/large", "-C", member2)
}

// convertAnEarlierPromotion has the one policy that the earlier releases made for a namespace.
func convertAnEarlierPromotion(e *env, namespace string) {
	e.runStore(namespace)
	watch := e.watchStore(namespace, storeReplicas)
	manifests := e.run(promoteAllArgs(namespace, member1, "-o", "json", "--progress=plain")...).stdout
	var list unstructured.UnstructuredList
	must(e.t, list.UnmarshalJSON([]byte(manifests)))
	policy, templates := objects.NewPolicy(objects.PolicyID{Name: namespace}, []string{member1}), ""
	policy.Spec.ConflictResolution, policy.Spec.PropagateDeps = policyv1alpha1.ConflictOverwrite, true
	for _, object := range list.Items {
		if object.GetKind() != policy.Kind {
			templates += string(objects.AsJSON(object.Object)) + "\n---\n"
			continue
		}
		printed, err := objects.Decode[policyv1alpha1.PropagationPolicy](&object)
		must(e.t, err)
		policy.Annotations = map[string]string{objects.PromotionAnnotation: printed.Annotations[objects.PromotionAnnotation]}
		policy.Spec.ResourceSelectors = append(policy.Spec.ResourceSelectors, printed.Spec.ResourceSelectors...)
	}
	e.apply(karmada, string(objects.AsJSON(policy)))
	e.eventually("the templates are accepted, once their CRD is", func() error {
		if out := e.tryTool("kubectl", karmada, templates, "apply", "--server-side", "-f", "-"); out.code != 0 {
			return errors.New(out.stderr)
		}
		return nil
	})
	e.awaitField(member1, namespace, "coupon/spring", `{.metadata.labels.karmada\.io/managed}`, "true")

	e.run(placeArgs(namespace, member1)...)
	e.wantSame("the policies", fmt.Sprintf("[%[1]s %[1]s-kept %[1]s-pinned]", "ClusterPropagationPolicy "+namespace), fmt.Sprint(e.policiesFor("clusterpropagationpolicies", namespace)))
	watch.wantNoneStopped(e.t)
	e.run("drain", member1, "--yes")
	e.wantSame("the copies", "member1: db=1; member2: api=1 web=4", e.running(namespace))
	e.run("uncordon", member1, "--yes")
	watch.takeStopped()
	e.run(demoteArgs(namespace, "--all", "-C", member2)...)
	e.run(demoteArgs(namespace, "--all")...)
	e.wantNothingInKarmada(namespace)
	watch.wantNoneStopped(e.t)
}

// placeNewTemplates starts from objects that were created in Karmada, with no policy.
func placeNewTemplates(e *env, namespace string) {
	job := strings.Replace(podTemplateYAML("report"), "spec: {", "spec: {restartPolicy: Never, ", 1)
	e.apply(karmada, namespaceYAML(namespace)+configMapYAML(namespace, "settings", "one")+deploymentYAML(namespace, "web", 2, "settings")+
		fmt.Sprintf(`{apiVersion: batch/v1, kind: CronJob, metadata: {namespace: %s, name: report}, spec: {schedule: "0 0 29 2 *", jobTemplate: {spec: {template: %s}}}}`, namespace, job))
	cronJobs := func() string {
		return e.kubectl(member1, "-n", namespace, "get", "cronjobs", "-o", "name") + "|" + e.kubectl(member2, "-n", namespace, "get", "cronjobs", "-o", "name")
	}
	e.run(placeArgs(namespace, member1+","+member2, "--split")...)
	e.wantSame("the copies", "member1: web=1; member2: web=1", e.running(namespace))
	e.wantSame("the CronJob", "cronjob.batch/report|", cronJobs())
	e.run(placeArgs(namespace, member2, "--unpin", "cronjob/report")...)
	e.wantSame("the CronJob", "|cronjob.batch/report", cronJobs())
	e.wantSettled(namespace)
	e.run(demoteArgs(namespace, "--all")...)
}

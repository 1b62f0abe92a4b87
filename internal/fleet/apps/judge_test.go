package apps

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/util"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/karmada-install/karmada-install/internal/controlplane/diagnose"
	"github.com/karmada-install/karmada-install/internal/controlplane/status"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/report"
)

var now = time.Date(2027, 1, 2, 12, 0, 0, 0, time.Local)

func fromYAML[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

// world is a fleet with the members east and west, and Deployment shop/web ready on both.
type world struct {
	*fleet
	*testing.T
	web *subject
}

func newWorld(t *testing.T) world {
	f := &fleet{
		now: now, members: map[string]member{}, byRef: map[objects.Ref]*subject{}, seesOverrides: true,
		policies: map[string][]*policyv1alpha1.PropagationPolicy{}, overrides: map[string][]*policyv1alpha1.OverridePolicy{},
	}
	for _, name := range []string{"east", "west"} {
		record := fromYAML[clusterv1alpha1.Cluster](t, `{metadata: {name: `+name+`}, status: {conditions: [{type: Ready, status: "True"}],
  apiEnablements: [{groupVersion: apps/v1, resources: [{name: deployments, kind: Deployment}]}]}}`)
		f.members[name], f.memberNames = member{status.MemberOf(record, ""), record}, append(f.memberNames, name)
	}
	const ready = "applied: true, health: Healthy, status: {replicas: 2, updatedReplicas: 2, readyReplicas: 2, resourceTemplateGeneration: 3}"
	f.addBinding(fromYAML[workv1alpha2.ResourceBinding](t, `{
metadata: {namespace: shop, name: web-deployment, generation: 2, labels: {propagationpolicy.karmada.io/permanent-id: x}, annotations: {propagationpolicy.karmada.io/name: web}},
spec: {resource: {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web}, replicas: 2, replicaRequirements: {},
  placement: {clusterAffinity: {clusterNames: [east, west]}}, clusters: [{name: east, replicas: 2}, {name: west, replicas: 2}]},
status: {schedulerObservedGeneration: 2, conditions: [{type: Scheduled, status: "True"}], aggregatedStatus: [{clusterName: east, `+ready+`}, {clusterName: west, `+ready+`}]}}`), now)
	f.subjects[0].template = &metav1.ObjectMeta{Namespace: "shop", Name: "web", Generation: 3}
	return world{f, t, f.subjects[0]}
}

func (w world) westReports(health workv1alpha2.ResourceHealth, status string) {
	item := &w.web.binding.Status.AggregatedStatus[1]
	item.Health, item.Status = health, &runtime.RawExtension{Raw: []byte(status)}
}

func (w world) westIsDown() {
	west := w.members["west"]
	west.Ready, west.Cause = false, "no answer"
	w.members["west"] = west
}

func (w world) addPolicy(text string) {
	policy := fromYAML[policyv1alpha1.PropagationPolicy](w.T, text)
	w.policies[policy.Namespace] = append(w.policies[policy.Namespace], policy)
}

func (w world) fitsNowhere() {
	w.web.binding.Spec.Clusters = nil
	w.web.binding.Status.Conditions[0].Status, w.web.binding.Status.Conditions[0].Reason = metav1.ConditionFalse, workv1alpha2.BindingReasonNoClusterFit
}

func TestJudge(t *testing.T) {
	const three = `{"replicas": 3, "updatedReplicas": 3, "readyReplicas": 3}`
	for name, c := range map[string]struct {
		change func(world)
		want   string
	}{
		"all is well": {func(world) {}, "ok"},
		"the binding still says healthy of a member that is down": {world.westIsDown, "unknown MemberDown west ?/2: not ready: no answer"},
		"health is from before the scaling":                       {func(w world) { w.westReports("Healthy", `{"replicas": 1, "updatedReplicas": 1, "readyReplicas": 1}`) }, "progressing west 1/2: it is being scaled"},
		"a count of zero is left out":                             {func(w world) { w.westReports("Unhealthy", `{"replicas": 2}`) }, "progressing NotReady west 0/2: it is not ready yet"},
		"the old pods are ready":                                  {func(w world) { w.westReports("Unhealthy", `{"readyReplicas": 2}`) }, "progressing NotReady west 2/2: a rollout is under way"},
		"Karmada counts the old pods as the new ones": {func(w world) {
			w.westReports("Healthy", `{"replicas": 4, "updatedReplicas": 2, "readyReplicas": 2}`)
		}, "progressing NotReady west 2/2: a rollout is under way"},
		"an override sets the replicas": {func(w world) {
			w.westReports("Healthy", three)
			w.addOverride(fromYAML[policyv1alpha1.OverridePolicy](w.T, `{metadata: {namespace: shop}, spec: {overrideRules: [
  {targetCluster: {clusterNames: [west]}, overriders: {plaintext: [{path: /spec/replicas, operator: replace, value: 3}]}}]}}`))
		}, "ok"},
		"an override that the user cannot see": {func(w world) { w.westReports("Healthy", three); w.seesOverrides, w.web.idle = false, time.Hour }, "ok"},
		"the member scales it": {func(w world) {
			w.westReports("Healthy", three)
			w.web.template.SetLabels(map[string]string{util.RetainReplicasLabel: "true"})
		}, "ok"},
		"a change is on its way": {func(w world) { w.web.template.SetGeneration(4) },
			"progressing WaitingForKarmada east 2/2: waiting for Karmada to send the template's last change"},
		"the scheduler has stopped": {func(w world) { w.web.binding.Generation, w.web.idle = 3, time.Hour },
			"problem WaitingForKarmada still waiting for the scheduler; nothing has changed since 11:00"},
		"a member that is down hides no other trouble": {func(w world) {
			w.westIsDown()
			w.web.binding.Status.AggregatedStatus[0], w.web.idle = workv1alpha2.AggregatedStatusItem{ClusterName: "east", AppliedMessage: "Failed to apply all manifests (0/1): no"}, time.Hour
		}, "problem NotApplied east ?/2: the member refuses it: no"},
		"its namespace is about to arrive": {func(w world) {
			w.web.binding.Status.AggregatedStatus[0] = workv1alpha2.AggregatedStatusItem{ClusterName: "east", AppliedMessage: `namespaces "shop" not found`}
		}, "progressing WaitingForKarmada east ?/2: waiting for Karmada to apply it"},
		"it is being moved": {func(w world) {
			spec := &w.web.binding.Spec
			spec.Clusters, spec.GracefulEvictionTasks = spec.Clusters[:1], []workv1alpha2.GracefulEvictionTask{{FromCluster: "west", Reason: "TaintUntolerated"}}
		}, "progressing Evicted west 2/2: it is being moved away (TaintUntolerated)"},
		"its policy was deleted": {func(w world) { w.web.binding.Labels = nil }, "problem NoPolicy no policy selects it any more, so its copies get no changes"},
		"its policy is lazy": {func(w world) {
			w.web.binding = nil
			w.addPolicy("{metadata: {name: all}, spec: {activationPreference: Lazy, resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}]}}")
		}, "problem Suspended ClusterPropagationPolicy all is lazy, and waits for the template's next change"},
		"the allowed member's reason counts": {func(w world) {
			w.fitsNowhere()
			w.web.binding.Spec.Placement.ClusterAffinity.ClusterNames = []string{"west"}
			w.members["west"].record.Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
		}, "problem Tainted no member fits; west: it has the taint gpu:NoSchedule, which the policy does not tolerate"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			c.change(w)
			w.judge(w.web)
			w.web.conclude()
			if got := strings.Join(strings.Fields(fmt.Sprintf("%s %s %s", w.web.State, w.web.Reason, w.web.Cause)), " "); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

// Whatever its binding says, a copy is fine only on a ready member, with the current template and all its replicas.
func TestACopyIsFineOnlyIfAllAgrees(t *testing.T) {
	random := rand.New(rand.NewPCG(26, 1))
	often := func() bool { return random.IntN(4) > 0 }
	for range 300 {
		w := newWorld(t)
		isUp, isApplied, isHealthy, isCurrent, ready := often(), often(), often(), often(), random.IntN(4)
		w.westReports(map[bool]workv1alpha2.ResourceHealth{true: "Healthy", false: "Unhealthy"}[isHealthy],
			fmt.Sprintf(`{"readyReplicas": %d, "resourceTemplateGeneration": %d}`, ready, map[bool]int{true: 3, false: 2}[isCurrent]))
		w.web.binding.Status.AggregatedStatus[1].Applied, w.web.idle = isApplied, time.Duration(random.IntN(120))*time.Second
		if !isUp {
			w.westIsDown()
		}
		c := w.copyOn(w.web, "west")
		if want := isUp && isApplied && isHealthy && isCurrent && ready == 2; (c.State == report.OK) != want || !isUp && c.Ready != nil {
			t.Fatalf("up %t, applied %t, healthy %t, current %t, %d ready: %s %+v", isUp, isApplied, isHealthy, isCurrent, ready, c.Figure(), c.Verdict)
		}
	}
}

func TestPoliciesAreInKarmadasOrder(t *testing.T) {
	w := newWorld(t)
	for _, policy := range [][3]string{{"", "cluster", "priority: 9, "}, {"shop", "b-kind", ""}, {"shop", "a-kind", ""}, {"shop", "high", "priority: 1, "}} {
		w.addPolicy(fmt.Sprintf("{metadata: {namespace: %q, name: %s}, spec: {%sresourceSelectors: [{apiVersion: apps/v1, kind: Deployment}]}}", policy[0], policy[1], policy[2]))
	}
	w.addPolicy("{metadata: {namespace: shop, name: named}, spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: web}]}}")
	w.addPolicy("{metadata: {namespace: shop, name: other}, spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: api}]}}")
	var order []string
	for _, policy := range w.selectorsOf(w.web) {
		order = append(order, policy.Name)
	}
	if got := strings.Join(order, " "); got != "high named a-kind b-kind cluster" {
		t.Error(got)
	}
}

func TestASelectorThatWasMeantForAnObjectIsNamed(t *testing.T) {
	for selector, want := range map[string]string{
		"{apiVersion: v1, kind: Deployment, name: web}":                                 "selects v1 Deployment, not apps/v1 Deployment",
		"{apiVersion: apps/v1, kind: deployment}":                                       "selects apps/v1 deployment, not apps/v1 Deployment",
		"{apiVersion: apps/v1, kind: Deployment, name: wbe}":                            `selects the name "wbe"`,
		"{apiVersion: apps/v1, kind: Deployment, labelSelector: {matchLabels: {a: b}}}": "selects by the labels a=b",
		"{apiVersion: apps/v1, kind: Deployment, name: payments}":                       "Create a PropagationPolicy",
	} {
		w := newWorld(t)
		w.addPolicy("{metadata: {namespace: shop, name: p}, spec: {resourceSelectors: [" + selector + "]}}")
		if verdict := w.unclaimed(w.web); verdict.Reason != report.NoPolicy || !strings.Contains(verdict.Fix, want) {
			t.Errorf("%s: %+v", selector, verdict)
		}
	}
}

func TestAPodIsAProblemOnlyAfterItsTime(t *testing.T) {
	const (
		missing = `containerStatuses: [{state: {waiting: {reason: CreateContainerConfigError}}}]`
		slow    = `conditions: [{type: Ready, status: "False", lastTransitionTime: %[1]s}], containerStatuses: [{state: {running: {startedAt: %[1]s}}}]`
		lost    = `conditions: [{type: Ready, status: "False", lastTransitionTime: %[2]s}], containerStatuses: [{ready: true, state: {running: {startedAt: %[1]s}}}]`
	)
	for _, c := range []struct {
		status string
		age    time.Duration
		want   report.State
	}{
		{missing, 2 * time.Second, report.Progressing}, {missing, 20 * time.Second, report.Problem},
		{slow, 4 * time.Minute, report.Progressing}, {slow, 6 * time.Minute, report.Problem},
		{lost, time.Minute, report.Problem}, {"phase: Failed", time.Hour, report.Unused},
	} {
		created, half := now.Add(-c.age).Format(time.RFC3339), now.Add(-c.age/2).Format(time.RFC3339)
		pod := fromYAML[corev1.Pod](t, fmt.Sprintf("{metadata: {name: web, creationTimestamp: %[1]s, labels: {half: %[2]q}}, spec: {nodeName: one}, status: {"+c.status+"}}", created, half))
		if got := podVerdict(diagnose.Evidence{Pod: pod}, "east", now); got.State != c.want {
			t.Errorf("%s, after %s: %+v", c.status, c.age, got)
		}
	}
}

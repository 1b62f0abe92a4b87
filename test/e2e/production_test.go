//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestProductionSurvivesANodeFailure(t *testing.T) {
	const namespace = "karmada-system"
	e := newLab(t, lab.Options{Nodes: 3})
	replicas := map[string]int{
		"etcd": 3, "karmada-apiserver": 2, "karmada-aggregated-apiserver": 2, "karmada-webhook": 2,
		"kube-controller-manager": 2, "karmada-controller-manager": 2, "karmada-scheduler": 2,
	}
	args := []string{unhurried}
	for name, count := range replicas {
		args = append(args, fmt.Sprintf("--%s-replicas=%d", strings.Replace(name, "kube-", "karmada-kube-", 1), count))
	}
	e.install(args...).wantText("names one node", "LoadBalancer")
	e.wantQuietRerun(namespace)

	nodes, budgets := map[string][]string{}, strings.Fields(e.kubectl(host, "-n", namespace, "get", "pdb", "-o", "jsonpath={.items[*].metadata.name}"))
	for _, pod := range e.pods(host, namespace) {
		nodes[pod.Labels["app"]] = append(nodes[pod.Labels["app"]], pod.Spec.NodeName)
		if pod.Status.QOSClass == corev1.PodQOSBestEffort && pod.Labels["app"] != "" {
			t.Errorf("pod %s requests nothing", pod.Name)
		}
	}
	for name, count := range replicas {
		if sets.New(nodes[name]...).Len() != count || !slices.Contains(budgets, name) {
			t.Fatalf("%s runs on %v, want %d nodes and a budget among %v", name, nodes[name], count, budgets)
		}
	}

	// The victim has an etcd member and an API server. The client comes in at a node that survives, as through a load balancer.
	victim, config := nodes["karmada-apiserver"][0], e.restConfig(karmada)
	config.Host, config.QPS = "https://"+e.nodeAddress(nodes["karmada-apiserver"][1], "32443"), -1
	config.NextProtos = []string{"http/1.1"}
	user := &steadyUser{client: kubernetes.NewForConfigOrDie(config)}
	e.eventually("the API is steady", func() error { return user.rounds(t.Context(), 5) })

	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for user.write(t.Context()) == nil && len(user.acknowledged) < 500 { // writes are in flight as the power goes
			time.Sleep(20 * time.Millisecond)
		}
	}()
	// With the cable out first, nobody is told that a connection has ended.
	e.cutLink(victim)
	died := time.Now()
	revive := e.stop(victim)
	<-stopped
	e.eventually("the API has recovered", func() error { return user.rounds(t.Context(), 20) })
	t.Logf("the last request failed %.0f s after %s died", max(0, user.lastFailure.Sub(died).Seconds()), victim)

	list, err := user.client.CoreV1().ConfigMaps("default").List(t.Context(), metav1.ListOptions{})
	must(t, err)
	for _, name := range user.acknowledged {
		if !slices.ContainsFunc(list.Items, func(c corev1.ConfigMap) bool { return c.Name == name }) {
			t.Errorf("the acknowledged write %s is lost", name)
		}
	}
	t.Logf("%d acknowledged writes are all there", len(user.acknowledged))

	for _, name := range []string{"kube-controller-manager", "karmada-controller-manager", "karmada-scheduler"} {
		e.eventually(name+" has a leader", func() error {
			lease, err := user.client.CoordinationV1().Leases(namespace).Get(t.Context(), name, metav1.GetOptions{})
			if err == nil && !lease.Spec.RenewTime.After(died) {
				return fmt.Errorf("it was last renewed at %s", lease.Spec.RenewTime)
			}
			return err
		})
	}

	revive()
	e.eventually("the etcd member has rejoined", func() error {
		etcd, err := e.client(host).AppsV1().StatefulSets(namespace).Get(t.Context(), "etcd", metav1.GetOptions{})
		if err == nil && etcd.Status.ReadyReplicas != 3 {
			return fmt.Errorf("%d members are ready", etcd.Status.ReadyReplicas)
		}
		return err
	})
}

// A steadyUser keeps using every part of the API, and remembers what was acknowledged.
type steadyUser struct {
	client       *kubernetes.Clientset
	acknowledged []string
	lastFailure  time.Time
}

func (u *steadyUser) attempt(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	err := request(ctx)
	if err != nil {
		u.lastFailure = time.Now()
	}
	return err
}

func (u *steadyUser) write(ctx context.Context) error {
	return u.attempt(ctx, func(ctx context.Context) error {
		written, err := u.client.CoreV1().ConfigMaps("default").Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "write-"}}, metav1.CreateOptions{})
		if err == nil {
			u.acknowledged = append(u.acknowledged, written.Name)
		}
		return err
	})
}

// rounds writes, lists through the aggregated server and passes the webhook, so many times with no failure.
// Each round has a new connection, which the Service may lead to any API server.
func (u *steadyUser) rounds(ctx context.Context, count int) error {
	const policy = `{"apiVersion":"policy.karmada.io/v1alpha1","kind":"PropagationPolicy","metadata":{"name":"p"},` +
		`"spec":{"resourceSelectors":[{"apiVersion":"v1","kind":"Secret","name":"s"}]}}`
	api := u.client.RESTClient()
	for range count {
		utilnet.CloseIdleConnectionsFor(api.(*rest.RESTClient).Client.Transport)
		if err := u.write(ctx); err != nil {
			return err
		}
		err := u.attempt(ctx, func(ctx context.Context) error {
			if err := api.Get().AbsPath("/apis/cluster.karmada.io/v1alpha1/clusters").Do(ctx).Error(); err != nil {
				return err
			}
			return api.Post().AbsPath("/apis/policy.karmada.io/v1alpha1/namespaces/default/propagationpolicies").
				Param("dryRun", "All").SetHeader("Content-Type", "application/json").Body([]byte(policy)).Do(ctx).Error()
		})
		if err != nil {
			return err
		}
		time.Sleep(500 * time.Millisecond)
	}
	return nil
}

// The second replica cannot share the member's only node, which gives the descheduler work.
const crowdedWorkload = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: crowded, namespace: default}
spec:
  replicas: 2
  selector: {matchLabels: {app: crowded}}
  template:
    metadata: {labels: {app: crowded}}
    spec:
      containers: [{name: pause, image: "` + lab.PauseImage + `"}]
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: crowded}}}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: crowded, namespace: default}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: crowded}]
  placement:
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Weighted
      weightPreference: {dynamicWeight: AvailableReplicas}
`

func TestProductionAddons(t *testing.T) {
	e := newLab(t, lab.Options{Members: 1, MemberNodes: 1})
	e.staticVolume("/var/lib/volume") // root's, so the install must hand it to etcd's user
	e.install(unhurried, "-n", "fleet", "--addons=descheduler,search,metrics-adapter", "--etcd-storage-mode=PVC", "--storage-classes-name=manual",
		"--karmada-descheduler-extra-args=--descheduling-interval=5s,--unschedulable-threshold=1s")
	e.run("join", member1, "--yes", "--estimator", "-n", "fleet", "--cluster-kubeconfig", e.kubeconfig(member1))
	e.apply(karmada, crowdedWorkload)

	t.Run("search", func(t *testing.T) { e.in(t).wantSearchToFindTheMembersNode() })
	t.Run("metrics-adapter", func(t *testing.T) { e.in(t).wantTheMembersMetrics() })
	t.Run("descheduler", func(t *testing.T) {
		e.in(t).eventuallyShows("DescheduleBindingSucceed", karmada, "-n", "default", "get", "events")
	})

	t.Run("a rerun without them removes them", func(t *testing.T) {
		e := e.in(t)
		e.run("install", "--yes", "-n", "fleet", "--addons=")
		left := e.kubectl(host, "-n", "fleet", "get", "deployments,services", "-o", "name") + e.kubectl(karmada, "-n", "fleet", "get", "apiservices,services", "-o", "name")
		for _, word := range []string{"descheduler", "search", "metrics"} {
			if strings.Contains(left, word) {
				t.Errorf("%s is still among:\n%s", word, left)
			}
		}
		e.eventually("discovery is whole", func() error {
			_, _, err := e.client(karmada).Discovery().ServerGroupsAndResources()
			return err
		})
	})
}

func (e *env) wantSearchToFindTheMembersNode() {
	e.t.Helper()
	e.eventually("a ResourceRegistry is accepted", func() error {
		const registry = `{apiVersion: search.karmada.io/v1alpha1, kind: ResourceRegistry, metadata: {name: nodes},
  spec: {targetCluster: {clusterNames: [member1]}, resourceSelectors: [{apiVersion: v1, kind: Node}]}}`
		if out := e.tryTool("kubectl", karmada, "---\n"+registry, "apply", "--validate=false", "-f", "-"); out.code != 0 {
			return fmt.Errorf("%s", out)
		}
		return nil
	})
	e.eventuallyShows("member1-node", karmada, "get", "--raw", "/apis/search.karmada.io/v1alpha1/search/cache/api/v1/nodes")
}

// wantTheMembersMetrics lets a CRD stand in for the member's metrics server, which the lab lacks.
func (e *env) wantTheMembersMetrics() {
	e.t.Helper()
	e.apply(member1, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: nodes.metrics.k8s.io, annotations: {api-approved.kubernetes.io: "unapproved, a stand-in"}}
spec:
  group: metrics.k8s.io
  scope: Cluster
  names: {kind: NodeMetrics, plural: nodes}
  versions:
  - {name: v1beta1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`)
	e.awaitEstablished(member1, "nodes.metrics.k8s.io")
	e.apply(member1, `
apiVersion: metrics.k8s.io/v1beta1
kind: NodeMetrics
metadata: {name: member1-node}
timestamp: "2026-01-01T00:00:00Z"
window: 10s
usage: {cpu: 123m, memory: 45Mi}
`)
	e.eventuallyShows("123m", karmada, "get", "--raw", "/apis/metrics.k8s.io/v1beta1/nodes/member1-node")
}

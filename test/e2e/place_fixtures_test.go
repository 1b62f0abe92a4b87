//go:build e2e && linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// storeYAML is an application with all classes: two stateless workloads, one with a bound claim, a CronJob, and a custom resource with its CRD.
// Each web pod takes two seconds to become ready, so that a copy that stopped too early would be seen.
func storeYAML(namespace string) string {
	job := strings.Replace(podTemplateYAML("report"), "spec: {", "spec: {restartPolicy: Never, ", 1)
	db := strings.Replace(deploymentYAML(namespace, "db", 1), "volumes: [", "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}", 1)
	return namespaceYAML(namespace) + configMapYAML(namespace, "settings", "one") + slowDeploymentYAML(namespace, "web", 4, "settings") + deploymentYAML(namespace, "api", 1) + db +
		boundClaimYAML(namespace) + fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {namespace: %[1]s, name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {namespace: %[1]s, name: report}, spec: {schedule: "0 0 29 2 *", jobTemplate: {spec: {template: %[2]s}}}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: coupons.%[1]s.example.com}, spec: {group: %[1]s.example.com, scope: Namespaced,
  names: {kind: Coupon, plural: coupons}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}
---
`, namespace, job)
}

func slowDeploymentYAML(namespace, name string, replicas int, configMaps ...string) string {
	return withContainer(deploymentYAML(namespace, name, replicas, configMaps...), `startupProbe: {initialDelaySeconds: 2, periodSeconds: 1, exec: {command: ["true"]}}`)
}

func boundClaimYAML(namespace string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s-data},
  spec: {storageClassName: %[1]s, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /tmp/%[1]s}}}
---
`, namespace) + strings.Replace(claimYAML(namespace, "data", ""), "storageClassName: none", "storageClassName: "+namespace, 1)
}

// runStore starts the application on member1, and returns once its pods run.
func (e *env) runStore(namespace string) {
	e.t.Helper()
	e.apply(member1, storeYAML(namespace))
	e.eventuallyShows("Coupon", member1, "get", "--raw", "/apis/"+namespace+".example.com/v1")
	e.apply(member1, fmt.Sprintf("{apiVersion: %[1]s.example.com/v1, kind: Coupon, metadata: {namespace: %[1]s, name: spring}, spec: {percent: 10}}", namespace))
	e.awaitRunning(namespace, "member1: api=1 db=1 web=4; member2:")
	e.awaitField(member1, namespace, "pvc/data", "{.status.phase}", "Bound")
}

// running has the ready replicas of each Deployment, and "?" after one that wants another count.
func (e *env) running(namespace string) string {
	e.t.Helper()
	var members []string
	for _, member := range bothMembers {
		list, err := e.client(member).AppsV1().Deployments(namespace).List(e.t.Context(), metav1.ListOptions{})
		must(e.t, err)
		text := member + ":"
		for _, deployment := range list.Items {
			if text += fmt.Sprintf(" %s=%d", deployment.Name, deployment.Status.ReadyReplicas); deployment.Status.ReadyReplicas != *deployment.Spec.Replicas {
				text += "?"
			}
		}
		members = append(members, text)
	}
	return strings.Join(members, "; ")
}

func (e *env) awaitRunning(namespace, want string) {
	e.t.Helper()
	e.eventually("the members run "+want, func() error {
		if got := e.running(namespace); got != want {
			return errors.New(got)
		}
		return nil
	})
}

func placeArgs(namespace, members string, more ...string) []string {
	return append([]string{"place", "--all", "-n", namespace, "-C", members, "--yes"}, more...)
}

// watchdog follows the pods and the data of one namespace on both members.
type watchdog struct {
	wanted map[string]int

	mu sync.Mutex
	// ready has the application of each pod that is ready and not being deleted.
	ready   map[types.UID]string
	armed   bool
	alarms  []string
	stopped []string
}

// watchStore fails the test if an application ever has fewer ready pods than wanted, or if anything that holds data is deleted.
func (e *env) watchStore(namespace string, wanted map[string]int) *watchdog {
	e.t.Helper()
	w := &watchdog{wanted: wanted, ready: map[types.UID]string{}}
	ctx, stop := context.WithCancel(context.Background())
	for _, member := range bothMembers {
		factory := dynamicinformer.NewDynamicSharedInformerFactory(dynamic.NewForConfigOrDie(e.restConfig(member)), 0)
		for _, resource := range []schema.GroupVersionResource{
			kube.Pods.GroupVersionResource, kube.Claims.GroupVersionResource, objects.NamespaceResource, objects.CRDResource, corev1.SchemeGroupVersion.WithResource("persistentvolumes"),
		} {
			see := func(item any, gone bool) {
				if missed, ok := item.(cache.DeletedFinalStateUnknown); ok {
					item = missed.Obj
				}
				if object := item.(*unstructured.Unstructured); object.GetNamespace() == namespace || object.GetNamespace() == "" && strings.Contains(object.GetName(), namespace) {
					w.see(member, object, gone || object.GetDeletionTimestamp() != nil)
				}
			}
			handler, err := factory.ForResource(resource).Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
				AddFunc: func(item any) { see(item, false) }, UpdateFunc: func(_, item any) { see(item, false) }, DeleteFunc: func(item any) { see(item, true) },
			})
			must(e.t, err)
			factory.Start(ctx.Done())
			cache.WaitForCacheSync(ctx.Done(), handler.HasSynced)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.armed = true
	w.checkCounts()
	e.t.Cleanup(func() {
		stop()
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, alarm := range w.alarms {
			e.t.Error(alarm)
		}
	})
	return w
}

func (w *watchdog) see(member string, object *unstructured.Unstructured, gone bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if object.GetKind() != "Pod" {
		if gone {
			w.alarms = append(w.alarms, fmt.Sprintf("%s %s was deleted on %s", object.GetKind(), object.GetName(), member))
		}
		return
	}
	_, wasReady := w.ready[object.GetUID()]
	delete(w.ready, object.GetUID())
	if pod, _ := objects.Decode[corev1.Pod](object); !gone && containersAreReady(pod) {
		w.ready[pod.UID] = pod.Labels["app"]
	} else if wasReady {
		w.stopped = append(w.stopped, member+"/"+object.GetName())
	}
	if w.armed {
		w.checkCounts()
	}
}

// containersAreReady is the kubelet's own word. After an outage of its API server, a member marks pods that never stopped as not Ready.
func containersAreReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.ContainersReady && c.Status == corev1.ConditionTrue
	})
}

func (w *watchdog) checkCounts() {
	counts := map[string]int{}
	for _, app := range w.ready {
		counts[app]++
	}
	for app, wanted := range w.wanted {
		if counts[app] < wanted {
			w.alarms = append(w.alarms, fmt.Sprintf("at %s, %s had %d ready pods of %d", time.Now().Format(time.TimeOnly), app, counts[app], wanted))
		}
	}
}

// wantNoneStopped is about the time since its last call.
func (w *watchdog) wantNoneStopped(t *testing.T) {
	t.Helper()
	if stopped := w.takeStopped(); len(stopped) > 0 {
		t.Errorf("these pods have stopped: %v", stopped)
	}
}

func (w *watchdog) takeStopped() (stopped []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	stopped, w.stopped = w.stopped, nil
	return stopped
}

var storeReplicas = map[string]int{"web": 4, "api": 1, "db": 1}

// wantSettled fails if a move has left anything behind.
func (e *env) wantSettled(namespace string) {
	e.t.Helper()
	e.eventually("apps has no finding", func() error {
		if found := e.apps("-n", namespace); found.NeedsAttention || found.Summary().Progressing > 0 {
			return fmt.Errorf("%s\n%+v", figuresOf(found), found.Findings)
		}
		return nil
	})
	if all := e.kubectl(karmada, "-n", namespace, "get", "resourcebindings,overridepolicies", "-o", "json"); strings.Contains(all, objects.MoveAnnotation) || strings.Contains(all, "zzz-move-") {
		e.t.Errorf("a move has left its marks:\n%s", all)
	}
}

// killEachStep runs a command to its end in spite of a kill in every step that takes any time.
func (e *env) killEachStep(args ...string) *outcome {
	e.t.Helper()
	for n := 0; ; n++ {
		run := e.start(args...)
		steps := waitEvent(run, func(event.Run) bool { return true }).Steps
		if n >= len(steps) {
			return run.wait()
		}
		began := func(step event.Step) bool { return step.ID == steps[n].ID && step.State != event.StepWaiting }
		for !run.hasEnded() && !slices.ContainsFunc(eventsOf[event.Step](run.soFar()), began) {
			time.Sleep(2 * time.Millisecond)
		}
		time.Sleep(30 * time.Millisecond) // for its first writes
		_ = run.cmd.Process.Kill()
		if out := run.wait(); out.code != -1 {
			return out
		}
	}
}

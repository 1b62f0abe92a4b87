package rollout

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// Observer caches the workloads of one namespace. However many steps wait, and for however long, it holds one watch a kind.
type Observer struct {
	Deployments  *kube.WatchCache[*appsv1.Deployment]
	StatefulSets *kube.WatchCache[*appsv1.StatefulSet]
	Pods         *kube.WatchCache[*corev1.Pod]
	Claims       *kube.WatchCache[*corev1.PersistentVolumeClaim]

	replicaSets *kube.WatchCache[*appsv1.ReplicaSet]
	jobs        *kube.WatchCache[*batchv1.Job]
	events      *kube.WatchCache[*corev1.Event]

	cluster   *kube.Cluster
	namespace string

	firstSynced sync.Once
	// preexisting are the workloads that were there by then, from earlier runs.
	preexisting []types.UID

	mu sync.Mutex
	// answers has what was asked outside the watches, such as the log of a crashed container.
	answers map[string]string
}

// Observe watches a namespace until ctx ends. The selector narrows its workloads and their pods.
// Events have no labels, so they are read only once something needs explaining.
func Observe(ctx context.Context, cluster *kube.Cluster, namespace string, selector kube.Selector) *Observer {
	core, apps, all := cluster.CoreV1(), cluster.AppsV1(), kube.Selector{}
	return &Observer{
		Deployments:  kube.Watch[*appsv1.Deployment](ctx, apps.Deployments(namespace), selector),
		StatefulSets: kube.Watch[*appsv1.StatefulSet](ctx, apps.StatefulSets(namespace), selector),
		Pods:         kube.Watch[*corev1.Pod](ctx, core.Pods(namespace), selector),
		Claims:       kube.Watch[*corev1.PersistentVolumeClaim](ctx, core.PersistentVolumeClaims(namespace), all),
		replicaSets:  kube.Watch[*appsv1.ReplicaSet](ctx, apps.ReplicaSets(namespace), selector),
		jobs:         kube.Watch[*batchv1.Job](ctx, cluster.BatchV1().Jobs(namespace), selector),
		events:       kube.WatchOnDemand[*corev1.Event](ctx, core.Events(namespace), all),
		cluster:      cluster,
		namespace:    namespace,
		answers:      map[string]string{},
	}
}

func (o *Observer) commands() cmdline.Target { return cmdline.On(o.cluster, o.namespace) }

// Signals are all the observer's caches, for kube.Until.
func (o *Observer) Signals(more ...kube.Signal) []kube.Signal {
	return append(more, o.Deployments, o.StatefulSets, o.Pods, o.Claims, o.replicaSets, o.jobs, o.events)
}

// Synced waits for the first list of each kind.
func (o *Observer) Synced(ctx context.Context) error {
	if err := kube.Synced(ctx, o.Signals()...); err != nil {
		return err
	}
	o.firstSynced.Do(func() {
		for _, d := range o.Deployments.Items() {
			o.preexisting = append(o.preexisting, d.UID)
		}
		for _, s := range o.StatefulSets.Items() {
			o.preexisting = append(o.preexisting, s.UID)
		}
	})
	return nil
}

// Workload is a Deployment, StatefulSet or Job as it is now.
type Workload struct {
	metav1.Object
	Verdict
	// Current are the pods of its present template; Old, those of earlier ones.
	Current, Old []*corev1.Pod
	// creator is the object that makes its pods, and is told when they are refused.
	creator types.UID
}

// Workload finds a workload by name, of whichever kind.
func (o *Observer) Workload(name string) (Workload, bool) {
	if d, found := o.Deployments.Get(o.namespace, name); found {
		return o.deployment(d).unlessOutdated(), true
	}
	if s, found := o.StatefulSets.Get(o.namespace, name); found {
		w := Workload{Object: s, Verdict: judgeStatefulSet(s), creator: s.UID}
		for _, pod := range o.podsOf(s) {
			if keepsPods(s) || pod.Labels[appsv1.ControllerRevisionHashLabelKey] == s.Status.UpdateRevision {
				w.Current = append(w.Current, pod)
			} else {
				w.Old = append(w.Old, pod)
			}
		}
		return w.unlessOutdated(), true
	}
	if job, found := o.jobs.Get(o.namespace, name); found {
		w := Workload{Object: job, Verdict: judgeJob(job), Current: o.podsOf(job), creator: job.UID}
		// The one case where a pod decides: a Job of one completion is done once its script exits 0,
		// but says so only some two seconds later, when the sandbox is torn down.
		if !w.Failed && ptr.Deref(job.Spec.Completions, 1) == 1 && slices.ContainsFunc(w.Current, w.exitedZero) {
			w.Verdict = Verdict{Done: true, Ready: 1, Desired: 1}
		}
		return w, true
	}
	return Workload{}, false
}

// unlessOutdated withdraws a verdict that the pods contradict. After a node's restart, the
// controller that writes the status may come back much later than the kubelet.
func (w Workload) unlessOutdated() Workload {
	ready := len(slices.DeleteFunc(slices.Clone(w.Current), func(pod *corev1.Pod) bool { return !kube.PodReady(pod) }))
	if w.Done && ready < w.Desired && len(w.Current) >= w.Desired {
		w.Verdict = Verdict{Ready: ready, Desired: w.Desired, Reason: fmt.Sprintf("%d of %d pods are ready", ready, w.Desired)}
	}
	return w
}

func (w Workload) exitedZero(pod *corev1.Pod) bool {
	ended := w.exitOf(pod)
	return pod.DeletionTimestamp == nil && ended != nil && ended.ExitCode == 0
}

// exitOf says how the workload's own container ended, if it has. The host may have added a sidecar that runs on.
func (w Workload) exitOf(pod *corev1.Pod) *corev1.ContainerStateTerminated {
	own := w.Template().Spec.Containers
	for _, status := range pod.Status.ContainerStatuses {
		if len(own) == 1 && status.Name == own[0].Name {
			return status.State.Terminated
		}
	}
	return nil
}

func (o *Observer) deployment(d *appsv1.Deployment) Workload {
	const revision = "deployment.kubernetes.io/revision"
	w := Workload{Object: d, Verdict: judgeDeployment(d)}
	for _, set := range o.replicaSets.Items() {
		switch {
		case !metav1.IsControlledBy(set, d):
		// The template is compared too, because the revision is brought up to date a moment after it.
		case set.Annotations[revision] == d.Annotations[revision] && sameTemplate(set, d):
			w.Current, w.creator = o.podsOf(set), set.UID
		default:
			w.Old = append(w.Old, o.podsOf(set)...)
		}
	}
	return w
}

func sameTemplate(set *appsv1.ReplicaSet, d *appsv1.Deployment) bool {
	return equality.Semantic.DeepEqual(set.Spec.Template.Spec, d.Spec.Template.Spec) &&
		maps.Equal(set.Spec.Template.Annotations, d.Spec.Template.Annotations)
}

func (o *Observer) podsOf(owner metav1.Object) []*corev1.Pod {
	return slices.DeleteFunc(o.Pods.Items(), func(pod *corev1.Pod) bool { return !metav1.IsControlledBy(pod, owner) })
}

func (o *Observer) allEvents(ctx context.Context) []*corev1.Event {
	_ = o.events.Load(ctx) // a diagnosis works without them
	return o.events.Items()
}

// eventsOf returns the events of some objects, oldest first.
func (o *Observer) eventsOf(ctx context.Context, uids ...types.UID) []*corev1.Event {
	return kube.OldestFirst(slices.DeleteFunc(o.allEvents(ctx), func(e *corev1.Event) bool { return !slices.Contains(uids, e.InvolvedObject.UID) }))
}

// Template is what the workload makes its pods from.
func (w Workload) Template() corev1.PodTemplateSpec {
	switch typed := w.Object.(type) {
	case *appsv1.Deployment:
		return typed.Spec.Template
	case *appsv1.StatefulSet:
		return typed.Spec.Template
	case *batchv1.Job:
		return typed.Spec.Template
	}
	return corev1.PodTemplateSpec{}
}

package rollout

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

const namespace = "karmada-system"

// A wait is an observer that awaits one workload on a fake host.
type wait struct {
	t     *testing.T
	host  *fake.Clientset
	ended chan error

	mu     sync.Mutex
	status engine.Status
}

func awaiting(t *testing.T, workload kube.Object, others ...kube.Object) *wait {
	w := &wait{t: t, host: fake.NewSimpleClientset(workload), ended: make(chan error, 1)}
	observer, applied := Observe(t.Context(), &kube.Cluster{Interface: w.host}, namespace, kube.Selector{}), workload.DeepCopyObject().(kube.Object)
	synctest.Wait()
	w.put(others...)
	go func() { w.ended <- observer.await(t.Context(), applied, w) }()
	return w
}

func (w *wait) Report(status engine.Status) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.status = status
}

// put changes the host without a request of the observer's.
func (w *wait) put(objects ...kube.Object) {
	w.t.Helper()
	for _, object := range objects {
		manifest, _ := kube.Manifest(object)
		resource, _ := meta.UnsafeGuessKindToResource(manifest.GroupVersionKind())
		if w.host.Tracker().Update(resource, object, namespace) != nil {
			if err := w.host.Tracker().Add(object); err != nil {
				w.t.Fatal(err)
			}
		}
		synctest.Wait()
	}
}

func (w *wait) wantWaiting(detail string) {
	w.t.Helper()
	synctest.Wait()
	if len(w.ended) > 0 {
		w.t.Fatalf("ended with %v, want it to wait", <-w.ended)
	}
	if !strings.Contains(w.status.Detail, detail) {
		w.t.Fatalf("shows %+v, want %q", w.status, detail)
	}
}

// wantEnd takes "" for success.
func (w *wait) wantEnd(cause string) error {
	w.t.Helper()
	synctest.Wait()
	if len(w.ended) == 0 {
		w.t.Fatalf("still waits, with %+v", w.status)
	}
	err := <-w.ended
	if (err == nil) != (cause == "") || err != nil && !strings.Contains(err.Error(), cause) {
		w.t.Fatalf("ended with %v, want %q", err, cause)
	}
	return err
}

func named(name string, owner metav1.Object) metav1.ObjectMeta {
	object := metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name)}
	if owner != nil {
		object.OwnerReferences = []metav1.OwnerReference{{UID: owner.GetUID(), Controller: new(true)}}
	}
	return object
}

func podOf(owner metav1.Object, name string, status corev1.PodStatus) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: named(name, owner), Spec: corev1.PodSpec{NodeName: "node1"}, Status: status}
	if _, once := owner.(*batchv1.Job); once {
		pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	}
	return pod
}

func inState(phase corev1.PodPhase, state corev1.ContainerState) corev1.PodStatus {
	return corev1.PodStatus{Phase: phase, ContainerStatuses: []corev1.ContainerStatus{{Name: "main", ContainerID: "1", State: state}}}
}

func exited(phase corev1.PodPhase, code int32, reason, message string) corev1.PodStatus {
	return inState(phase, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, Message: message}})
}

var (
	ready    = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	creating = inState(corev1.PodPending, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}})
	killed   = exited(corev1.PodRunning, 137, "OOMKilled", "")
)

func rollingOut() (d *appsv1.Deployment, current, old *appsv1.ReplicaSet) {
	d = &appsv1.Deployment{ObjectMeta: named("scheduler", nil), Status: appsv1.DeploymentStatus{Replicas: 1, UpdatedReplicas: 1}}
	current, old = &appsv1.ReplicaSet{ObjectMeta: named("new", d)}, &appsv1.ReplicaSet{ObjectMeta: named("old", d)}
	old.Spec.Template.Spec.PriorityClassName = "earlier"
	return d, current, old
}

func TestOnlyAWorkloadsCurrentPodsAreHeard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, current, old := rollingOut()
		w := awaiting(t, d, current, old,
			podOf(nil, "stranger", killed),
			podOf(old, "earlier", killed),
			podOf(current, "evicted", exited(corev1.PodFailed, 137, "OOMKilled", "")),
			podOf(current, "ours", creating))
		w.wantWaiting("starting pod ours")
		w.put(podOf(current, "ours", ready))
		w.wantWaiting("0 of 1 pods are available") // pods never decide
		d.Status.AvailableReplicas = 1
		w.put(d)
		_ = w.wantEnd("")
	})
}

func TestRolloutFails(t *testing.T) {
	for cause, change := range map[string]func(*wait, *appsv1.Deployment, *appsv1.ReplicaSet){
		"scheduler: pod ours ran out of memory": func(w *wait, _ *appsv1.Deployment, set *appsv1.ReplicaSet) { w.put(podOf(set, "ours", killed)) },
		"scheduler failed (ProgressDeadlineExceeded": func(w *wait, d *appsv1.Deployment, _ *appsv1.ReplicaSet) {
			d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentProgressing, Reason: "ProgressDeadlineExceeded"}}
			w.put(d)
		},
		"scheduler was deleted": func(w *wait, d *appsv1.Deployment, _ *appsv1.ReplicaSet) {
			_ = w.host.AppsV1().Deployments(namespace).Delete(t.Context(), d.Name, metav1.DeleteOptions{})
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			d, current, _ := rollingOut()
			w := awaiting(t, d, current)
			w.wantWaiting("")
			change(w, d, current)
			_ = w.wantEnd(cause)
		})
	}
}

func TestClockPausesWhileTheKubeletPulls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, current, _ := rollingOut()
		about := corev1.ObjectReference{UID: "ours"}
		w := awaiting(t, d, current, podOf(current, "ours", creating), &corev1.Event{ObjectMeta: named("1", nil), InvolvedObject: about, Reason: "Pulling"})
		if w.wantWaiting("node node1 is pulling"); !w.status.Paused {
			t.Error("the clock runs")
		}
		w.put(&corev1.Event{ObjectMeta: named("2", nil), InvolvedObject: about, Reason: "Pulled", Message: "Successfully pulled image"})
		if w.wantWaiting("starting pod"); w.status.Paused {
			t.Error("the clock stays paused")
		}
	})
}

func TestJobThatFailedOnceAndThenCompletedIsDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job := &batchv1.Job{ObjectMeta: named("prepare", nil)}
		w := awaiting(t, job, podOf(job, "first", killed)) // a pod's phase lags behind its container
		w.wantWaiting("OOMKilled")
		job.Status.Failed = 1
		w.put(podOf(job, "first", exited(corev1.PodFailed, 137, "OOMKilled", "")), job, podOf(job, "second", creating))
		w.wantWaiting("starting pod second")
		job.Status.Conditions = jobCondition(batchv1.JobComplete, "")
		w.put(job)
		_ = w.wantEnd("")
	})
}

func TestJobThatFailedForGoodFails(t *testing.T) {
	for code, cause := range map[int32]string{1: "prepare failed (BackoffLimitExceeded: ): pod last exited with code 1", manifests.NoRetryExitCode: "old data"} {
		synctest.Test(t, func(t *testing.T) {
			job := &batchv1.Job{ObjectMeta: named("prepare", nil), Status: batchv1.JobStatus{Conditions: jobCondition(batchv1.JobFailed, "BackoffLimitExceeded")}}
			job.Spec.Template.Spec.Containers = []corev1.Container{{Name: "main"}}
			err := awaiting(t, job, podOf(job, "last", exited(corev1.PodFailed, code, "Error", "old data\nChoose."))).wantEnd(cause)
			if verdict, is := errors.AsType[*JobError](err); is != (code == manifests.NoRetryExitCode) || is && verdict.Hint != "Choose." {
				t.Errorf("exit code %d gave %#v", code, err)
			}
		})
	}
}

func TestBrokenPodOfAnEarlierRevisionIsClearedAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		set := &appsv1.StatefulSet{ObjectMeta: named("etcd", nil), Status: appsv1.StatefulSetStatus{CurrentRevision: "a", UpdateRevision: "b"}}
		w := awaiting(t, set, podOf(set, "etcd-0", ready), podOf(set, "etcd-1", killed))
		w.wantWaiting("up to date")
		if left, _ := w.host.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{}); len(left.Items) != 1 || left.Items[0].Name != "etcd-0" {
			t.Errorf("left %v", left.Items)
		}
	})
}

func TestTheWaitForReplacedPodsNeverGivesUpSilently(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, current, old := rollingOut()
		lost := podOf(old, "earlier", inState(corev1.PodRunning, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}))
		lost.Status.ContainerStatuses[0].Ready = true
		lost.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}}
		w := &wait{t: t, host: fake.NewSimpleClientset(d, current, old, lost)}
		observer := Observe(t.Context(), &kube.Cluster{Interface: w.host}, namespace, kube.Selector{})
		for limit, paused := range map[time.Duration]bool{time.Second: true, time.Hour: false} {
			limited, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			if err := observer.AwaitOldPods(limited, d.Name, w); err == nil || w.status.Paused != paused || !strings.Contains(w.status.Problem, "earlier") {
				t.Errorf("after %s it returns %v, with %+v", limit, err, w.status)
			}
		}
		if err := observer.AwaitReachableOldPods(t.Context(), d.Name, w); err != nil {
			t.Error(err)
		}
		time.AfterFunc(time.Minute, func() { _ = w.host.CoreV1().Pods(namespace).Delete(t.Context(), "earlier", metav1.DeleteOptions{}) })
		if err := observer.AwaitOldPods(t.Context(), d.Name, w); err != nil || w.status.Paused {
			t.Errorf("got %v, with %+v", err, w.status)
		}
	})
}

func TestRequestsDoNotGrowWithTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, current, _ := rollingOut()
		w := awaiting(t, d, current, podOf(current, "ours", exited(corev1.PodRunning, 1, "Error", "")))
		w.wantWaiting("exited with code 1")
		atFirst := len(w.host.Actions())
		for range 100 { // each change makes the wait look at the crash again
			time.Sleep(time.Minute)
			w.put(podOf(nil, "stranger", ready))
		}
		w.wantWaiting("exited with code 1")
		if atLast, listsWatchesAndOneLog := len(w.host.Actions()), 7+7+1; atFirst != listsWatchesAndOneLog || atLast != atFirst {
			t.Errorf("%d requests at first, %d after 100 minutes", atFirst, atLast)
		}
	})
}

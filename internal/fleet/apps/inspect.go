package apps

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karmada-install/karmada-install/internal/controlplane/diagnose"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/report"
)

const (
	// mostExplained is how many pods that are not ready get their events read. More would say the same.
	mostExplained = 3
	// startTime is how long a pod that shows no error may take to become ready.
	startTime = 5 * time.Minute
)

// memberWorkload has the fields that workloads have in common.
type memberWorkload struct {
	Spec struct {
		Selector *metav1.LabelSelector `json:"selector"`
	} `json:"spec"`
	Status struct {
		Conditions []struct {
			Type    string `json:"type"`
			Status  string `json:"status"`
			Reason  string `json:"reason"`
			Message string `json:"message"`
		} `json:"conditions"`
	} `json:"status"`
}

// inspection is one look at an object on its member.
type inspection struct {
	cluster *kube.Cluster
	member  string
	now     time.Time
}

// inspect reads a member's object, with its pods and their events below it.
func (r *reader) inspect(ctx context.Context, f *fleet, s *subject, name string) (*report.Link, error) {
	link := &report.Link{Type: report.ObjectLink, Name: s.Kind + " " + s.Name, Verdict: fine}
	mapping, err := r.karmada.Mapping(s.ref.GroupKind, s.APIVersion)
	if mapping == nil {
		return nil, cmp.Or(err, fmt.Errorf("Karmada has no kind %s", s.Kind))
	}
	return link, r.onMember(ctx, f.members[name], func(ctx context.Context, cluster *kube.Cluster) error {
		live, err := objects.Find(ctx, cluster.Dynamic.Resource(mapping.Resource).Namespace(s.Namespace), s.Name)
		if live == nil {
			link.Verdict = report.Unused.Because("", "it is not on the member")
			return err
		}
		in := inspection{cluster: cluster, member: name}
		if in.now, err = cluster.Now(ctx); err != nil {
			return err
		}
		return in.describe(ctx, live, link)
	})
}

func (in inspection) describe(ctx context.Context, live *unstructured.Unstructured, link *report.Link) error {
	workload, err := objects.Decode[memberWorkload](live)
	if err != nil { // its kind uses those names for other things
		workload = &memberWorkload{}
	}
	pods, err := in.podsOf(ctx, live, workload.Spec.Selector)
	if err != nil {
		return err
	}
	explained := 0
	for _, pod := range pods {
		below := link.Add(report.PodLink, "Pod "+pod.Name, report.OK.Because("", "ready on node %s", pod.Spec.NodeName))
		switch {
		case pod.Status.Phase == corev1.PodSucceeded:
			below.Cause = "completed"
		case pod.DeletionTimestamp != nil:
			below.Verdict = report.Unused.Because("", "stopping")
		case kube.PodReady(pod):
		case explained < mostExplained:
			explained++
			in.explainPod(ctx, pod, below)
		default:
			below.Verdict = report.Unused.Because("", "not ready")
		}
	}

	for _, condition := range workload.Status.Conditions {
		switch {
		case condition.Type == string(appsv1.DeploymentReplicaFailure) && condition.Status == string(metav1.ConditionTrue):
			link.Verdict = in.refusal(condition.Message)
		case condition.Reason == "ProgressDeadlineExceeded" && link.State == report.OK:
			link.Verdict = report.Problem.Because(report.NotReady, "its rollout has passed its deadline").WithFix("Look at its pods on " + in.member + ".")
		}
	}
	// The other kinds tell of trouble only in an event. That is still so if nothing has happened since.
	if objects.RefOf(live).GroupKind != objects.DeploymentKind {
		if all := eventsOf(ctx, in.cluster, live.GetNamespace(), live.GetUID()); len(all) > 0 && all[len(all)-1].Type == corev1.EventTypeWarning {
			last := all[len(all)-1]
			addEvent(link, last)
			if last.Reason == "FailedCreate" && in.now.Sub(live.GetCreationTimestamp().Time) >= settleTime {
				link.Verdict = in.refusal(last.Message)
			}
		}
	}
	return nil
}

// podsOf has the pods that are not ready first, the oldest of them at the top, and those that have failed for good last.
func (in inspection) podsOf(ctx context.Context, live *unstructured.Unstructured, selector *metav1.LabelSelector) (pods []*corev1.Pod, err error) {
	var options metav1.ListOptions
	switch {
	case objects.RefOf(live).GroupKind == objects.PodKind:
		options.FieldSelector = kube.Named(live.GetName()).Fields
	case selector == nil || len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 || live.GetNamespace() == "" || live.GetKind() == "PodDisruptionBudget":
		return nil, nil
	default:
		options.LabelSelector = metav1.FormatLabelSelector(selector)
	}
	list, err := in.cluster.CoreV1().Pods(live.GetNamespace()).List(ctx, options)
	if err != nil {
		return nil, err
	}
	for i, pod := range list.Items {
		// Another workload's pods may have the same labels. Those of Kubernetes' own kinds are named after their owner.
		if live.GroupVersionKind().Group != appsv1.GroupName || isOwnedBy(&pod, live) {
			pods = append(pods, &list.Items[i])
		}
	}
	rank := func(pod *corev1.Pod) int {
		return slices.Index([]bool{pod.Status.Phase != corev1.PodFailed && !kube.PodReady(pod), pod.Status.Phase != corev1.PodFailed, true}, true)
	}
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(rank(a)-rank(b), a.CreationTimestamp.Compare(b.CreationTimestamp.Time))
	})
	return pods, nil
}

func isOwnedBy(pod *corev1.Pod, workload *unstructured.Unstructured) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && (owner.UID == workload.GetUID() || owner.Name == workload.GetName()+"-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
}

var exceededQuota = regexp.MustCompile(`(exceeded|failed) quota: ([^,:]+)[,:] (.*)`)

// refusal explains the API server's message when it would not create a pod.
func (in inspection) refusal(message string) report.Verdict {
	reason := diagnose.Shorten(afterLast(message, " is forbidden: "))
	if parts := exceededQuota.FindStringSubmatch(reason); parts != nil {
		return report.Problem.Because(report.PodsRefused, "%s quota %q: %s", parts[1], parts[2], parts[3]).
			WithFix(fmt.Sprintf("Raise ResourceQuota %s on %s, or change the workload's replicas or requests to fit it.", parts[2], in.member))
	}
	return report.Problem.Because(report.PodsRefused, "its pods are refused: %s", reason).
		WithFix("Change the template so that " + in.member + " admits its pods, or create there what they need.")
}

func (in inspection) explainPod(ctx context.Context, pod *corev1.Pod, link *report.Link) {
	evidence := diagnose.Evidence{Pod: pod, Events: eventsOf(ctx, in.cluster, pod.Namespace, pod.UID)}
	if crash, crashed := diagnose.LastCrash(pod); crashed {
		options := &corev1.PodLogOptions{Container: crash.Container, Previous: crash.Previous, TailLines: new(int64(100)), LimitBytes: new(int64(64 << 10))}
		log, err := in.cluster.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).DoRaw(ctx)
		if evidence.Log = string(log); err != nil || strings.HasPrefix(evidence.Log, "unable to retrieve container logs") {
			evidence.Log = "its log cannot be read"
		}
	}
	link.Verdict = podVerdict(evidence, in.member, in.now)
	for _, event := range evidence.Events {
		if event.Type == corev1.EventTypeWarning {
			addEvent(link, event)
		}
	}
}

func addEvent(to *report.Link, event *corev1.Event) {
	to.Add(report.EventLink, event.Reason, report.Unused.Because("", "%s", diagnose.Shorten(event.Message)))
}

// podVerdict judges a pod that is not ready.
func podVerdict(e diagnose.Evidence, member string, now time.Time) report.Verdict {
	pod, finding := e.Pod, diagnose.Pod(e)
	age := now.Sub(pod.CreationTimestamp.Time)
	verdict := report.Progressing.Because(report.NotReady, "%s", finding.Cause)
	switch unreadySince, wasReady := becameUnready(pod); {
	case pod.Status.Phase == corev1.PodFailed: // its owner replaces it, or fails
		verdict.State = report.Unused
		if pod.Status.Message != "" {
			verdict.Cause = diagnose.Shorten(pod.Status.Message)
		}
	case finding.Severity == fault.Pulling:
		verdict.Reason = report.Pulling
	case finding.Severity >= fault.Warning && age >= settleTime:
		verdict.State = report.Problem
		verdict.Reason, verdict.Fix = podFault(e, member)
	case wasReady && now.Sub(unreadySince) >= settleTime:
		if !strings.Contains(finding.Cause, "is not ready: ") {
			verdict.Cause = fmt.Sprintf("pod %s on node %s is no longer ready", pod.Name, pod.Spec.NodeName)
		}
		fallthrough
	case !wasReady && age >= startTime:
		verdict.State, verdict.Fix = report.Problem, "Check its readiness probe, its log and its node on "+member+"."
	}
	return verdict
}

// becameUnready tells a pod that has lost its readiness from one that has never had it.
func becameUnready(pod *corev1.Pod) (time.Time, bool) {
	for _, condition := range pod.Status.Conditions {
		if changed := condition.LastTransitionTime.Time; condition.Type == corev1.PodReady {
			return changed, slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
				return status.State.Running != nil && changed.After(status.State.Running.StartedAt.Time)
			})
		}
	}
	return time.Time{}, false
}

func podFault(e diagnose.Evidence, member string) (report.Reason, string) {
	isWaiting := func(reasons ...string) bool {
		return slices.ContainsFunc(slices.Concat(e.Pod.Status.InitContainerStatuses, e.Pod.Status.ContainerStatuses), func(status corev1.ContainerStatus) bool {
			return status.State.Waiting != nil && slices.Contains(reasons, status.State.Waiting.Reason)
		})
	}
	_, crashed := diagnose.LastCrash(e.Pod)
	switch {
	case e.Pod.Spec.NodeName == "":
		return report.PodUnschedulable, "Lower its requests, relax its node selection, or give " + member + " more nodes or the volume that it claims."
	case isWaiting("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"):
		return report.ImagePullFailed, "Correct the image in the template or its overrides, and check that " + member + " reaches its registry and has its pull secret."
	case crashed:
		return report.PodCrashed, "Read the pod's log on " + member + ", and correct the template."
	case isWaiting("CreateContainerConfigError") || slices.ContainsFunc(e.Events, func(event *corev1.Event) bool { return event.Reason == "FailedMount" }):
		return report.MissingDependency, "Create in Karmada what the pod needs, and have it sent to " + member + ": select it in a policy, or set propagateDeps."
	}
	return report.NotReady, "Describe the pod on " + member + "."
}

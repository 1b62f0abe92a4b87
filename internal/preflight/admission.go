package preflight

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/diagnose"
	"github.com/karmada-install/karmada-install/internal/plan"
)

// admission tries each of our pods in a server-side dry run.
func (s Subject) admission(ctx context.Context) []Finding {
	namespace := s.Plan.Config.Namespace()
	if s.Host.Namespace == nil {
		// A dry run needs a namespace. A plain one shows the rules that a new one would get.
		if namespace = metav1.NamespaceDefault; !s.isPlain(ctx, namespace) {
			return nil
		}
	}
	pods := map[string]corev1.PodTemplateSpec{}
	for _, name := range s.Plan.Config.Enabled() {
		pods[string(name)] = s.Plan.Pod(name)
	}
	if s.Plan.EtcdOnHostPath() && (s.Stored == nil || !s.Stored.HoldsData) {
		job := s.Plan.PrepareJob(0)
		pods[job.Name] = job.Spec.Template
	}

	names := slices.Sorted(maps.Keys(pods))
	refusals := make([]error, len(names))
	var group sync.WaitGroup
	for i, name := range names {
		group.Go(func() { refusals[i] = s.Cluster.DryRunPod(ctx, namespace, pods[name]) })
	}
	group.Wait()

	var findings []Finding
	for i, err := range refusals {
		if !isPolicyRefusal(err) {
			continue
		}
		refusal := diagnose.Refusal(strings.Replace(err.Error(), "dry-run-", names[i], 1))
		// One rule usually refuses many pods; the first says enough.
		if !slices.ContainsFunc(findings, func(f Finding) bool { return f.Remedy == refusal.Hint }) {
			findings = append(findings, blocker("%s: %s", names[i], refusal.Cause).remedy("%s", refusal.Hint)...)
		}
	}
	return findings
}

// isPolicyRefusal leaves out what other checks judge better, and a service account that is a moment from existing.
func isPolicyRefusal(err error) bool {
	if !apierrors.IsForbidden(err) && !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) {
		return false
	}
	return !slices.ContainsFunc([]string{"cannot create resource", "exceeded quota", "service account", "being terminated"}, func(words string) bool {
		return strings.Contains(err.Error(), words)
	})
}

func (s Subject) isPlain(ctx context.Context, name string) bool {
	namespace, err := s.Cluster.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if err != nil || len(namespace.Labels) > 1 { // every namespace is labelled with its name
		return false
	}
	quotas, err := s.Cluster.CoreV1().ResourceQuotas(name).List(ctx, metav1.ListOptions{})
	if err != nil || len(quotas.Items) > 0 {
		return false
	}
	ranges, err := s.Cluster.CoreV1().LimitRanges(name).List(ctx, metav1.ListOptions{})
	return err == nil && len(ranges.Items) == 0
}

// quota adds up all our pods, which a dry run of one at a time cannot.
func (s Subject) quota(ctx context.Context) []Finding {
	if s.Host.Namespace == nil {
		return nil
	}
	namespace := s.Host.Namespace.Name
	quotas, err := s.Cluster.CoreV1().ResourceQuotas(namespace).List(ctx, metav1.ListOptions{})
	if err != nil || len(quotas.Items) == 0 {
		return nil
	}
	running, err := s.Cluster.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{
		LabelSelector: plan.Ours, FieldSelector: "status.phase!=Failed,status.phase!=Succeeded",
	})
	if err != nil {
		return nil
	}
	need := corev1.ResourceList{}
	for _, name := range s.Plan.Config.Enabled() {
		addUsage(need, s.Plan.Pod(name).Spec, int64(s.Plan.Config.Component(name).Replicas))
	}
	for _, pod := range running.Items {
		addUsage(need, pod.Spec, -1)
	}

	var findings []Finding
	for _, quota := range quotas.Items {
		if len(quota.Spec.Scopes) > 0 || quota.Spec.ScopeSelector != nil {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
			left, needed := quota.Spec.Hard[name].DeepCopy(), need[name]
			if left.Sub(quota.Status.Used[name]); needed.Sign() > 0 && needed.Cmp(left) > 0 {
				findings = append(findings, blocker("the quota %s leaves %s of %s, and Karmada needs %s more", quota.Name, &left, name, &needed).
					remedy("Raise the ResourceQuota, or set the components' resources in the config file to fit it.")...)
			}
		}
	}
	return findings
}

// addUsage counts pods under every name that a quota may use.
func addUsage(total corev1.ResourceList, pod corev1.PodSpec, count int64) {
	add := func(amount resource.Quantity, names ...corev1.ResourceName) {
		amount = amount.DeepCopy()
		amount.Mul(count)
		for _, name := range names {
			sum := total[name]
			sum.Add(amount)
			total[name] = sum
		}
	}
	add(resource.MustParse("1"), corev1.ResourcePods, "count/pods")
	for _, container := range pod.Containers {
		for name, amount := range container.Resources.Requests {
			add(amount, name, "requests."+name)
		}
		for name, amount := range container.Resources.Limits {
			add(amount, "limits."+name)
		}
	}
}

package preflight

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane/diagnose"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// quota adds up all that the install would create, which a dry run of one pod at a time cannot.
func (s Subject) quota(ctx context.Context) []fault.Finding {
	if s.Host.Namespace == nil {
		return nil
	}
	namespace := s.Host.Namespace.Name
	quotas, err := s.Cluster.CoreV1().ResourceQuotas(namespace).List(ctx, metav1.ListOptions{})
	if len(quotas.Items) == 0 && err == nil {
		return nil
	}
	var findings []fault.Finding
	need := s.usageToCome(ctx)
	for _, quota := range quotas.Items {
		if len(quota.Spec.Scopes) == 0 && quota.Spec.ScopeSelector == nil {
			findings = append(findings, shortfall(quota, need)...)
		}
	}
	// Only the server can judge a quota with scopes, or one that the user may not read. Once the pods run, one more proves nothing.
	if len(findings) == 0 && s.Stored == nil {
		findings = s.tryPods(ctx, namespace, func(err error) bool { return strings.Contains(err.Error(), "exceeded quota") })
	}
	for i, finding := range findings {
		if slices.ContainsFunc(quotas.Items, func(quota corev1.ResourceQuota) bool {
			return isForPriorityClass(quota) && strings.Contains(finding.Cause, "exceeded quota: "+quota.Name+",")
		}) {
			findings[i].Hint = "That quota is for some priority classes only. " + diagnose.PriorityClassHint
		}
	}
	return findings
}

func isForPriorityClass(quota corev1.ResourceQuota) bool {
	return quota.Spec.ScopeSelector != nil && slices.ContainsFunc(quota.Spec.ScopeSelector.MatchExpressions, func(scope corev1.ScopedResourceSelectorRequirement) bool {
		return scope.ScopeName == corev1.ResourceQuotaScopePriorityClass
	})
}

func shortfall(quota corev1.ResourceQuota, need usage) []fault.Finding {
	var short []string
	for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
		left, needed := quota.Spec.Hard[name].DeepCopy(), need[name]
		left.Sub(quota.Status.Used[name])
		if needed.Sign() > 0 && needed.Cmp(left) > 0 {
			short = append(short, string(name)+" ("+needed.String()+" needed, "+left.String()+" left)")
		}
	}
	if len(short) == 0 {
		return nil
	}
	return blocker("the ResourceQuota %s leaves too little of %s", quota.Name, strings.Join(short, ", ")).
		hint("Raise it, or fit it: the components' resources are in the config file, and --karmada-apiserver-service-type picks the kind of Service.")
}

// usage has amounts under every name that a quota may use.
type usage corev1.ResourceList

// usageToCome leaves out what the quota already counts.
func (s Subject) usageToCome(ctx context.Context) usage {
	running, err := s.Cluster.CoreV1().Pods(s.Host.Namespace.Name).List(ctx, metav1.ListOptions{
		LabelSelector: manifests.ManagedSelector, FieldSelector: "status.phase!=Failed,status.phase!=Succeeded",
	})
	if err != nil {
		return nil
	}
	need := usage{}
	for _, name := range s.Manifests.Config.Enabled() {
		need.addPods(s.Manifests.Pod(name).Spec, int64(s.Manifests.Config.Component(name).Replicas))
	}
	for _, pod := range running.Items {
		need.addPods(pod.Spec, -1)
	}
	if s.Stored == nil {
		for _, object := range s.Manifests.HostObjects() {
			need.addObject(object)
		}
	}
	return need
}

var one = resource.MustParse("1")

func (u usage) add(amount resource.Quantity, times int64, names ...corev1.ResourceName) {
	amount = amount.DeepCopy()
	amount.Mul(times)
	for _, name := range names {
		sum := u[name]
		sum.Add(amount)
		u[name] = sum
	}
}

func (u usage) addPods(pod corev1.PodSpec, count int64) {
	u.add(one, count, corev1.ResourcePods, "count/pods")
	for _, container := range pod.Containers {
		// A limit with no request is the request too.
		requests := corev1.ResourceList{}
		maps.Copy(requests, container.Resources.Limits)
		maps.Copy(requests, container.Resources.Requests)
		for name, amount := range requests {
			u.add(amount, count, name, "requests."+name)
		}
		for name, amount := range container.Resources.Limits {
			u.add(amount, count, "limits."+name)
		}
	}
}

func (u usage) addObject(object kube.Object) {
	switch typed := object.(type) {
	case *corev1.Secret:
		u.add(one, 1, corev1.ResourceSecrets, "count/secrets")
	case *corev1.Service:
		u.add(one, 1, corev1.ResourceServices, "count/services")
		if typed.Spec.Type == corev1.ServiceTypeNodePort {
			u.add(one, 1, corev1.ResourceServicesNodePorts)
		}
		if typed.Spec.Type == corev1.ServiceTypeLoadBalancer {
			u.add(one, 1, corev1.ResourceServicesNodePorts, corev1.ResourceServicesLoadBalancers)
		}
	}
}

package preflight

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane/diagnose"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// admission tries each of the install's pods in a server-side dry run.
func (s Subject) admission(ctx context.Context) []fault.Finding {
	namespace := s.Host.dryRunNamespace()
	if s.Host.Namespace != nil {
		return s.tryPods(ctx, namespace, isPolicyRefusal)
	}
	// A new namespace gets none of this one's quotas, and may not get its other rules.
	findings := s.tryPods(ctx, namespace, func(err error) bool { return isPolicyRefusal(err) && !strings.Contains(err.Error(), "failed quota") })
	if len(findings) > 0 && !s.isPlain(ctx, namespace) {
		for i := range findings {
			findings[i].Severity, findings[i].Cause = fault.Warning, "in namespace default, which has rules of its own, "+findings[i].Cause
		}
	}
	return findings
}

// tryPods reports the refusals that count.
func (s Subject) tryPods(ctx context.Context, namespace string, counts func(error) bool) []fault.Finding {
	pods := map[string]corev1.PodTemplateSpec{}
	for _, name := range s.Manifests.Config.Enabled() {
		pods[string(name)] = s.Manifests.Pod(name)
	}
	if s.Manifests.EtcdOnHostPath() && (s.Stored == nil || !s.Stored.HoldsData) {
		job := s.Manifests.PrepareJob(0)
		pods[job.Name] = job.Spec.Template
	}

	names := slices.Sorted(maps.Keys(pods))
	refusals := make([]error, len(names))
	var group sync.WaitGroup
	for i, name := range names {
		group.Go(func() { refusals[i] = s.Cluster.DryRunPod(ctx, namespace, pods[name]) })
	}
	group.Wait()

	var findings []fault.Finding
	for i, err := range refusals {
		if err == nil || !counts(err) {
			continue
		}
		refusal := diagnose.Refusal(strings.Replace(err.Error(), "dry-run-", names[i], 1))
		// One rule usually refuses many pods; the first says enough.
		if !slices.ContainsFunc(findings, func(f fault.Finding) bool { return f.Hint == refusal.Hint }) {
			findings = append(findings, blocker("%s: %s", names[i], refusal.Cause).hint("%s", refusal.Hint)...)
		}
	}
	return findings
}

// isPolicyRefusal leaves out what other checks judge better, and a service account that is a moment from existing.
func isPolicyRefusal(err error) bool {
	if strings.Contains(err.Error(), diagnose.NeedsScopedQuota) { // the API server reports this refusal as an internal error
		return true
	}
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
	ranges, err := s.Cluster.CoreV1().LimitRanges(name).List(ctx, metav1.ListOptions{})
	return err == nil && len(ranges.Items) == 0
}

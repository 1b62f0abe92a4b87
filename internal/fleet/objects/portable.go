package objects

import (
	"maps"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Portable copies an object without what belongs to the cluster it was read from. A test compares it with
// Karmada's prune package, which is not imported because it would link kubectl and kustomize.
func Portable(object *unstructured.Unstructured) *unstructured.Unstructured {
	copied := object.DeepCopy()
	delete(copied.Object, "status")
	delete(copied.Object, "metadata")
	copied.SetName(object.GetName())
	copied.SetNamespace(object.GetNamespace())
	copied.SetLabels(WithoutManagedKeys(object.GetLabels()))
	copied.SetAnnotations(WithoutManagedKeys(object.GetAnnotations()))

	remove := func(path ...string) { unstructured.RemoveNestedField(copied.Object, path...) }
	switch RefOf(object).GroupKind {
	case DeploymentKind:
		remove("metadata", "annotations", "deployment.kubernetes.io/revision")
		remove("metadata", "annotations", "deployment.kubernetes.io/revision-history")
	case ClaimKind:
		remove("metadata", "annotations", "volume.kubernetes.io/selected-node")
	case ServiceKind:
		if address, _, _ := unstructured.NestedString(object.Object, "spec", "clusterIP"); address != corev1.ClusterIPNone {
			remove("spec", "clusterIP")
			remove("spec", "clusterIPs")
		}
	case JobKind:
		if manual, _, _ := unstructured.NestedBool(object.Object, "spec", "manualSelector"); !manual {
			for _, label := range []string{"controller-uid", batchv1.ControllerUidLabel, "job-name", batchv1.JobNameLabel} {
				remove("spec", "selector", "matchLabels", label)
				remove("spec", "template", "metadata", "labels", label)
			}
		}
	case AccountKind:
		if secrets, found, _ := unstructured.NestedSlice(object.Object, "secrets"); found {
			copied.Object["secrets"] = slices.DeleteFunc(secrets, func(secret any) bool {
				fields, _ := secret.(map[string]any)
				name, _ := fields["name"].(string)
				return strings.HasPrefix(name, object.GetName()+"-token-")
			})
		}
	}
	return copied
}

// WithoutManagedKeys drops what a control plane left on an object: a stale claim would override the new one.
func WithoutManagedKeys(entries map[string]string) map[string]string {
	maps.DeleteFunc(entries, func(key, _ string) bool {
		return IsManagedKey(key) || slices.Contains(annotationsWhileHidden, key)
	})
	if len(entries) == 0 {
		return nil
	}
	return entries
}

// Reusable takes out of a portable copy of live what would be wrong on any other member. Karmada leaves that as it is on this one.
func Reusable(template, live *unstructured.Unstructured) *unstructured.Unstructured {
	if RefOf(live).GroupKind != ClaimKind {
		return template
	}
	if live.GetAnnotations()["pv.kubernetes.io/bound-by-controller"] != "" {
		unstructured.RemoveNestedField(template.Object, "spec", "volumeName")
	}
	annotations := template.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return strings.HasPrefix(key, "pv.kubernetes.io/") || strings.HasSuffix(key, "kubernetes.io/storage-provisioner")
	})
	template.SetAnnotations(WithoutManagedKeys(annotations))
	return template
}

package migrate

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/util"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/fleet/member"
)

// portable copies an object without what belongs to the cluster it was read from. A test compares it with
// Karmada's prune package, which is not imported because it would link kubectl and kustomize.
func portable(object *unstructured.Unstructured) *unstructured.Unstructured {
	copied := object.DeepCopy()
	delete(copied.Object, "status")
	delete(copied.Object, "metadata")
	copied.SetName(object.GetName())
	copied.SetNamespace(object.GetNamespace())
	copied.SetLabels(withoutManagedKeys(object.GetLabels()))
	copied.SetAnnotations(withoutManagedKeys(object.GetAnnotations()))

	remove := func(path ...string) { unstructured.RemoveNestedField(copied.Object, path...) }
	switch refOf(object).GroupKind {
	case deploymentKind:
		remove("metadata", "annotations", "deployment.kubernetes.io/revision")
		remove("metadata", "annotations", "deployment.kubernetes.io/revision-history")
	case claimKind:
		remove("metadata", "annotations", "volume.kubernetes.io/selected-node")
	case serviceKind:
		if address, _, _ := unstructured.NestedString(object.Object, "spec", "clusterIP"); address != corev1.ClusterIPNone {
			remove("spec", "clusterIP")
			remove("spec", "clusterIPs")
		}
	case jobKind:
		if manual, _, _ := unstructured.NestedBool(object.Object, "spec", "manualSelector"); !manual {
			for _, label := range []string{"controller-uid", batchv1.ControllerUidLabel, "job-name", batchv1.JobNameLabel} {
				remove("spec", "selector", "matchLabels", label)
				remove("spec", "template", "metadata", "labels", label)
			}
		}
	case accountKind:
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

// withoutManagedKeys drops what a control plane left on an object: a stale claim would override the new one.
func withoutManagedKeys(entries map[string]string) map[string]string {
	maps.DeleteFunc(entries, func(key, _ string) bool {
		return member.IsManagedKey(key) || key == stagedByAnnotation || key == demotedToAnnotation
	})
	if len(entries) == 0 {
		return nil
	}
	return entries
}

// differences lists the fields in which two objects differ, metadata and status apart. Values may be secret, and are left out.
func differences(a, b *unstructured.Unstructured) []string {
	left, right := portable(a).Object, portable(b).Object
	delete(left, "metadata")
	delete(right, "metadata")
	return differingPaths("", left, right)
}

// replacedMetadata lists the labels and annotations to which a template gives other values than live has.
func replacedMetadata(template, live *unstructured.Unstructured) []string {
	var paths []string
	compare := func(field string, planned, actual map[string]string) {
		for _, key := range slices.Sorted(maps.Keys(planned)) {
			if value, set := actual[key]; set && value != planned[key] && key != corev1.LastAppliedConfigAnnotation {
				paths = append(paths, "metadata."+field+"."+key)
			}
		}
	}
	template = portable(template)
	compare("labels", template.GetLabels(), live.GetLabels())
	compare("annotations", template.GetAnnotations(), live.GetAnnotations())
	return paths
}

func differingPaths(path string, a, b any) []string {
	left, leftIsMap := a.(map[string]any)
	right, rightIsMap := b.(map[string]any)
	if (leftIsMap || a == nil) && (rightIsMap || b == nil) {
		var paths []string
		for _, key := range sets.List(sets.KeySet(left).Union(sets.KeySet(right))) {
			paths = append(paths, differingPaths(strings.TrimPrefix(path+"."+key, "."), left[key], right[key])...)
		}
		return paths
	}
	first, firstIsList := a.([]any)
	second, secondIsList := b.([]any)
	if (firstIsList || a == nil) && (secondIsList || b == nil) && len(first) == len(second) {
		var paths []string
		for n := range first {
			paths = append(paths, differingPaths(fmt.Sprintf("%s[%d]", path, n), first[n], second[n])...)
		}
		return paths
	}
	if reflect.DeepEqual(a, b) {
		return nil
	}
	return []string{path}
}

// templateFrom is portable without what would be wrong on any other member. Karmada leaves that as it is on this one.
func (p *Plan) templateFrom(i *item, live *unstructured.Unstructured) *unstructured.Unstructured {
	template := portable(live)
	annotations := template.GetAnnotations()
	if i.GroupKind == claimKind && annotations["pv.kubernetes.io/bound-by-controller"] != "" {
		unstructured.RemoveNestedField(template.Object, "spec", "volumeName")
	}
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return i.GroupKind == claimKind && (strings.HasPrefix(key, "pv.kubernetes.io/") || strings.HasSuffix(key, "kubernetes.io/storage-provisioner")) ||
			len(p.members) > 1 && (key == corev1.LastAppliedConfigAnnotation || key == appsv1.DeprecatedTemplateGeneration)
	})
	template.SetAnnotations(withoutManagedKeys(annotations))
	return template
}

func (p *Plan) templateFor(i *item) *unstructured.Unstructured {
	template := p.templateFrom(i, i.live)
	if i.GroupKind == namespaceKind {
		// Or else Karmada would send it to every member, and adopt their namespaces of the same name.
		util.MergeLabel(template, skipAutoPropagation, "true")
	}
	if p.request.NoPolicy {
		util.MergeAnnotation(template, workv1alpha2.ResourceConflictResolutionAnnotation, workv1alpha2.ResourceConflictResolutionOverwrite)
	}
	return template
}

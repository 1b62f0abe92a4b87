package promote

import (
	"maps"
	"slices"

	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/util"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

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
	template = objects.Portable(template)
	compare("labels", template.GetLabels(), live.GetLabels())
	compare("annotations", template.GetAnnotations(), live.GetAnnotations())
	return paths
}

// templateFrom is what a member's copy has in common with the others.
func (p *Plan) templateFrom(live *unstructured.Unstructured) *unstructured.Unstructured {
	template := objects.Reusable(objects.Portable(live), live)
	if len(p.Members) > 1 {
		annotations := template.GetAnnotations()
		delete(annotations, corev1.LastAppliedConfigAnnotation)
		delete(annotations, appsv1.DeprecatedTemplateGeneration)
		template.SetAnnotations(objects.WithoutManagedKeys(annotations))
	}
	return template
}

func (p *Plan) templateFor(i *item) *unstructured.Unstructured {
	template := p.templateFrom(i.Live)
	if i.GroupKind == objects.NamespaceKind {
		// Or else Karmada would send it to every member, and adopt their namespaces of the same name.
		util.MergeLabel(template, objects.SkipAutoPropagation, "true")
	}
	if p.request.NoPolicy {
		util.MergeAnnotation(template, workv1alpha2.ResourceConflictResolutionAnnotation, workv1alpha2.ResourceConflictResolutionOverwrite)
	}
	return template
}

package objects

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/util"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/karmada-install/karmada-install/internal/kube"
)

// Overwrite is what Karmada would do to an object that a member has.
type Overwrite struct {
	// Applied is what Karmada would write. Current is the member's object, without what Karmada would leave alone.
	Applied, Current *unstructured.Unstructured
}

// Overwrite compares a Work's manifest with the member's object.
func (in *Interpreter) Overwrite(manifest, live *unstructured.Unstructured) (Overwrite, error) {
	applied, err := in.AsApplied(manifest, live)
	if err != nil {
		return Overwrite{}, fmt.Errorf("the retention rule for %s failed: %w", RefOf(live), err)
	}
	applied = Portable(applied)
	unstructured.RemoveNestedField(applied.Object, "metadata", "annotations", appsv1.DeprecatedTemplateGeneration)
	return Overwrite{applied, ManagedPart(live, applied)}, nil
}

// Paths names the fields that would change.
func (o Overwrite) Paths() []string { return DifferingPaths(o.Applied.Object, o.Current.Object) }

// ManagedPart leaves out the labels and annotations that belong to the member: those that Karmada has not set, and would not set.
func ManagedPart(live, wanted *unstructured.Unstructured) *unstructured.Unstructured {
	only := func(entries, wanted map[string]string, listedIn string) map[string]string {
		listed := strings.Split(live.GetAnnotations()[listedIn], ",")
		maps.DeleteFunc(entries, func(key, _ string) bool {
			_, isWanted := wanted[key]
			// Each API server counts a DaemonSet's generation itself.
			return !isWanted && !slices.Contains(listed, key) || key == appsv1.DeprecatedTemplateGeneration
		})
		return entries
	}
	part := Portable(live)
	part.SetLabels(only(part.GetLabels(), wanted.GetLabels(), workv1alpha2.ManagedLabels))
	part.SetAnnotations(only(part.GetAnnotations(), wanted.GetAnnotations(), workv1alpha2.ManagedAnnotation))
	return part
}

// ErasesStatus reports whether an update by Karmada would take away an object's status. A Work never has one,
// and only a status subresource or a retention rule keeps the member's.
func (in *Interpreter) ErasesStatus(on *Cluster, live *unstructured.Unstructured) bool {
	if on.HasStatusSubresource(live.GroupVersionKind()) || len(DifferingPaths(live.Object["status"], nil)) == 0 {
		return false
	}
	applied, err := in.AsApplied(live, live)
	return err != nil || len(DifferingPaths(applied.Object["status"], live.Object["status"])) > 0
}

// IsManaged reports whether a member's object has the label with which Karmada updates it under any policy.
func IsManaged(live metav1.Object) bool {
	return live.GetLabels()[util.ManagedByKarmadaLabel] == util.ManagedByKarmadaLabelValue
}

// WasPreserved reports whether Karmada has left a member's object behind. It then removes its label, but not this annotation.
func WasPreserved(live metav1.Object) bool {
	return !IsManaged(live) && live.GetAnnotations()[workv1alpha2.ResourceConflictResolutionAnnotation] != ""
}

// TakeOver gives one object on a member the label with which Karmada updates it. No policy then needs to overwrite whatever has that name.
func TakeOver(ctx context.Context, client dynamic.ResourceInterface, live metav1.Object) error {
	patch := kube.Metadata{UID: live.GetUID(), Labels: map[string]*string{util.ManagedByKarmadaLabel: new(util.ManagedByKarmadaLabelValue)}}
	_, err := client.Patch(ctx, live.GetName(), types.MergePatchType, patch.Patch(), PatchOptions)
	return IgnoreNotFound(err)
}

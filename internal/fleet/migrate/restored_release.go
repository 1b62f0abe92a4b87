package migrate

import (
	"context"
	"fmt"
	"maps"
	"slices"

	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/karmada-install/karmada-install/internal/controlplane/backup"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// RemoveWithdrawn removes the Works that the controllers would delete as they start, and the bindings that would make those again.
// Without its finalizer, a Work's deletion leaves its object on the member. No controller may run.
func RemoveWithdrawn(ctx context.Context, plane *member.ControlPlane) error {
	r, err := readRestored(ctx, plane)
	if err != nil {
		return err
	}
	var withdrawn []*memberObject
	for _, objects := range r.sent {
		for _, o := range objects {
			if o.withdrawn {
				withdrawn = append(withdrawn, o)
			}
		}
	}
	if err := r.removeWorks(ctx, withdrawn); err != nil {
		return err
	}
	return kube.Parallel(ctx, slices.Collect(maps.Values(r.bindings)), func(ctx context.Context, b *bindingSummary) error {
		client, needs := resourceBindings.in(r.karmada.Dynamic, b.name.Namespace), r.lastingNeeds(b)
		switch {
		case !r.lasts(b) || b.attached && len(needs) == 0 && len(b.requiredBy) > 0:
			return r.removeBinding(ctx, b)
		case equality.Semantic.DeepEqual(needs, b.requiredBy):
			return nil
		}
		_, err := client.Patch(ctx, b.name.Name, types.MergePatchType, kube.Patch(kube.Metadata{}, map[string][]workv1alpha2.BindingSnapshot{"requiredBy": needs}), patchOptions)
		return err
	})
}

// removeBinding also hides a template whose deletion has begun. Otherwise Karmada would send that once more, and then delete it on the members.
func (r *restored) removeBinding(ctx context.Context, b *bindingSummary) error {
	isEnding := r.templates[b.Ref] == "" || b.Namespace != "" && r.templates[Ref{GroupKind: namespaceKind, Name: b.Namespace}] == ""
	if client, served := r.karmada.clientFor(&memberObject{Ref: b.Ref, apiVersion: b.apiVersion}); served && isEnding {
		hidden := kube.Metadata{Labels: map[string]*string{holdLabel: new(restoreHold)}}.Patch()
		if _, err := client.Patch(ctx, b.Name, types.MergePatchType, hidden, patchOptions); ignoreNotFound(err) != nil {
			return fmt.Errorf("cannot hide %s from the policies: %w", b.Ref, err)
		}
	}
	return deleteNow(ctx, resourceBindings.in(r.karmada.Dynamic, b.name.Namespace), b.name.Name)
}

func (r *restored) removeWorks(ctx context.Context, objects []*memberObject) error {
	return kube.Parallel(ctx, objects, func(ctx context.Context, o *memberObject) error {
		if o.work == "" {
			return nil
		}
		return deleteNow(ctx, r.works(o.member), o.work)
	})
}

// deleteNow deletes an object without its finalizers.
func deleteNow(ctx context.Context, client dynamic.ResourceInterface, name string) error {
	_, err := client.Patch(ctx, name, types.MergePatchType, kube.Metadata{Finalizers: &[]string{}}.Patch(), patchOptions)
	if err == nil {
		err = client.Delete(ctx, name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	}
	if ignoreNotFound(err) != nil {
		return fmt.Errorf("cannot delete %s in the control plane: %w", name, err)
	}
	return nil
}

// ReleaseWorks lifts the suspension of the Works that have no binding. A binding's controller lifts it as it writes the Work from the current template.
func ReleaseWorks(ctx context.Context, karmada *kube.Cluster) error {
	works := karmada.Dynamic.Resource(workResource)
	var held []cache.ObjectName
	unbound := fmt.Sprintf("!%s,!%s", workv1alpha2.ResourceBindingPermanentIDLabel, workv1alpha2.ClusterResourceBindingPermanentIDLabel)
	err := kube.Each(ctx, works, metav1.ListOptions{LabelSelector: unbound}, func(work *unstructured.Unstructured) error {
		if work.GetAnnotations()[backup.HeldAnnotation] != "" {
			held = append(held, cache.MetaObjectToName(work))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return kube.Parallel(ctx, held, func(ctx context.Context, work cache.ObjectName) error {
		_, err := works.Namespace(work.Namespace).Patch(ctx, work.Name, types.MergePatchType, backup.ReleasePatch(), patchOptions)
		return ignoreNotFound(err)
	})
}

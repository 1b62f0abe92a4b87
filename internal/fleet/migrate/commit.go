package migrate

import (
	"context"
	"fmt"
	"slices"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Commit hands every template to its policy. From its first write on, nothing is reverted: a rerun finishes the job.
func (p *Promotion) Commit(ctx context.Context, progress *engine.Progress) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	p.locked(func() { p.committing = true })
	permanentIDs := map[*policy]string{}
	for _, part := range []role{foundation, dependency, workload} {
		items := p.where(func(i *item) bool { return i.role == part && i.action != skip })
		for _, i := range items {
			if _, done := permanentIDs[i.policy]; !done && i.policy != nil {
				id, err := p.completePolicy(ctx, i.policy)
				if err != nil {
					return err
				}
				permanentIDs[i.policy] = id
			}
		}
		items = slices.DeleteFunc(items, func(i *item) bool { return !i.taken() })
		if err := kube.Parallel(ctx, items, func(ctx context.Context, i *item) error { return p.release(ctx, i, permanentIDs[i.policy]) }); err != nil {
			return err
		}
		handed := p.where(func(i *item) bool { return i.taken() && i.role <= part })
		progress.Report(engine.Status{Ready: len(handed), Desired: len(p.where((*item).taken))})
	}
	return nil
}

// completePolicy makes a policy select all of its items, with this run's choices, and returns its permanent ID.
func (p *Promotion) completePolicy(ctx context.Context, ours *policy) (string, error) {
	client := propagationPolicies.in(p.clusters.API.Dynamic, ours.namespace)
	object, err := find(ctx, client, ours.name)
	if err == nil && object == nil {
		object, err = p.createPolicy(ctx, ours, ours.items)
	}
	if err != nil {
		return "", err
	}
	current, err := decode[policyv1alpha1.PropagationPolicy](object)
	if err != nil {
		return "", err
	}
	wanted := current.DeepCopy()
	wanted.Spec.ResourceSelectors = withSelectors(current.Spec.ResourceSelectors, ours.items)
	wanted.Spec.Priority = new(max(current.ExplicitPriority(), ours.priority))
	wanted.Spec.PreserveResourcesOnDeletion = &ours.preserve
	if p.request.Dependencies || p.root.taken() {
		wanted.Spec.PropagateDeps = ours.propagateDeps
	}
	if !equality.Semantic.DeepEqual(current.Spec, wanted.Spec) || slices.ContainsFunc(ours.items, (*item).taken) && current.Annotations[stagedBy] != p.stamp {
		metadata := kube.Annotated(stagedBy, p.stamp)
		metadata.ResourceVersion = current.ResourceVersion
		patch := kube.Patch(metadata, policyPatch{wanted.Spec.ResourceSelectors, wanted.Spec.Priority, &ours.preserve, &wanted.Spec.PropagateDeps})
		if _, err := client.Patch(ctx, ours.name, types.MergePatchType, patch, patchOptions); err != nil {
			return "", fmt.Errorf("cannot update %s: %w", ours, err)
		}
	}
	return current.Labels[ours.idLabel()], nil
}

func (id policyID) idLabel() string {
	if id.namespace == "" {
		return policyv1alpha1.ClusterPropagationPolicyPermanentIDLabel
	}
	return policyv1alpha1.PropagationPolicyPermanentIDLabel
}

// release lifts the hold and writes the policy's claim in one patch, so that no other policy ever sees the template free.
func (p *Promotion) release(ctx context.Context, i *item, permanentID string) error {
	labels := map[string]*string{holdLabel: nil}
	annotations := map[string]*string{stagedBy: nil}
	if ours := i.policy; ours != nil {
		labels[ours.idLabel()] = &permanentID
		if ours.namespace == "" {
			annotations[policyv1alpha1.ClusterPropagationPolicyAnnotation] = &ours.name
		} else {
			annotations[policyv1alpha1.PropagationPolicyNamespaceAnnotation] = &ours.namespace
			annotations[policyv1alpha1.PropagationPolicyNameAnnotation] = &ours.name
		}
	}
	patch := kube.Metadata{UID: p.template(i).GetUID(), Labels: labels, Annotations: annotations}.Patch()
	released, err := p.clusters.inKarmada(i).Patch(ctx, i.Name, types.MergePatchType, patch, patchOptions)
	if err != nil {
		return fmt.Errorf("cannot hand over %s: %w", i.Ref, err)
	}
	if released.GetDeletionTimestamp() != nil {
		return fmt.Errorf("%s is being deleted in the control plane", i.Ref)
	}
	return nil
}

var patchOptions = metav1.PatchOptions{FieldManager: kube.FieldManager}

// policyPatch has the fields of a policy that a promotion may change. Karmada's own type cannot say false.
type policyPatch struct {
	ResourceSelectors []policyv1alpha1.ResourceSelector `json:"resourceSelectors"`
	Priority          *int32                            `json:"priority,omitempty"`
	Preserve          *bool                             `json:"preserveResourcesOnDeletion,omitempty"`
	PropagateDeps     *bool                             `json:"propagateDeps,omitempty"`
}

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

// Commit puts every template under its policy. From its first write on, nothing is reverted: a rerun finishes the promotion.
func (p *Promotion) Commit(ctx context.Context, progress *engine.Progress) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	p.committing.Store(true)
	permanentIDs := map[*policy]string{}
	for _, part := range []Role{Prerequisite, Dependency, Workload} {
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
		committed := p.where(func(i *item) bool { return i.taken() && i.role <= part })
		progress.Report(engine.Status{Ready: len(committed), Desired: len(p.where((*item).taken))})
	}
	return nil
}

// completePolicy makes a policy select all of its items, with this run's choices, and returns its permanent ID.
func (p *Promotion) completePolicy(ctx context.Context, planned *policy) (string, error) {
	client := propagationPolicies.in(p.clusters.API.Dynamic, planned.namespace)
	object, err := find(ctx, client, planned.name)
	if err == nil && object == nil {
		object, err = p.createPolicy(ctx, planned, planned.items)
	}
	if err != nil {
		return "", err
	}
	current, err := decode[policyv1alpha1.PropagationPolicy](object)
	if err != nil {
		return "", err
	}
	wanted := current.DeepCopy()
	wanted.Spec.ResourceSelectors = withSelectors(current.Spec.ResourceSelectors, planned.items)
	wanted.Spec.Priority = new(max(current.ExplicitPriority(), planned.priority))
	wanted.Spec.PreserveResourcesOnDeletion = &planned.preserve
	if p.request.Dependencies || p.root.taken() {
		wanted.Spec.PropagateDeps = planned.propagateDeps
	}
	if !equality.Semantic.DeepEqual(current.Spec, wanted.Spec) || slices.ContainsFunc(planned.items, (*item).taken) && current.Annotations[stagedByAnnotation] != p.runID {
		metadata := kube.Annotated(stagedByAnnotation, p.runID)
		metadata.ResourceVersion = current.ResourceVersion
		patch := kube.Patch(metadata, policyPatch{wanted.Spec.ResourceSelectors, wanted.Spec.Priority, &planned.preserve, &wanted.Spec.PropagateDeps})
		if _, err := client.Patch(ctx, planned.name, types.MergePatchType, patch, patchOptions); err != nil {
			return "", fmt.Errorf("cannot update %s: %w", planned, err)
		}
	}
	return current.Labels[planned.idLabel()], nil
}

func (id policyID) idLabel() string {
	if id.namespace == "" {
		return policyv1alpha1.ClusterPropagationPolicyPermanentIDLabel
	}
	return policyv1alpha1.PropagationPolicyPermanentIDLabel
}

// release removes the hold label and writes the policy's claim in one patch, so that no other policy sees the template unclaimed.
func (p *Promotion) release(ctx context.Context, i *item, permanentID string) error {
	labels := map[string]*string{holdLabel: nil}
	annotations := map[string]*string{stagedByAnnotation: nil}
	if planned := i.policy; planned != nil {
		labels[planned.idLabel()] = &permanentID
		if planned.namespace == "" {
			annotations[policyv1alpha1.ClusterPropagationPolicyAnnotation] = &planned.name
		} else {
			annotations[policyv1alpha1.PropagationPolicyNamespaceAnnotation] = &planned.namespace
			annotations[policyv1alpha1.PropagationPolicyNameAnnotation] = &planned.name
		}
	}
	patch := kube.Metadata{UID: p.template(i).GetUID(), Labels: labels, Annotations: annotations}.Patch()
	released, err := p.clusters.inKarmada(i).Patch(ctx, i.Name, types.MergePatchType, patch, patchOptions)
	if err != nil {
		return fmt.Errorf("cannot put %s under its policy: %w", i.Ref, err)
	}
	if released.GetDeletionTimestamp() != nil {
		return fmt.Errorf("%s is being deleted in the control plane", i.Ref)
	}
	return nil
}

var patchOptions = metav1.PatchOptions{FieldManager: kube.FieldManager}

// policyPatch has the fields of a policy that a promotion may change. Karmada's own type omits false.
type policyPatch struct {
	ResourceSelectors []policyv1alpha1.ResourceSelector `json:"resourceSelectors"`
	Priority          *int32                            `json:"priority,omitempty"`
	Preserve          *bool                             `json:"preserveResourcesOnDeletion,omitempty"`
	PropagateDeps     *bool                             `json:"propagateDeps,omitempty"`
}

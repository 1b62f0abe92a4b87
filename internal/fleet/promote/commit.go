package promote

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Commit puts every template under its policy. From its first write on, nothing is reverted: a rerun finishes the promotion.
func (p *Promotion) Commit(ctx context.Context, progress *engine.Progress) error {
	if err := cmp.Or(p.awaitKinds(ctx, progress), ctx.Err()); err != nil {
		return err
	}
	p.committing.Store(true)
	if err := p.takeOver(ctx); err != nil {
		return err
	}
	var committed atomic.Int32
	total := len(p.Where((*item).taken))
	completed := map[*policy]metav1.Object{}
	for _, part := range []graph.Role{graph.Prerequisite, graph.Dependency, graph.Workload} {
		items := p.Where(func(i *item) bool { return i.Role == part && i.action != skip })
		for _, i := range items {
			if completed[i.policy] == nil && i.policy != nil {
				policy, err := p.completePolicy(ctx, i.policy, nil)
				if err != nil {
					return err
				}
				completed[i.policy] = policy
			}
		}
		items = slices.DeleteFunc(items, func(i *item) bool { return !i.taken() })
		if err := kube.Parallel(ctx, items, func(ctx context.Context, i *item) error {
			if err := p.release(ctx, i, completed[i.policy]); err != nil {
				return err
			}
			progress.Report(engine.Status{Ready: int(committed.Add(1)), Desired: total})
			return nil
		}); err != nil {
			return err
		}
	}
	// Only now, since a selector for a whole kind could have claimed a template of another class.
	for _, planned := range p.policies {
		if len(planned.later) > 0 {
			if _, err := p.completePolicy(ctx, planned, planned.later); err != nil {
				return err
			}
		}
	}
	return nil
}

// takeOver lets Karmada update exactly the objects that the plan has compared.
func (p *Promotion) takeOver(ctx context.Context) error {
	taken := p.Where(func(i *item) bool { return (i.taken() || i.attached) && !p.request.NoPolicy })
	return kube.Parallel(ctx, placements(taken), func(ctx context.Context, on placement) error {
		if err := objects.TakeOver(ctx, on.On(p.Member(on.member)), on.Copies[on.member]); err != nil {
			return fmt.Errorf("cannot give Karmada's label to %s on member %s: %w", on.Ref, on.member, err)
		}
		return nil
	})
}

// completePolicy makes a policy select all of its items and some more, with this run's choices.
func (p *Promotion) completePolicy(ctx context.Context, planned *policy, more []policyv1alpha1.ResourceSelector) (metav1.Object, error) {
	client := objects.PropagationPolicies.In(p.Karmada.Dynamic, planned.Namespace)
	object, err := objects.Find(ctx, client, planned.Name)
	if err == nil && object == nil {
		object, err = p.createPolicy(ctx, planned, graph.WithSelectors(more, planned.items))
		more = nil
	}
	if err != nil {
		return nil, err
	}
	current, err := objects.Decode[policyv1alpha1.PropagationPolicy](object)
	if err != nil {
		return nil, err
	}
	wanted := current.DeepCopy()
	wanted.Spec.ResourceSelectors = append(graph.WithSelectors(current.Spec.ResourceSelectors, planned.items), more...)
	wanted.Spec.Priority = new(max(current.ExplicitPriority(), planned.priority))
	wanted.Spec.PreserveResourcesOnDeletion = &planned.preserve
	if p.request.Dependencies || !slices.ContainsFunc(planned.items, func(i *item) bool { return i.action == promoted }) {
		wanted.Spec.PropagateDeps = planned.propagateDeps
	}
	if !equality.Semantic.DeepEqual(current.Spec, wanted.Spec) ||
		slices.ContainsFunc(planned.items, (*item).taken) && current.Annotations[objects.StagedByAnnotation] != p.runID {
		metadata := kube.Annotated(objects.StagedByAnnotation, p.runID)
		metadata.ResourceVersion = current.ResourceVersion
		patch := kube.Patch(metadata, objects.PolicyPatch{
			ResourceSelectors: wanted.Spec.ResourceSelectors, Priority: wanted.Spec.Priority, Preserve: &planned.preserve, PropagateDeps: &wanted.Spec.PropagateDeps,
		})
		if _, err := client.Patch(ctx, planned.Name, types.MergePatchType, patch, objects.PatchOptions); err != nil {
			return nil, fmt.Errorf("cannot update %s: %w", planned, err)
		}
	}
	return current, nil
}

// release puts a template under its policy, which may be nil.
func (p *Promotion) release(ctx context.Context, i *item, policy metav1.Object) error {
	released, err := i.On(p.Karmada).Patch(ctx, i.Name, types.MergePatchType, objects.Unhide(p.template(i), policy), objects.PatchOptions)
	if err != nil {
		return fmt.Errorf("cannot put %s under its policy: %w", i.Ref, err)
	}
	if released.GetDeletionTimestamp() != nil {
		return fmt.Errorf("%s is being deleted in the control plane", i.Ref)
	}
	return nil
}

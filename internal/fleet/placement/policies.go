package placement

import (
	"context"
	"fmt"
	"maps"
	"time"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// SendNeeds writes the policies whose objects only gain members, and waits until those objects have arrived.
func (m *Move) SendNeeds(ctx context.Context, progress *engine.Progress) error {
	if err := m.writeGroups(ctx, progress, func(g *group) bool { return !g.isLate() }); err != nil {
		return err
	}
	sent := m.Where(func(i *item) bool { return !i.moves && len(i.arrivals()) > 0 && !i.entry.group.isLate() })
	return m.converge(ctx, progress, append(sent, m.movers()...), func(i *item) *pending {
		for _, name := range i.arrivals() {
			// The scheduler does not look again when a member reports a new kind.
			if record, found := m.clusters.Get("", name); found && record.APIEnablement(i.Existing.GroupVersionKind()) != clusterv1alpha1.APIEnabled {
				return waiting("%s to report that it serves %s", name, i.Kind)
			}
			if !i.moves {
				if next := m.untilSent(i, name); next != nil {
					return next
				}
			}
		}
		return nil
	})
}

func (m *Move) untilSent(i *item, member string) *pending {
	binding := m.bindings.Of(i.Ref)
	switch {
	case binding == nil || !hasPlacement(binding, i.placement()) || !isScheduled(binding):
		return waiting("Karmada to schedule %s", i.Ref)
	case !binding.Spec.TargetContains(member):
		return waiting("Karmada to schedule %s to %s", i.Ref, member).after(m.reschedule(i, binding))
	}
	return m.untilApplied(i, member)
}

// untilApplied labels a member's copy only once a Work is refused for it, so that no copy has the label and no Work.
func (m *Move) untilApplied(i *item, member string) *pending {
	work := m.works.Get(member, i.Work)
	if work != nil && work.DeletionTimestamp == nil && meta.IsStatusConditionTrue(work.Status.Conditions, workv1alpha1.WorkApplied) {
		return nil
	}
	next, live := waiting("Karmada to apply %s on %s", i.Ref, member), i.Copies[member]
	_, isAccepted := i.takenOver[member]
	isAccepted = isAccepted || live != nil && objects.IsManaged(live) // the end of an earlier Work may take its label off
	if work != nil && isAccepted && meta.IsStatusConditionFalse(work.Status.Conditions, workv1alpha1.WorkApplied) {
		next.write = &objects.Write{Version: work, Purpose: "label", Do: func(ctx context.Context) error {
			return objects.TakeOver(ctx, i.On(m.Member(member)), live)
		}}
	}
	return next
}

// Assign writes the other policies, and then takes out of all what they no longer hold.
func (m *Move) Assign(ctx context.Context, progress *engine.Progress) error {
	if len(m.describePolicies()) == 0 {
		return engine.Skip("no policy changes")
	}
	if err := m.writeGroups(ctx, progress, (*group).isLate); err != nil {
		return err
	}
	for _, g := range m.groups {
		if g.existing != nil && g.changesSelectors() {
			if err := m.update(ctx, g, func(policy *policyv1alpha1.PropagationPolicy) {
				policy.Spec.ResourceSelectors = g.manifest().Spec.ResourceSelectors
			}); err != nil {
				return err
			}
		}
	}
	for _, policy := range m.unused() {
		err := objects.PropagationPolicies.In(m.Karmada.Dynamic, policy.Namespace).Delete(ctx, policy.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(policy.UID))})
		if objects.IgnoreNotFound(err) != nil {
			return fmt.Errorf("cannot delete %s: %w", objects.IDOf(policy), err)
		}
	}
	return nil
}

// policyCacheDelay lets Karmada learn of a new policy. It drops a claim for one that it does not know, and another policy could then take the object.
const policyCacheDelay = time.Second

// writeGroups edits a policy before objects come into it, and after objects have left it. Plan.mayEdit rules out both at once.
func (m *Move) writeGroups(ctx context.Context, progress *engine.Progress, isDue func(*group) bool) error {
	var incoming []*item
	var editedLast []*group
	for _, g := range m.groups {
		if !isDue(g) {
			continue
		}
		incoming = append(incoming, g.incoming()...)
		var err error
		switch {
		case g.existing == nil:
			err = m.create(ctx, g)
		case g.changesSpec() && len(m.outgoing(g, g.existing)) > 0:
			editedLast = append(editedLast, g)
		default:
			err = m.edit(ctx, g)
		}
		if err != nil {
			return err
		}
	}
	if len(incoming) > 0 {
		select {
		case <-time.After(policyCacheDelay):
		case <-ctx.Done():
		}
		if err := m.converge(ctx, progress, incoming, m.untilClaimed); err != nil {
			return err
		}
	}
	for _, g := range editedLast {
		if err := m.edit(ctx, g); err != nil {
			return err
		}
	}
	return nil
}

func (m *Move) create(ctx context.Context, g *group) error {
	manifest, err := kube.Manifest(g.manifest())
	if err == nil {
		manifest, err = objects.PropagationPolicies.In(m.Karmada.Dynamic, g.Namespace).Create(ctx, manifest, metav1.CreateOptions{FieldManager: kube.FieldManager})
	}
	if err != nil {
		return fmt.Errorf("cannot create %s: %w", g, err)
	}
	m.policies.Store(g, metav1.Object(manifest))
	return nil
}

// edit gives a policy its group's spec, and takes no selector away.
func (m *Move) edit(ctx context.Context, g *group) error {
	return m.update(ctx, g, func(policy *policyv1alpha1.PropagationPolicy) {
		wanted := g.manifest()
		wanted.Spec.ResourceSelectors = withSelectors(policy.Spec.ResourceSelectors, wanted.Spec.ResourceSelectors)
		policy.Spec = wanted.Spec
		maps.Copy(policy.Annotations, wanted.Annotations)
	})
}

func (m *Move) update(ctx context.Context, g *group, change func(*policyv1alpha1.PropagationPolicy)) error {
	client := objects.PropagationPolicies.In(m.Karmada.Dynamic, g.Namespace)
	err := kube.RetryOnConflict(ctx, func() error {
		object, err := client.Get(ctx, g.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		m.policies.Store(g, metav1.Object(object))
		current, err := objects.Decode[policyv1alpha1.PropagationPolicy](object)
		if err != nil {
			return err
		}
		changed := current.DeepCopy()
		if change(changed); equality.Semantic.DeepEqual(current, changed) {
			return nil
		}
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(changed)
		if err == nil {
			_, err = client.Update(ctx, &unstructured.Unstructured{Object: fields}, metav1.UpdateOptions{FieldManager: kube.FieldManager})
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot change %s: %w", g, err)
	}
	return nil
}

// untilClaimed writes the new policy's claim over the old one, so that no other policy sees the template unclaimed.
func (m *Move) untilClaimed(i *item) *pending {
	binding, g := m.bindings.Of(i.Ref), i.entry.group
	if binding != nil && objects.ClaimOf(binding) == g.PolicyID {
		return nil
	}
	write := &objects.Write{Version: i.Existing, Purpose: "claim", Do: func(ctx context.Context) error {
		policy, _ := m.policies.Load(g)
		_, err := i.On(m.Karmada).Patch(ctx, i.Name, types.MergePatchType, objects.Unhide(i.Existing, policy.(metav1.Object)), objects.PatchOptions)
		return err
	}}
	if binding != nil {
		write.Version = binding
	}
	return waiting("Karmada to put %s under %s", i.Ref, g).after(write)
}

func hasPlacement(binding *workv1alpha2.ResourceBinding, placement *policyv1alpha1.Placement) bool {
	return equality.Semantic.DeepEqual(binding.Spec.Placement, placement)
}

func isScheduled(binding *workv1alpha2.ResourceBinding) bool {
	return binding.Status.SchedulerObservedGeneration == binding.Generation && meta.IsStatusConditionTrue(binding.Status.Conditions, workv1alpha2.Scheduled)
}

// maxReschedulings is more than one, because the scheduler may not yet have seen a change to a member.
const maxReschedulings = 2

// reschedule asks the scheduler to start from nothing. It is nil once that has been tried often enough.
func (m *Move) reschedule(i *item, binding *workv1alpha2.ResourceBinding) *objects.Write {
	progress, client := m.progress[i], objects.ResourceBindings.In(m.Karmada.Dynamic, binding.Namespace)
	if progress.reschedulings == maxReschedulings {
		return nil
	}
	// The time must be after the last scheduling, in whole seconds, and must have passed. Otherwise it would act on later changes too.
	triggered, passed := ptr.Deref(binding.Status.LastScheduledTime, binding.CreationTimestamp).Add(time.Second), time.After(time.Second)
	return &objects.Write{Version: &metav1.ObjectMeta{UID: binding.UID, Name: binding.Name}, Purpose: fmt.Sprint("reschedule ", binding.Generation), Do: func(ctx context.Context) error {
		select {
		case <-passed:
		case <-ctx.Done():
		}
		progress.reschedulings++
		// Before Karmada v1.19, the scheduler would stay with the group of members that it has fallen back to.
		_, err := client.Patch(ctx, binding.Name, types.MergePatchType, []byte(`{"status":{"schedulerObservingAffinityName":null}}`), objects.PatchOptions, "status")
		if err == nil {
			patch := kube.Patch(kube.Metadata{UID: binding.UID}, objects.BindingPatch{Rescheduled: &metav1.Time{Time: triggered}})
			_, err = client.Patch(ctx, binding.Name, types.MergePatchType, patch, objects.PatchOptions)
		}
		progress.askedAt = binding.Generation
		return err
	}}
}

package placement

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/util"
	"github.com/karmada-io/karmada/pkg/util/overridemanager"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Retain keeps every old copy, with its replicas and its dependencies, whatever the scheduler does next.
func (m *Move) Retain(ctx context.Context, progress *engine.Progress) error {
	movers := m.Where(func(i *item) bool { return i.moves && i.binding != nil })
	if len(movers) == 0 {
		return engine.Skip("nothing runs yet")
	}
	followers := m.followers()
	return m.converge(ctx, progress, slices.Concat(m.Where(func(i *item) bool { return followers[i] != nil }), movers), func(i *item) *pending {
		binding := m.bindings.Of(i.Ref)
		if binding == nil {
			return nil
		}
		if !i.moves {
			return m.untilRetained(i, binding, followers[i].Without(binding.Spec.TargetContains), kube.Metadata{})
		}
		mark := kube.Annotated(objects.MoveAnnotation, string(objects.AsJSON(m.command)))
		if next := m.untilRetained(i, binding, copiesOf(binding).Union(i.before), mark); next != nil {
			return next
		}
		return m.untilFloored(i, binding)
	})
}

// followers are the dependencies that Karmada sends along with a moving workload, each with the members that it could lose.
func (p *Plan) followers() map[*item]objects.Counts {
	followers := map[*item]objects.Counts{}
	for _, i := range p.Where(func(i *item) bool { return !i.moves && i.binding != nil }) {
		for _, parent := range objects.Parents(i.binding) {
			if binding := p.Related.Bindings[cache.NewObjectName(parent.Namespace, parent.Name)]; binding != nil {
				if mover := p.Known[objects.BoundRef(binding)]; mover != nil && mover.moves {
					followers[i] = followers[i].Union(objects.CountsOf(parent.Clusters))
				}
			}
		}
	}
	return followers
}

// untilRetained also ends a workload's evictions by Karmada, which have a timer.
func (m *Move) untilRetained(i *item, binding *workv1alpha2.ResourceBinding, copies objects.Counts, mark kube.Metadata) *pending {
	retained, endsEvictions := objects.Retained(binding), i.moves && len(binding.Spec.GracefulEvictionTasks) > 0
	isMarked := !i.moves || slices.Equal(objects.UnfinishedMove(binding), m.command)
	if isMarked && !endsEvictions && len(copies.Without(retained.Has)) == 0 {
		return nil
	}
	patch := objects.BindingPatch{RequiredBy: objects.Retaining(binding, retained.Union(copies))}
	if endsEvictions {
		patch.Evictions = &[]workv1alpha2.GracefulEvictionTask{}
	}
	return waiting("the binding of %s", i.Ref).after(objects.PatchBinding(m.Plane, binding, mark, patch))
}

// untilFloored keeps the members of a split workload at the replicas that they have. The scheduler takes from one as it gives to another.
func (m *Move) untilFloored(i *item, binding *workv1alpha2.ResourceBinding) *pending {
	isLeftOver := func(policy *policyv1alpha1.OverridePolicy) bool {
		return policy.Namespace == i.Namespace && policy.Name == i.MoveOverrideRef().Name
	}
	if !i.isShrinking() && !slices.ContainsFunc(m.Related.Overrides, isLeftOver) {
		return nil
	}
	progress, floors := m.progress[i], objects.Counts{}
	for _, name := range i.before.Members() {
		work := m.works.Get(name, i.Work)
		if work == nil || work.DeletionTimestamp != nil {
			continue
		}
		floors[name] = replicasIn(work)
		if progress.floors.Has(name) && !slices.Contains(overridesOfReplicas(work), i.MoveOverrideRef().Name) {
			return waiting("Karmada to keep the replicas of %s on %s", i.Ref, name)
		}
	}
	if progress.floors == nil && len(floors) > 0 {
		return waiting("the override of %s", i.Ref).after(m.setFloors(i, binding, floors))
	}
	return nil
}

// setFloors writes the override, or deletes it if there is no floor. It belongs to the binding, so that it never outlasts that.
func (m *Move) setFloors(i *item, binding *workv1alpha2.ResourceBinding, floors objects.Counts) *objects.Write {
	ref, owner := i.MoveOverrideRef(), workv1alpha2.ResourceKindResourceBinding
	if i.Namespace == "" {
		owner = workv1alpha2.ResourceKindClusterResourceBinding
	}
	policy := &policyv1alpha1.OverridePolicy{
		TypeMeta: metav1.TypeMeta{APIVersion: policyv1alpha1.GroupVersion.String(), Kind: ref.Kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name, OwnerReferences: []metav1.OwnerReference{
			{APIVersion: workv1alpha2.GroupVersion.String(), Kind: owner, Name: binding.Name, UID: binding.UID},
		}},
		Spec: policyv1alpha1.OverrideSpec{ResourceSelectors: []policyv1alpha1.ResourceSelector{i.Selector()}},
	}
	for _, name := range floors.Members() {
		policy.Spec.OverrideRules = append(policy.Spec.OverrideRules, policyv1alpha1.RuleWithCluster{
			TargetCluster: &policyv1alpha1.ClusterAffinity{ClusterNames: []string{name}},
			Overriders: policyv1alpha1.Overriders{Plaintext: []policyv1alpha1.PlaintextOverrider{
				{Path: replicasPath, Operator: policyv1alpha1.OverriderOpReplace, Value: apiextensionsv1.JSON{Raw: objects.AsJSON(floors[name])}},
			}},
		})
	}
	return &objects.Write{Version: binding, Purpose: fmt.Sprint("floors ", floors), Do: func(ctx context.Context) (err error) {
		if len(floors) == 0 {
			err = m.Karmada.Delete(ctx, policy)
		} else {
			_, err = m.Karmada.Apply(ctx, policy)
		}
		if err == nil {
			m.progress[i].floors = floors
		}
		return err
	}}
}

const replicasPath = "/spec/replicas"

// replicasIn reads a Work's manifest.
func replicasIn(work *workv1alpha1.Work) int32 {
	var manifest struct{ Spec struct{ Replicas int32 } }
	for _, raw := range work.Spec.Workload.Manifests {
		_ = json.Unmarshal(raw.Raw, &manifest) // a kind may have no such field
	}
	return manifest.Spec.Replicas
}

// overridesOfReplicas names the policies that have set the replicas in a Work.
func overridesOfReplicas(work *workv1alpha1.Work) (policies []string) {
	for _, key := range []string{util.AppliedClusterOverrides, util.AppliedOverrides} {
		var applied []overridemanager.OverridePolicyShadow
		_ = json.Unmarshal([]byte(work.Annotations[key]), &applied) // it is absent on most
		for _, policy := range applied {
			if slices.ContainsFunc(policy.Overriders.Plaintext, func(change policyv1alpha1.PlaintextOverrider) bool { return change.Path == replicasPath }) {
				policies = append(policies, policy.PolicyName)
			}
		}
	}
	return policies
}

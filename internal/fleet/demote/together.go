package demote

import (
	"context"
	"fmt"
	"slices"

	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/util"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Karmada writes a dependency's binding and Work again when its template is hidden, and once more when its workload's binding is deleted.
// Where workloads and their dependencies are all deleted, nobody needs those writes, and they would take most of the time.

// sendersDeletedTogether returns the workloads that Karmada sends dependencies along with, if the plan deletes all of both.
// Otherwise it returns none: Karmada cannot update a dependency's binding while it names one that is gone.
func (p *Plan) sendersDeletedTogether() sets.Set[*item] {
	senders := sets.New[*item]()
	for _, binding := range p.Related.Bindings {
		linked := []*item{p.Known[objects.BoundRef(binding)]}
		for _, by := range objects.Parents(binding) {
			if sender := p.Related.Bindings[cache.NewObjectName(by.Namespace, by.Name)]; sender != nil {
				linked = append(linked, p.Known[objects.BoundRef(sender)])
			}
		}
		if len(linked) == 1 || !slices.ContainsFunc(linked, func(i *item) bool { return i != nil && i.moves() }) {
			continue
		}
		// A dependency outside its workload's namespace has a binding there, which only Karmada's clean-up releases.
		isOwn := p.Related.OwnBinding(objects.BoundRef(binding)) == binding
		if !isOwn || slices.ContainsFunc(linked, func(i *item) bool { return i == nil || !i.removed }) {
			return nil
		}
		senders.Insert(linked[1:]...)
	}
	return senders
}

// stopFollowing removes the list of dependencies from a hidden workload's binding, so that Karmada ignores changes to them.
// It skips a binding that does not preserve, because the admission policy of failover reads that list.
func (d *Demotion) stopFollowing(ctx context.Context, workload *item) error {
	binding := d.binding(workload)
	if !preserves(binding.Spec.PreserveResourcesOnDeletion) {
		return nil
	}
	patch := kube.Metadata{Annotations: map[string]*string{util.DependenciesAnnotationKey: nil}}.Patch()
	_, err := objects.ResourceBindings.In(d.Karmada.Dynamic, binding.Namespace).Patch(ctx, binding.Name, types.MergePatchType, patch, objects.PatchOptions)
	if objects.IgnoreNotFound(err) != nil {
		return fmt.Errorf("cannot change the binding of %s: %w", workload.Ref, err)
	}
	return nil
}

// untilNoSenderIsMissing takes out of requiredBy the workloads whose bindings an earlier run has deleted.
// Until then, Karmada cannot finish deleting the binding of another workload with the same dependency.
func (d *Demotion) untilNoSenderIsMissing(i *item) *pending {
	binding := d.bindings.Of(i.Ref)
	if next := d.untilPreserved(i); next != nil || binding == nil {
		return next
	}
	senders := slices.DeleteFunc(slices.Clone(binding.Spec.RequiredBy), func(by workv1alpha2.BindingSnapshot) bool {
		return d.Related.Bindings[cache.NewObjectName(by.Namespace, by.Name)] == nil && i.leaving.IsSuperset(util.ConvertToClusterNames(by.Clusters))
	})
	if len(senders) == len(binding.Spec.RequiredBy) {
		return nil
	}
	return d.preserving(binding, fmt.Sprintf("waiting for Karmada to release %s", i.Ref), objects.BindingPatch{RequiredBy: &senders})
}

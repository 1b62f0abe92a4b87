package promote

import (
	"context"
	"fmt"
	"maps"

	"github.com/karmada-io/karmada/pkg/util"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// placement is one item on one member.
type placement struct {
	*item
	member string
}

func placements(items []*item) (all []placement) {
	for _, i := range items {
		for _, name := range i.MemberNames() {
			all = append(all, placement{i, name})
		}
	}
	return all
}

// DryRun sends each member, as a dry run, the same update that Karmada will send, and requires that it
// change nothing. That catches a member that would refuse it, an edit made since the plan, and a field
// that the control plane dropped or defaulted, which would start a rollout.
func (p *Promotion) DryRun(ctx context.Context, progress *engine.Progress) error {
	items := p.Where(func(i *item) bool { return i.taken() || i.attached })
	if len(items) == 0 {
		return engine.Skip("nothing to take over")
	}
	direct := map[string]*kube.Cluster{}
	for _, c := range p.Members {
		var err error
		if c.Direct {
			direct[c.Name] = c.Cluster
		} else if direct[c.Name], err = p.Plane.AsKarmada(ctx, c.Record); err != nil && ctx.Err() == nil {
			progress.Emit(event.Notice{
				Level: event.LevelWarning, Text: fmt.Sprintf("The objects are compared, but %s is not asked whether it would accept the updates: %v", c, err),
				Hint: "Karmada's cluster proxy does not support dry runs. Give --cluster-kubeconfig to run one.",
			})
		}
	}
	return kube.ParallelWithCount(ctx, progress, placements(items), func(ctx context.Context, on placement) error {
		var live, updated *unstructured.Unstructured
		err := kube.RetryOnConflict(ctx, func() (err error) {
			// An update of the plan's copy is a conflict if that has changed since, so it saves a read.
			if live == nil && direct[on.member] != nil {
				live = on.Copies[on.member]
			} else if live, err = on.item.On(p.Member(on.member)).Get(ctx, on.Name, metav1.GetOptions{}); err != nil {
				return err
			}
			updated, err = p.tryUpdate(ctx, direct[on.member], on, live)
			return err
		})
		if err != nil {
			return fault.New("member %s would not let Karmada update %s: %v", on.member, on.Ref, err).
				Hintf("Fix that on the member, and run the same command again.")
		}
		return on.checkUnchanged(live, updated)
	})
}

// tryUpdate returns the object as it would be afterwards. With no direct connection, that is what would be sent.
func (p *Promotion) tryUpdate(ctx context.Context, direct *kube.Cluster, on placement, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	sent, err := objects.Overridden(p.template(on.item), on.overrides[on.member])
	if err != nil {
		return nil, fmt.Errorf("its override does not fit the template: %w", err)
	}
	desired, err := p.Interpreter.AsApplied(sent, live)
	if err != nil {
		return nil, fmt.Errorf("its retention rule failed: %w", err)
	}
	labels, annotations := desired.GetLabels(), desired.GetAnnotations()
	desired.Object["metadata"] = runtime.DeepCopyJSONValue(live.Object["metadata"])
	desired.SetManagedFields(nil)
	desired.SetLabels(util.DedupeAndMergeLabels(live.GetLabels(), labels))
	desired.SetAnnotations(util.DedupeAndMergeAnnotations(live.GetAnnotations(), annotations))
	util.MergeLabel(desired, util.ManagedByKarmadaLabel, util.ManagedByKarmadaLabelValue)
	if direct == nil { // the member's API server would keep these
		if on.GroupKind == objects.ServiceKind {
			objects.CopyField(desired, live, "spec", "clusterIPs")
		}
		if p.Member(on.member).HasStatusSubresource(live.GroupVersionKind()) {
			objects.CopyField(desired, live, "status")
		}
		return desired, nil
	}
	return direct.Dynamic.Resource(on.Resource).Namespace(on.Namespace).Update(ctx, desired, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
}

func (on placement) checkUnchanged(live, updated *unstructured.Unstructured) error {
	planned, changes := on.Copies[on.member], everyDifference(live, updated)
	switch {
	case live.GetUID() != planned.GetUID(), len(changes) > 0 && len(everyDifference(withoutStatus(planned), withoutStatus(live))) > 0:
		return fault.New("%s was changed on member %s after the plan was made", on.Ref, on.member).Hintf("Run the same command again.")
	case len(changes) > 0 && on.staged(): // for the others, the plan showed the difference and the user accepted it
		return fault.New("taking over %s would change %s on member %s", on.Ref, fault.FirstFew(changes), on.member).
			Hintf("The control plane's Kubernetes version or CRD, or an admission webhook on either side, treats these fields differently.")
	}
	return nil
}

// everyDifference leaves out only what each write changes, and Karmada's own labels and annotations.
func everyDifference(before, after *unstructured.Unstructured) []string {
	content := func(object *unstructured.Unstructured) map[string]any {
		object = object.DeepCopy()
		object.SetResourceVersion("")
		object.SetGeneration(0)
		object.SetManagedFields(nil)
		labels, annotations := object.GetLabels(), object.GetAnnotations()
		for _, entries := range []map[string]string{labels, annotations} {
			maps.DeleteFunc(entries, func(key, _ string) bool {
				return objects.IsKarmadaKey(key) || key == appsv1.DeprecatedTemplateGeneration
			})
		}
		object.SetLabels(labels)
		object.SetAnnotations(annotations)
		return object.Object
	}
	return objects.DifferingPaths(content(before), content(after))
}

func withoutStatus(object *unstructured.Unstructured) *unstructured.Unstructured {
	object = object.DeepCopy()
	delete(object.Object, "status")
	return object
}

package migrate

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	workv1alpha1 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/util/names"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// AwaitApplied watches until every item's Work is applied on the member, and is as preserving as was asked.
func (p *Promotion) AwaitApplied(ctx context.Context, progress *engine.Progress) error {
	pending := p.where(func(i *item) bool { return i.policy != nil || i.attached })
	total := len(pending)
	if total == 0 {
		return engine.Skip("no policy was asked for")
	}
	space := names.GenerateExecutionSpaceName(p.request.Member)
	workNames := map[*item]string{}
	for _, i := range pending {
		workNames[i] = names.GenerateWorkName(i.Kind, i.Name, i.Namespace)
	}
	works := kube.Watch[*workv1alpha1.Work](ctx, p.clusters.Karmada.WorkV1alpha1().Works(space), kube.Selector{})
	bindings := kube.Watch[*unstructured.Unstructured](ctx,
		resourceBindings.in(p.clusters.API.Dynamic, p.root.Namespace), kube.Named(p.root.bindingName().Name))

	return kube.Until(ctx, func() (bool, error) {
		var refusal string
		pending = slices.DeleteFunc(pending, func(i *item) bool {
			work, found := works.Get(space, workNames[i])
			if !found {
				return false
			}
			applied := meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.WorkApplied)
			if applied != nil && applied.Status == metav1.ConditionFalse && refusal == "" {
				refusal = fmt.Sprintf("%s is not applied: %s", i.Ref, applied.Message)
			}
			return applied != nil && applied.Status == metav1.ConditionTrue && p.carries(work, i)
		})
		status := engine.Status{Ready: total - len(pending), Desired: total, Detail: refusal}
		if len(pending) > 0 {
			status.Hint = "The member's objects are in place. Once the cause is mended Karmada carries on, and the same command waits for it."
			if refusal == "" {
				status.Detail = p.explainWait(pending[0], bindings.Items())
			}
		}
		progress.Report(status)
		return len(pending) == 0, nil
	}, works, bindings)
}

// carries reports whether a Work was made from the item's present template, under the settings of its policy.
func (p *Promotion) carries(work *workv1alpha1.Work, i *item) bool {
	if work.DeletionTimestamp != nil || len(work.Spec.Workload.Manifests) == 0 {
		return false
	}
	if i.policy != nil && ptr.Deref(work.Spec.PreserveResourcesOnDeletion, false) != i.policy.preserve {
		return false
	}
	var manifest metav1.PartialObjectMetadata
	return json.Unmarshal(work.Spec.Workload.Manifests[0].Raw, &manifest) == nil &&
		manifest.Annotations[workv1alpha2.ResourceTemplateUIDAnnotation] == string(p.template(i).GetUID())
}

func (p *Promotion) explainWait(next *item, workloadBindings []*unstructured.Unstructured) string {
	for _, object := range workloadBindings {
		binding, err := decode[workv1alpha2.ResourceBinding](object)
		if err == nil && meta.IsStatusConditionFalse(binding.Status.Conditions, workv1alpha2.Scheduled) {
			return fmt.Sprintf("%s is not scheduled: %s", p.root.Ref, meta.FindStatusCondition(binding.Status.Conditions, workv1alpha2.Scheduled).Message)
		}
	}
	if slices.ContainsFunc(next.children, func(i *item) bool { return i.GroupKind == crdKind && i.staged() }) {
		return fmt.Sprintf("Karmada has yet to notice %s; it looks for new kinds every 30 s", next.Ref)
	}
	return fmt.Sprintf("Karmada has yet to apply %s", next.Ref)
}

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

// AwaitApplied watches until every item's Work is applied on the member, with the requested preserveResourcesOnDeletion.
func (p *Promotion) AwaitApplied(ctx context.Context, progress *engine.Progress) error {
	pending := p.where(func(i *item) bool { return i.policy != nil || i.attached })
	total := len(pending)
	if total == 0 {
		return engine.Skip("no policy is created")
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
			return applied != nil && applied.Status == metav1.ConditionTrue && p.isCurrent(work, i)
		})
		var status engine.Status
		if len(pending) > 0 {
			status = p.explainWait(pending[0], bindings.Items())
			status.Hint = "The objects are still on the member. Karmada continues when the cause is fixed; run the same command again to wait for it."
		}
		if refusal != "" {
			status.Problem, status.Abnormal = refusal, true
		}
		status.Ready, status.Desired = total-len(pending), total
		progress.Report(status)
		return len(pending) == 0, nil
	}, works, bindings)
}

// isCurrent reports whether a Work was made from the item's present template, under the settings of its policy.
func (p *Promotion) isCurrent(work *workv1alpha1.Work, i *item) bool {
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

func (p *Promotion) explainWait(next *item, workloadBindings []*unstructured.Unstructured) engine.Status {
	status := engine.Status{Detail: fmt.Sprintf("waiting for Karmada to apply %s", next.Ref)}
	if slices.ContainsFunc(next.children, func(i *item) bool { return i.GroupKind == crdKind && i.staged() }) {
		status.Detail += "; it looks for new kinds every 30 s"
	}
	// This is not abnormal at once: the scheduler learns of a member's new kinds only with its next status.
	for _, object := range workloadBindings {
		binding, err := decode[workv1alpha2.ResourceBinding](object)
		if err == nil && meta.IsStatusConditionFalse(binding.Status.Conditions, workv1alpha2.Scheduled) {
			status.Problem = fmt.Sprintf("%s is not scheduled: %s", p.root.Ref, meta.FindStatusCondition(binding.Status.Conditions, workv1alpha2.Scheduled).Message)
		}
	}
	return status
}

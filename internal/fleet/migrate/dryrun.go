package migrate

import (
	"context"
	"fmt"

	"github.com/karmada-io/karmada/pkg/util"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// DryRun sends the member, as a dry run, the same update that Karmada will send, and requires that it
// change nothing. That catches a member that would refuse it, an edit made since the plan, and a field
// that the control plane dropped or defaulted, which would start a rollout.
func (p *Promotion) DryRun(ctx context.Context, progress *engine.Progress) error {
	items := p.where(func(i *item) bool { return i.taken() || i.attached })
	if len(items) == 0 {
		return engine.Skip("nothing to take over")
	}
	direct := p.request.Direct
	if direct == nil {
		var err error
		if direct, err = p.clusters.AsKarmada(ctx, p.clusters.Record); err != nil && ctx.Err() == nil {
			progress.Emit(event.Notice{
				Level: event.LevelWarning, Text: "The objects are compared, but the member is not asked whether it would accept the updates: " + err.Error(),
				Hint: "Karmada's cluster proxy does not support dry runs. Give --cluster-kubeconfig to run one.",
			})
		}
	}
	return parallelWithCount(ctx, progress, items, func(ctx context.Context, i *item) error {
		var live, updated *unstructured.Unstructured
		err := kube.RetryOnConflict(ctx, func() (err error) {
			if live, err = p.clusters.onMember(i).Get(ctx, i.Name, metav1.GetOptions{}); err == nil {
				updated, err = p.tryUpdate(ctx, direct, i, live)
			}
			return err
		})
		if err != nil {
			return fault.New("member %s would not let Karmada update %s: %v", p.request.Member, i.Ref, err).
				Hintf("Fix that on the member, and run the same command again.")
		}
		return p.checkUnchanged(i, live, updated)
	})
}

// tryUpdate returns the object as it would be afterwards. With no direct connection, that is what would be sent.
func (p *Promotion) tryUpdate(ctx context.Context, direct *kube.Cluster, i *item, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	desired, err := p.hooks.asApplied(p.template(i), live)
	if err != nil {
		return nil, fmt.Errorf("its retention rule failed: %w", err)
	}
	if direct == nil {
		return desired, nil
	}
	labels := desired.GetLabels()
	desired.Object["metadata"] = live.DeepCopy().Object["metadata"]
	desired.SetLabels(util.DedupeAndMergeLabels(live.GetLabels(), labels))
	util.MergeLabel(desired, util.ManagedByKarmadaLabel, util.ManagedByKarmadaLabelValue)
	return direct.Dynamic.Resource(i.resource).Namespace(i.Namespace).Update(ctx, desired, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
}

func (p *Promotion) checkUnchanged(i *item, live, updated *unstructured.Unstructured) error {
	edited := differences(i.live, live)
	changes := differences(live, updated)
	switch {
	case live.GetUID() != i.live.GetUID(), len(edited) > 0 && len(changes) > 0:
		return fault.New("%s was changed on member %s after the plan was made", i.Ref, p.request.Member).Hintf("Run the same command again.")
	case len(changes) > 0 && i.staged(): // for the others, the plan showed the difference and the user accepted it
		return fault.New("taking over %s would change %s on the member", i.Ref, fault.Abridge(changes)).
			Hintf("The control plane's Kubernetes version or CRD, or an admission webhook on either side, treats these fields differently.")
	}
	return nil
}

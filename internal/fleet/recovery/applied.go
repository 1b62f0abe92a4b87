package recovery

import (
	"context"
	"slices"

	workv1alpha1 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util/names"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// AwaitApplied waits until Karmada has tried every Work on the members that it can reach, and names those that failed.
func (r *Resume) AwaitApplied(ctx context.Context, run *controlplane.Locked, api *kube.Cluster, progress *engine.Progress) error {
	plane, err := karmada.NewControlPlane(api, run.Host, run.Manifests())
	if err != nil {
		return err
	}
	members, err := plane.Members(ctx)
	if err != nil {
		return err
	}
	spaces := map[string]string{}
	for _, record := range members {
		if !slices.Contains(r.Ignored, record.Name) && !slices.Contains(r.agentsLeft, record.Name) {
			spaces[names.GenerateExecutionSpaceName(record.Name)] = record.Name
		}
	}
	if len(spaces) == 0 {
		return engine.Skip("no member")
	}
	works := kube.Watch[*workv1alpha1.Work](ctx, plane.Karmada.WorkV1alpha1().Works(metav1.NamespaceAll), kube.Selector{})
	if err := works.Load(ctx); err != nil {
		return err
	}
	var failures []string
	err = kube.Until(ctx, func() (bool, error) {
		var status engine.Status
		failures = nil
		for _, w := range works.Items() {
			name := spaces[w.Namespace]
			if name == "" || ptr.Deref(w.Spec.SuspendDispatching, false) || w.DeletionTimestamp != nil {
				continue
			}
			status.Desired++
			applied := meta.FindStatusCondition(w.Status.Conditions, workv1alpha1.WorkApplied)
			if applied == nil || applied.Status == metav1.ConditionFalse && objects.IsRetried(applied.Message) {
				status.Detail = "waiting for Karmada to apply the Works of " + name
				status.Hint = fault.CommandHint("Karmada applies Works only while their member is Ready. To finish without it",
					run.Commands().Installer("resume", "--ignore-member", name))
				continue
			}
			status.Ready++
			if applied.Status == metav1.ConditionFalse {
				failures = append(failures, w.Name+" on "+name)
			}
		}
		progress.Report(status)
		return status.Ready == status.Desired, nil
	}, kube.Every(quietPeriod/10))
	if err == nil && len(failures) > 0 {
		progress.Emit.Warnf("Karmada cannot apply these Works, and their status says why: %s.", fault.FirstFew(failures))
	}
	return err
}

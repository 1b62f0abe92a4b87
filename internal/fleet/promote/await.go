package promote

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/events"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// awaitKinds waits until each member's status lists the kinds that it gets. The scheduler does not look again when a member reports a new one.
func (p *Promotion) awaitKinds(ctx context.Context, progress *engine.Progress) error {
	isListed := func(on placement, record *clusterv1alpha1.Cluster) bool {
		return record.APIEnablement(p.template(on.item).GroupVersionKind()) == clusterv1alpha1.APIEnabled
	}
	pending := placements(p.Where(func(i *item) bool { return i.taken() && i.policy != nil }))
	if pending = slices.DeleteFunc(pending, func(on placement) bool { return isListed(on, p.Member(on.member).Record) }); len(pending) == 0 {
		return nil
	}
	clusters := kube.Watch[*clusterv1alpha1.Cluster](ctx, p.Plane.Karmada.ClusterV1alpha1().Clusters(), kube.Selector{})
	return kube.Until(ctx, func() (bool, error) {
		pending = slices.DeleteFunc(pending, func(on placement) bool {
			record, found := clusters.Get("", on.member)
			return found && isListed(on, record)
		})
		if len(pending) > 0 {
			progress.Report(engine.Status{Detail: fmt.Sprintf("waiting for %s to report that it serves %s", pending[0].member, pending[0].Kind)})
		}
		return len(pending) == 0, nil
	}, clusters)
}

// AwaitApplied watches until every item's Works are applied, with the requested preserveResourcesOnDeletion.
func (p *Promotion) AwaitApplied(ctx context.Context, progress *engine.Progress) error {
	pending := placements(p.Where(func(i *item) bool { return i.policy != nil || i.attached }))
	// A policy whose placement the user has narrowed since an earlier run sends nothing to the other members.
	pending = slices.DeleteFunc(pending, func(on placement) bool {
		return on.action == promoted && on.policy.existing != nil && !objects.Allows(on.policy.existing.Spec.Placement, p.Member(on.member).Record)
	})
	total := len(pending)
	if total == 0 {
		return engine.Skip("no policy is created")
	}
	works := objects.WatchWorks(ctx, p.Plane, p.MemberNames())
	warnings := kube.Watch[*corev1.Event](ctx, p.Karmada.CoreV1().Events(""), kube.Selector{Fields: "type=" + corev1.EventTypeWarning})
	return kube.Until(ctx, func() (bool, error) {
		var refusal string
		pending = slices.DeleteFunc(pending, func(on placement) bool {
			work := works.Get(on.member, on.Work)
			if work == nil {
				return false
			}
			applied := meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.WorkApplied)
			if applied != nil && applied.Status == metav1.ConditionFalse && refusal == "" && !objects.IsRetried(applied.Message) {
				refusal = fmt.Sprintf("%s is not applied on %s: %s", on.Ref, on.member, applied.Message)
			}
			return applied != nil && applied.Status == metav1.ConditionTrue && p.isCurrent(work, on.item)
		})
		status := engine.Status{Ready: total - len(pending), Desired: total}
		if len(pending) > 0 {
			if err := p.explainWait(&status, pending, warnings.Items()); err != nil {
				return false, err
			}
		}
		if refusal != "" {
			status.Problem, status.Abnormal = refusal, true
		}
		progress.Report(status)
		return len(pending) == 0, nil
	}, append(works.Signals(), warnings)...)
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

// blockingReasons are those of the events with which Karmada says that it cannot make a template's Works.
var blockingReasons = sets.New(events.EventReasonApplyPolicyFailed, events.EventReasonScheduleBindingFailed,
	events.EventReasonSyncWorkFailed, events.EventReasonGetReplicasFailed)

// explainWait adds Karmada's own warning about a pending item. It is an error if no retry can help.
func (p *Promotion) explainWait(status *engine.Status, pending []placement, warnings []*corev1.Event) error {
	next := pending[0]
	status.Detail = fmt.Sprintf("waiting for Karmada to apply %s", next.Ref)
	if slices.ContainsFunc(next.children, func(i *item) bool { return i.GroupKind == objects.CRDKind && i.staged() }) {
		status.Detail += "; it looks for new kinds every 30 s"
	}
	status.Hint = "The objects are still on their members. Karmada continues when the cause is fixed; run the same command again to wait for it."
	for _, warning := range warnings {
		about := warning.InvolvedObject
		i := p.Known[objects.Ref{GroupKind: about.GroupVersionKind().GroupKind(), Namespace: about.Namespace, Name: about.Name}]
		if i == nil || !blockingReasons.Has(warning.Reason) || objects.IsRetried(warning.Message) ||
			!slices.ContainsFunc(pending, func(on placement) bool { return on.item == i }) || p.template(i).GetUID() != about.UID {
			continue
		}
		status.Problem = fmt.Sprintf("Karmada reports %s for %s: %s", warning.Reason, i.Ref, warning.Message)
		if strings.Contains(warning.Message, " is invalid: metadata.") {
			return fault.New("%s", status.Problem).Hintf("The object is still on its member. Take it out of the control plane again with demote.")
		}
		status.Abnormal = true
		break
	}
	return nil
}

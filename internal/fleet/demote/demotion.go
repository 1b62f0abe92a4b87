package demote

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/util/names"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Demotion hands objects back to their members, once. Begin comes first; then its steps, which steps.Demote puts in order.
type Demotion struct {
	// Plan is nil until Begin has accepted one.
	*Plan
	target    karmada.Target
	selection graph.Selection

	works    objects.Works
	bindings objects.Bindings
	// together are the workloads that are deleted with all their dependencies. Their bindings lose their finalizers first.
	together sets.Set[*item]

	mu sync.Mutex
	// hiddenVersions has the resource version of each template when it was hidden.
	hiddenVersions map[*item]string
	narrowed       map[*narrowing]metav1.Object
}

// New returns a demotion that has sent no request yet.
func New(target karmada.Target, selection graph.Selection) *Demotion {
	return &Demotion{target: target, selection: selection, hiddenVersions: map[*item]string{}, narrowed: map[*narrowing]metav1.Object{}}
}

// Preview makes a plan and describes it. The error may be the plan's refusal.
func (d *Demotion) Preview(ctx context.Context) (engine.Plan, error) {
	plan, err := makePlan(ctx, d.target, d.selection)
	if err != nil {
		return engine.Plan{}, err
	}
	return plan.Describe(), plan.Refusal()
}

// Begin makes the plan again, since the control plane may have changed while the user read it. It only reads.
func (d *Demotion) Begin(ctx context.Context, emit event.Sink) error {
	plan, err := makePlan(ctx, d.target, d.selection)
	if err != nil {
		return err
	}
	if err := cmp.Or(plan.Refusal(), engine.Review(ctx, plan.Describe(), emit)); err != nil {
		return err
	}
	d.Plan = plan
	// On an older Karmada, a write that has begun could bring back a dependency's binding that does not preserve.
	if objects.PreservesDependencies(d.Plane) {
		d.together = plan.sendersDeletedTogether()
	}
	namespaces := sets.New[string]()
	for _, i := range d.Items {
		namespaces.Insert(i.Namespace)
	}
	d.works, d.bindings = objects.WatchWorks(ctx, d.Plane, d.MemberNames()), objects.WatchBindings(ctx, d.Plane, sets.List(namespaces.Delete("")))
	return nil
}

// Hide hides the templates from every policy, and records on them which members get them back.
func (d *Demotion) Hide(ctx context.Context, progress *engine.Progress) error {
	err := kube.ParallelWithCount(ctx, progress, d.together.UnsortedList(), func(ctx context.Context, workload *item) error {
		if err := d.hide(ctx, workload); err != nil {
			return err
		}
		return d.stopFollowing(ctx, workload)
	})
	if err != nil {
		return err
	}
	return kube.ParallelWithCount(ctx, progress, d.Where(func(i *item) bool { return i.moves() && !d.together.Has(i) }), d.hide)
}

func (d *Demotion) hide(ctx context.Context, i *item) error {
	patch := kube.Annotated(objects.DemotedToAnnotation, strings.Join(sets.List(i.leaving), ","))
	patch.UID, patch.Labels = i.Existing.GetUID(), map[string]*string{karmadaapi.HiddenLabel: new(karmadaapi.HiddenByDemotion)}
	if i.Role == graph.Prerequisite {
		patch.Annotations[objects.DemotedWithAnnotation] = new(strings.Join(sets.List(d.selection.Scope()), ","))
	}
	if i.GroupKind == objects.NamespaceKind {
		patch.Labels[objects.SkipAutoPropagation] = new("true")
	}
	hidden, err := i.On(d.Karmada).Patch(ctx, i.Name, types.MergePatchType, patch.Patch(), objects.PatchOptions)
	if apierrors.IsNotFound(err) && i.Existing.GetDeletionTimestamp() != nil {
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot hide %s in the control plane: %w", i.Ref, err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hiddenVersions[i] = hidden.GetResourceVersion()
	return nil
}

// CleanMembers takes Karmada's labels and annotations off the objects, and then off the revisions that have copied them.
func (d *Demotion) CleanMembers(ctx context.Context, progress *engine.Progress) error {
	// Twice, since a write that Karmada or a member's controller has begun earlier may arrive after the first.
	for range 2 {
		for _, c := range d.Members {
			if err := d.cleanMember(ctx, progress, c); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *Demotion) cleanMember(ctx context.Context, progress *engine.Progress, c *objects.Cluster) error {
	found, err := graph.Fetch(ctx, c, d.Where(func(i *item) bool { return i.leaving.Has(c.Name) }))
	if err != nil {
		return err
	}
	var marked []*item
	var released []metav1.Object
	for i, object := range found {
		if !isManagedAs(object, c.Name) {
			continue
		}
		released = append(released, object)
		if withoutMarks(object) != nil {
			marked = append(marked, i)
		}
	}
	err = kube.ParallelWithCount(ctx, progress, marked, func(ctx context.Context, i *item) error {
		if _, err := i.On(c).Patch(ctx, i.Name, types.MergePatchType, withoutMarks(found[i]), objects.PatchOptions); objects.IgnoreNotFound(err) != nil {
			return fault.New("cannot remove Karmada's labels from %s on %s: %v", i.Ref, c, err).Hintf("Fix that on the member, and run the same command again.")
		}
		return nil
	})
	if err != nil {
		return err
	}
	return member.CleanRevisions(ctx, c.Cluster, released, objects.IsKarmadaKey)
}

// isManagedAs is false for an object that another control plane manages, under another name for the member.
func isManagedAs(object metav1.Object, memberName string) bool {
	space := object.GetAnnotations()[workv1alpha2.WorkNamespaceAnnotation]
	return space == "" || space == names.GenerateExecutionSpaceName(memberName)
}

// withoutMarks is the patch that removes all keys of Karmada's. It is nil if there are none.
func withoutMarks(object metav1.Object) []byte {
	labels, annotations := member.Removals(object.GetLabels(), objects.IsKarmadaKey), member.Removals(object.GetAnnotations(), objects.IsKarmadaKey)
	if len(labels)+len(annotations) == 0 {
		return nil
	}
	return kube.Metadata{UID: object.GetUID(), Labels: labels, Annotations: annotations}.Patch()
}

// RemovePolicies runs before the templates are deleted, because a rerun finds the policies through them. No other policy can claim a hidden template.
func (d *Demotion) RemovePolicies(ctx context.Context, progress *engine.Progress) error {
	var removals []func(context.Context) error
	for _, ref := range d.deletedOverrides() {
		removals = append(removals, func(ctx context.Context) error {
			return objects.IgnoreNotFound(objects.OverridePolicies.In(d.Karmada.Dynamic, ref.Namespace).Delete(ctx, ref.Name, metav1.DeleteOptions{}))
		})
	}
	for id, kept := range d.reduced {
		removals = append(removals, func(ctx context.Context) (err error) {
			client, policy := objects.PropagationPolicies.In(d.Karmada.Dynamic, id.Namespace), d.Related.Policy(id)
			if len(kept) > 0 {
				for _, n := range d.narrowings {
					if n.PolicyID == id {
						kept = graph.WithSelectors(kept, n.items)
					}
				}
				_, err = client.Patch(ctx, id.Name, types.MergePatchType, kube.Patch(kube.Metadata{}, objects.PolicyPatch{ResourceSelectors: kept}), objects.PatchOptions)
			} else if !slices.ContainsFunc(d.narrowings, func(n *narrowing) bool { return n.PolicyID == id }) {
				if err = client.Delete(ctx, id.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(policy.UID))}); err == nil {
					err = kube.AwaitGone(ctx, client, policy)
				}
			}
			if objects.IgnoreNotFound(err) != nil {
				return fmt.Errorf("cannot change %s: %w", id, err)
			}
			return nil
		})
	}
	if len(removals) == 0 {
		return engine.Skip("none was made for these objects")
	}
	return kube.ParallelWithCount(ctx, progress, removals, func(ctx context.Context, remove func(context.Context) error) error { return remove(ctx) })
}

// RemoveTemplates deletes the templates, or gives them back to their policies if other members keep them.
// Dependencies go before what needs them, so that a rerun finds the rest. Namespaces and CRDs go last.
func (d *Demotion) RemoveTemplates(ctx context.Context, progress *engine.Progress) error {
	rounds := map[int][]*item{}
	moving := d.Where((*item).moves)
	for _, i := range moving {
		round := -i.Depth
		if i.Role == graph.Prerequisite {
			round = 1
		}
		rounds[round] = append(rounds[round], i)
	}
	var done atomic.Int32
	for _, round := range slices.Sorted(maps.Keys(rounds)) {
		if err := kube.Parallel(ctx, rounds[round], func(ctx context.Context, i *item) error {
			if err := d.removeTemplate(ctx, i); objects.IgnoreNotFound(err) != nil {
				return fmt.Errorf("cannot finish with %s in the control plane: %w", i.Ref, err)
			}
			progress.Report(engine.Status{Ready: int(done.Add(1)), Desired: len(moving)})
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

func (d *Demotion) removeTemplate(ctx context.Context, i *item) error {
	const again = "Run the same command again."
	for _, c := range d.Members {
		if (i.removed || i.leaving.Has(c.Name)) && d.works.Get(c.Name, i.Work) != nil {
			return fault.New("Karmada has sent it to %s again", c).Hintf(again)
		}
	}
	client := i.On(d.Karmada)
	if !i.removed {
		_, err := client.Patch(ctx, i.Name, types.MergePatchType, objects.Unhide(i.Existing, d.narrowed[i.narrowed]), objects.PatchOptions)
		return err
	}
	if i.Role == graph.Prerequisite {
		if err := d.eachInside(ctx, i, func(object *unstructured.Unstructured) error {
			return fault.New("it now holds %s, which would be deleted with it", objects.RefOf(object)).Hintf(again)
		}); err != nil {
			return err
		}
	}
	propagation := metav1.DeletePropagationBackground
	if i.ownsOthers {
		propagation = metav1.DeletePropagationOrphan
	}
	err := client.Delete(ctx, i.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(i.Existing.GetUID())), PropagationPolicy: &propagation})
	if err != nil || i.Role != graph.Prerequisite && !i.ownsOthers {
		return err
	}
	return kube.AwaitGone(ctx, client, i.Existing)
}

// Finish fills in the result. Nothing is reverted: every state on the way is safe, and a rerun continues from it.
func (d *Demotion) Finish(_ context.Context, emit event.Sink, result *event.Result) {
	switch {
	case d.Plan == nil:
	case result.OK:
		moving := d.Where((*item).moves)
		result.Outputs["state"], result.Outputs["objects"] = "demoted", strconv.Itoa(len(moving))
		result.Summary = fmt.Sprintf("Karmada no longer manages %s on %s. Nothing was deleted or restarted there.", d.Subject(moving), fault.Listed(d.receivers()))
	default:
		result.Outputs["state"] = "held"
		emit.Warnf("Nothing was deleted on any member. Policies do not act on these objects until the same command has run to its end.")
	}
}

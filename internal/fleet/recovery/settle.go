package recovery

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/karmada-io/karmada/pkg/events"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/metadata"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// quietPeriod is how long no binding and no Work may change before their state is looked at.
const quietPeriod = 2 * time.Second

type metadataCache = kube.WatchCache[*metav1.PartialObjectMetadata]

// settler waits until the controllers of a held control plane have nothing left to do.
type settler struct {
	plane    *karmada.ControlPlane
	progress *engine.Progress
	// queued asks the controller manager how many objects wait in its queues.
	queued func(context.Context) (int, error)

	works   *metadataCache
	watched []*metadataCache
	// generations has each watched object as it was last seen. A change of status leaves its generation alone.
	generations map[types.UID]int64
	changed     sets.Set[types.UID]
	lastChange  time.Time
	waiting     engine.Status
}

func newSettler(ctx context.Context, plane *karmada.ControlPlane, queued func(context.Context) (int, error), progress *engine.Progress) (*settler, error) {
	client, err := metadata.NewForConfigAndClient(plane.API.REST, plane.API.HTTP)
	if err != nil {
		return nil, err
	}
	s := &settler{plane: plane, progress: progress, queued: queued, changed: sets.New[types.UID]()}
	for _, resource := range append(objects.ResourceBindings.Both(), workResource) {
		s.works = kube.Watch[*metav1.PartialObjectMetadata](ctx, client.Resource(resource), kube.Selector{})
		s.watched = append(s.watched, s.works)
	}
	return s, nil
}

// settle returns a snapshot that no controller is about to change. Every object in bound must have a binding by then.
func (s *settler) settle(ctx context.Context, bound ...objects.Ref) (*snapshot, error) {
	s.waiting = engine.Status{Detail: "waiting for Karmada's controllers to settle"}
	for {
		if err := s.awaitGarbageCollector(ctx); err != nil {
			return nil, err
		}
		if err := s.awaitQuiet(ctx); err != nil {
			return nil, err
		}
		current, err := takeSnapshot(ctx, s.plane)
		if err != nil {
			return nil, err
		}
		problem, err := s.findProblem(ctx, current, bound)
		if err != nil {
			return nil, err
		}
		if !s.noteChanges() && problem == "" {
			return current, nil
		}
		s.waiting.Problem = problem
		s.waiting.Hint = "No member has been changed. See its events in Karmada. Fix or delete it there, and run resume."
	}
}

// awaitGarbageCollector has it collect a new object, which it does after those that were waiting before.
func (s *settler) awaitGarbageCollector(ctx context.Context) error {
	s.progress.Report(s.waiting)
	owner := metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: "karmada-install-no-owner", UID: uuid.NewUUID()}
	garbage, err := s.plane.API.CoreV1().ConfigMaps(metav1.NamespaceSystem).Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "karmada-install-garbage-", OwnerReferences: []metav1.OwnerReference{owner}},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return kube.AwaitGone(ctx, s.plane.API.Dynamic.Resource(kube.ConfigMaps.GroupVersionResource).Namespace(garbage.Namespace), garbage)
}

// awaitQuiet also ends the deletion of Works, which no controller would during the hold. Their objects stay on the members.
func (s *settler) awaitQuiet(ctx context.Context) error {
	for _, watched := range s.watched {
		if err := watched.Load(ctx); err != nil {
			return err
		}
	}
	s.lastChange = time.Now()
	return kube.Until(ctx, func() (bool, error) {
		deleting := slices.DeleteFunc(s.works.Items(), func(w *metav1.PartialObjectMetadata) bool { return w.DeletionTimestamp == nil })
		err := kube.Parallel(ctx, deleting, func(ctx context.Context, w *metav1.PartialObjectMetadata) error {
			return removeFinalizers(ctx, s.plane.API.Dynamic.Resource(workResource).Namespace(w.Namespace), w)
		})
		// The clock stops while the controllers get further, and runs while they only change the same objects again.
		before, status := len(s.changed), s.waiting
		s.noteChanges()
		status.Paused = len(s.changed) > before
		s.progress.Report(status)
		return time.Since(s.lastChange) >= quietPeriod, err
	}, kube.Every(quietPeriod/10))
}

// noteChanges reports whether a binding or a Work has been created, changed or deleted since its last call.
func (s *settler) noteChanges() bool {
	current := map[types.UID]int64{}
	for _, watched := range s.watched {
		for _, object := range watched.Items() {
			current[object.UID] = object.Generation
			if s.generations[object.UID] != object.Generation {
				s.changed.Insert(object.UID)
			}
		}
	}
	if maps.Equal(current, s.generations) {
		return false
	}
	s.generations, s.lastChange = current, time.Now()
	return true
}

// findProblem says why a quiet control plane has not settled, or returns "".
func (s *settler) findProblem(ctx context.Context, current *snapshot, bound []objects.Ref) (string, error) {
	ending, err := current.finishRemovals(ctx)
	if err != nil || ending != "" {
		return ending, err
	}
	for _, ref := range bound {
		if len(current.bindings[ref]) == 0 {
			return fmt.Sprintf("Karmada has made no binding for %s", ref), nil
		}
	}
	broken, err := withBrokenOverrides(ctx, s.plane.API)
	if err != nil {
		return "", err
	}
	problem, behind := current.unfinished(broken)
	queued, err := s.queued(ctx)
	if err != nil {
		return cmp.Or(problem, "cannot read the controller manager's metrics: "+fault.Reason(err)), ctx.Err()
	}
	if queued > 0 {
		return cmp.Or(problem, "the controller manager still has objects in its queues"), nil
	}
	if len(behind) == 0 || s.noteChanges() { // the controllers may have caught up since the snapshot
		return problem, nil
	}
	return problem, kube.Parallel(ctx, behind, current.syncAgain)
}

// syncAgain changes a binding's spec in a field that only serves to have its Works written.
// Karmada's binding controller does not watch Works, so a missing one stays missing until its binding changes.
func (s *snapshot) syncAgain(ctx context.Context, b *binding) error {
	return s.patchBinding(ctx, b, kube.Patch(kube.Metadata{}, objects.BindingPatch{Resource: &objects.ResourcePatch{ResourceVersion: b.version}}))
}

// withBrokenOverrides names the objects for which Karmada cannot write a Work until the user fixes an override policy.
func withBrokenOverrides(ctx context.Context, karmada *kube.Cluster) (sets.Set[objects.Ref], error) {
	list, err := karmada.CoreV1().Events("").List(ctx, metav1.ListOptions{FieldSelector: "reason=" + events.EventReasonApplyOverridePolicyFailed})
	if err != nil {
		return nil, err
	}
	broken := sets.New[objects.Ref]()
	for _, failure := range list.Items {
		about := failure.InvolvedObject
		broken.Insert(objects.Ref{GroupKind: about.GroupVersionKind().GroupKind(), Namespace: about.Namespace, Name: about.Name})
	}
	return broken, nil
}

// unfinished names an object whose Works do not follow from its bindings yet, or returns "".
// It also returns the scheduled bindings of all such objects.
func (s *snapshot) unfinished(broken sets.Set[objects.Ref]) (problem string, behind []*binding) {
	for _, ref := range slices.SortedFunc(maps.Keys(s.bindings), objects.Ref.Compare) {
		if slices.ContainsFunc(s.bindings[ref], func(b *binding) bool { return b.deleting || b.unscheduled }) {
			problem = cmp.Or(problem, fmt.Sprintf("Karmada has not finished with the binding of %s", ref))
		} else if wrong := s.wrongWork(ref, broken.Has(ref)); wrong != "" {
			problem, behind = cmp.Or(problem, wrong), append(behind, s.bindings[ref]...)
		}
	}
	return problem, behind
}

// wrongWork says which Work of an object does not follow from its bindings, or returns "".
func (s *snapshot) wrongWork(ref objects.Ref, cannotBeWritten bool) string {
	for _, record := range s.clusters {
		sending := slices.DeleteFunc(slices.Clone(s.bindings[ref]), func(b *binding) bool { return !b.targets.Has(record.Name) })
		w := s.works[record.Name][ref]
		// The restore has suspended every Work. Its controller undoes that as it writes the Work again.
		written := w != nil && slices.ContainsFunc(sending, func(b *binding) bool { return b.isSuspendedOn(record.Name) == w.suspended })
		switch {
		case len(sending) == 0 && w != nil && w.bound:
			return fmt.Sprintf("Karmada has not deleted the Work for %s on %s", ref, record.Name)
		case len(sending) > 0 && !written && !cannotBeWritten && record.DeletionTimestamp == nil:
			return fmt.Sprintf("Karmada has not written the Work for %s on %s", ref, record.Name)
		}
	}
	return ""
}

package recovery

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/util/names"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

var workResource = schema.GroupVersion(workv1alpha1.GroupVersion).WithResource(workv1alpha1.ResourcePluralWork)

// snapshot is what the control plane holds at one moment. It keeps little of each object, since there may be very many.
type snapshot struct {
	karmada  *objects.Cluster
	clusters []clusterv1alpha1.Cluster
	// An object outside any namespace may have several bindings: its own, and one in each namespace that needs it.
	bindings map[objects.Ref][]*binding
	// works has those of each member, without any that is being deleted.
	works map[string]map[objects.Ref]*work
}

type binding struct {
	objects.Ref
	name       cache.ObjectName
	version    string
	apiVersion string
	template   types.UID
	deleting   bool
	// moving is set until a place, drain or uncordon has finished with it.
	moving bool
	// placed is set if a policy gives it members. Otherwise it only follows the workloads that need it.
	placed, divided bool
	// unscheduled is set until the scheduler has answered, and evicting while it is being moved off a member.
	unscheduled, evicting bool
	clusters              []workv1alpha2.TargetCluster
	// targets has the members of clusters and of requiredBy.
	targets    sets.Set[string]
	requiredBy []workv1alpha2.BindingSnapshot
	suspension *workv1alpha2.Suspension
}

type work struct {
	objects.Ref
	member, name, apiVersion string
	checksum                 [sha256.Size]byte
	// bound is not set for a Work that one of Karmada's controllers makes directly, such as a Namespace's.
	bound, suspended bool
	// failed is set if Karmada could not apply it when the backup was taken.
	failed bool
}

func takeSnapshot(ctx context.Context, plane *karmada.ControlPlane) (*snapshot, error) {
	clusters, err := plane.Members(ctx)
	if err != nil {
		return nil, err
	}
	s := &snapshot{
		karmada: &objects.Cluster{Cluster: plane.API}, clusters: clusters,
		bindings: map[objects.Ref][]*binding{}, works: map[string]map[objects.Ref]*work{},
	}
	if err := s.karmada.Discover(ctx); err != nil {
		return nil, err
	}
	if err := objects.VisitBothScopes(ctx, plane.API.Dynamic, objects.ResourceBindings, s.addBinding); err != nil {
		return nil, err
	}
	for _, record := range clusters {
		s.works[record.Name] = map[objects.Ref]*work{}
		if err := objects.Visit(ctx, s.worksOf(record.Name), func(w *workv1alpha1.Work) { s.addWork(record.Name, w) }); err != nil {
			return nil, fmt.Errorf("cannot list the Works of %s: %w", record.Name, err)
		}
	}
	return s, nil
}

func (s *snapshot) addBinding(from *workv1alpha2.ResourceBinding) {
	spec := from.Spec
	b := &binding{
		Ref: objects.BoundRef(from), name: cache.MetaObjectToName(from), apiVersion: spec.Resource.APIVersion, template: spec.Resource.UID,
		deleting: from.DeletionTimestamp != nil, evicting: len(spec.GracefulEvictionTasks) > 0, placed: spec.Placement != nil,
		clusters: spec.Clusters, targets: objects.TargetsOf(from), requiredBy: objects.Parents(from), suspension: spec.Suspension,
		moving: objects.UnfinishedMove(from) != nil, version: from.ResourceVersion,
	}
	b.divided = b.placed && spec.Replicas > 0 && spec.Placement.ReplicaSchedulingType() == policyv1alpha1.ReplicaSchedulingTypeDivided
	claimed := from.Labels[policyv1alpha1.PropagationPolicyPermanentIDLabel]+from.Labels[policyv1alpha1.ClusterPropagationPolicyPermanentIDLabel] != ""
	schedules := b.placed && claimed && !spec.SchedulingSuspended() && cmp.Or(spec.SchedulerName, corev1.DefaultSchedulerName) == corev1.DefaultSchedulerName
	b.unscheduled = schedules && from.Status.SchedulerObservedGeneration != from.Generation &&
		!meta.IsStatusConditionFalse(from.Status.Conditions, workv1alpha2.Scheduled)
	s.bindings[b.Ref] = append(s.bindings[b.Ref], b)
}

func (s *snapshot) addWork(member string, from *workv1alpha1.Work) {
	manifest := manifestOf(from)
	suspended := ptr.Deref(from.Spec.SuspendDispatching, false)
	// Karmada keeps what it collects from a member, such as EndpointSlices, in Works that stay suspended.
	collected := suspended && !hasBinding(from) && from.Annotations[suspendedAnnotation] == ""
	if manifest == nil || collected || from.DeletionTimestamp != nil {
		return
	}
	ref := objects.RefOf(manifest)
	s.works[member][ref] = &work{
		Ref: ref, member: member, name: from.Name, apiVersion: manifest.GetAPIVersion(), checksum: checksumOf(manifest),
		bound: hasBinding(from), suspended: suspended, failed: meta.IsStatusConditionFalse(from.Status.Conditions, workv1alpha1.WorkApplied),
	}
}

// manifestOf is nil for a Work that has none. Karmada puts one in each.
func manifestOf(w *workv1alpha1.Work) *unstructured.Unstructured {
	manifest := &unstructured.Unstructured{}
	if all := w.Spec.Workload.Manifests; len(all) == 0 || manifest.UnmarshalJSON(all[0].Raw) != nil {
		return nil
	}
	return manifest
}

func checksumOf(object *unstructured.Unstructured) [sha256.Size]byte {
	return sha256.Sum256(objects.AsJSON(objects.Portable(object).Object))
}

func (b *binding) isSuspendedOn(member string) bool {
	if b.suspension == nil {
		return false
	}
	on := b.suspension.DispatchingOnClusters
	return ptr.Deref(b.suspension.Dispatching, false) || on != nil && slices.Contains(on.ClusterNames, member)
}

func (s *snapshot) worksOf(member string) dynamic.ResourceInterface {
	return s.karmada.Dynamic.Resource(workResource).Namespace(names.GenerateExecutionSpaceName(member))
}

// worksFor lists an object's Works, in the order of the members.
func (s *snapshot) worksFor(ref objects.Ref) (found []*work) {
	for _, record := range s.clusters {
		if w := s.works[record.Name][ref]; w != nil {
			found = append(found, w)
		}
	}
	return found
}

// manifest reads what a Work would send.
func (s *snapshot) manifest(ctx context.Context, w *work) (*unstructured.Unstructured, error) {
	object, err := s.worksOf(w.member).Get(ctx, w.name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("cannot read the Work for %s: %w", w.Ref, err)
	}
	typed, err := objects.Decode[workv1alpha1.Work](object)
	if err != nil {
		return nil, err
	}
	return manifestOf(typed), nil
}

// unbind deletes an object's bindings and Works. Without its finalizer, a Work's deletion leaves its object on the member.
func (s *snapshot) unbind(ctx context.Context, ref objects.Ref) error {
	for _, b := range s.bindings[ref] {
		if err := deleteNow(ctx, objects.ResourceBindings.In(s.karmada.Dynamic, b.name.Namespace), b.name.Name); err != nil {
			return err
		}
	}
	for _, w := range s.worksFor(ref) {
		if err := deleteNow(ctx, s.worksOf(w.member), w.name); err != nil {
			return err
		}
	}
	return nil
}

// hiddenByRestore is on a template that cannot be deleted, and that the members must no longer get.
const hiddenByRestore = "karmada-install-restore"

// hide keeps every policy from sending a template again, and unbinds it. It returns the labels that do so.
func (s *snapshot) hide(ctx context.Context, ref objects.Ref) ([]string, error) {
	labels := map[string]*string{karmadaapi.HiddenLabel: new(hiddenByRestore)}
	if ref.GroupKind == objects.NamespaceKind {
		labels[objects.SkipAutoPropagation] = new("true")
	}
	client, err := s.karmada.ClientFor(ref, "")
	if client != nil {
		_, err = client.Patch(ctx, ref.Name, types.MergePatchType, kube.Metadata{Labels: labels}.Patch(), objects.PatchOptions)
	}
	if objects.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("cannot hide %s from the policies: %w", ref, err)
	}
	return slices.Sorted(maps.Keys(labels)), s.unbind(ctx, ref)
}

// deleteNow deletes an object, and then removes its finalizers. In the other order, a controller could put one back.
func deleteNow(ctx context.Context, client dynamic.ResourceInterface, name string) error {
	object, err := objects.Find(ctx, client, name)
	if object != nil {
		err = client.Delete(ctx, name, metav1.DeleteOptions{
			Preconditions: metav1.NewUIDPreconditions(string(object.GetUID())), PropagationPolicy: new(metav1.DeletePropagationBackground),
		})
	}
	if object != nil && err == nil {
		err = removeFinalizers(ctx, client, object)
	}
	if objects.IgnoreNotFound(err) != nil {
		return fmt.Errorf("cannot delete %s in the control plane: %w", name, err)
	}
	return nil
}

// removeFinalizers does nothing if the object is gone, or if another has taken its name.
func removeFinalizers(ctx context.Context, client dynamic.ResourceInterface, object metav1.Object) error {
	patch := kube.Metadata{UID: object.GetUID(), Finalizers: &[]string{}}.Patch()
	_, err := client.Patch(ctx, object.GetName(), types.MergePatchType, patch, objects.PatchOptions)
	if apierrors.IsConflict(err) || apierrors.IsInvalid(err) {
		return nil
	}
	return objects.IgnoreNotFound(err)
}

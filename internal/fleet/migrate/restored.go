package migrate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/util/names"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/controlplane/backup"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// restored is what a control plane's controllers would act on as they start after a restore. It keeps little of each object, since there may be very many.
type restored struct {
	plane    *member.ControlPlane
	karmada  *cluster
	clusters []clusterv1alpha1.Cluster
	bindings map[Ref]*bindingSummary
	// byName finds the binding that another is required by.
	byName map[cache.ObjectName]*bindingSummary
	// templates has the UIDs of the Namespaces and of the bindings' kinds, without those that are being deleted.
	templates map[Ref]types.UID
	// sent has, by member, what Karmada would write there.
	sent map[string]map[Ref]*memberObject
}

type bindingSummary struct {
	Ref
	name       cache.ObjectName
	apiVersion string
	template   types.UID
	deleting   bool
	overwrites bool
	// attached is set if it has no policy, and only follows the workloads that need it.
	attached   bool
	clusters   []workv1alpha2.TargetCluster
	requiredBy []workv1alpha2.BindingSnapshot
	suspension *workv1alpha2.Suspension
}

// memberObject is one object on one member, or its place there.
type memberObject struct {
	Ref
	member, apiVersion string
	// work is empty if there is none: either none has been made yet, or the control plane does not know the object.
	work     string
	checksum [sha256.Size]byte
	// unbound is set for a Work that has no binding, such as a Namespace's.
	unbound bool
	// withdrawn is set if the controllers would delete its Work, and with that the object.
	withdrawn bool
	// paused is set if the user has suspended it, so that nothing is written.
	paused bool

	effect effect
	paths  []string
}

func readRestored(ctx context.Context, plane *member.ControlPlane) (r *restored, err error) {
	r = &restored{
		plane: plane, karmada: &cluster{Cluster: plane.API}, templates: map[Ref]types.UID{},
		bindings: map[Ref]*bindingSummary{}, byName: map[cache.ObjectName]*bindingSummary{}, sent: map[string]map[Ref]*memberObject{},
	}
	if r.clusters, err = plane.Members(ctx); err != nil || len(r.clusters) == 0 {
		return r, err
	}
	if err := r.karmada.discover(ctx); err != nil {
		return nil, err
	}
	if err := visitBothScopes(ctx, plane.API.Dynamic, resourceBindings, r.addBinding); err != nil {
		return nil, err
	}
	if err := r.readTemplates(ctx); err != nil {
		return nil, err
	}
	for _, record := range r.clusters {
		if err := r.readWorks(ctx, &record); err != nil {
			return nil, fmt.Errorf("cannot list the Works of %s: %w", record.Name, err)
		}
	}
	return r, nil
}

func (r *restored) addBinding(binding *workv1alpha2.ResourceBinding) {
	spec := binding.Spec
	b := &bindingSummary{
		Ref: boundRef(binding), name: cache.MetaObjectToName(binding), apiVersion: spec.Resource.APIVersion, template: spec.Resource.UID,
		deleting: binding.DeletionTimestamp != nil, overwrites: spec.ConflictResolution == policyv1alpha1.ConflictOverwrite, attached: spec.Placement == nil,
		clusters: spec.Clusters, requiredBy: spec.RequiredBy, suspension: spec.Suspension,
	}
	r.bindings[b.Ref], r.byName[b.name] = b, b
}

func (r *restored) readTemplates(ctx context.Context) error {
	client, err := metadata.NewForConfigAndClient(r.karmada.REST, r.karmada.HTTP)
	if err != nil {
		return err
	}
	kinds := sets.New(namespaceKind)
	for ref := range r.bindings {
		kinds.Insert(ref.GroupKind)
	}
	for kind := range kinds {
		mapping, err := r.karmada.mapper.RESTMapping(kind)
		if meta.IsNoMatchError(err) { // its CRD is gone, and its objects with it
			continue
		}
		if err != nil {
			return err
		}
		err = pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.Resource(mapping.Resource).List(ctx, options)
		}).EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
			if template := object.(*metav1.PartialObjectMetadata); template.DeletionTimestamp == nil {
				r.templates[Ref{kind, template.Namespace, template.Name}] = template.UID
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("cannot list the %s of the control plane: %w", mapping.Resource.Resource, err)
		}
	}
	return nil
}

// lasts reports whether the controllers would keep a binding, which may be nil.
func (r *restored) lasts(b *bindingSummary) bool {
	return b != nil && !b.deleting && r.templates[b.Ref] != "" && cmp.Or(b.template, r.templates[b.Ref]) == r.templates[b.Ref] &&
		(b.Namespace == "" || r.templates[Ref{GroupKind: namespaceKind, Name: b.Namespace}] != "")
}

// lastingNeeds is a binding's requiredBy as the controllers would leave it.
func (r *restored) lastingNeeds(b *bindingSummary) (needs []workv1alpha2.BindingSnapshot) {
	for _, need := range b.requiredBy {
		if parent := r.byName[cache.NewObjectName(need.Namespace, need.Name)]; r.lasts(parent) {
			needs = append(needs, workv1alpha2.BindingSnapshot{Namespace: need.Namespace, Name: need.Name, Clusters: parent.clusters})
		}
	}
	return needs
}

// targets reports whether the controllers would keep a binding's object on a member.
func (r *restored) targets(b *bindingSummary, member string) bool {
	return r.lasts(b) && targetsOf(&workv1alpha2.ResourceBinding{Spec: workv1alpha2.ResourceBindingSpec{Clusters: b.clusters, RequiredBy: r.lastingNeeds(b)}}).Has(member)
}

func (b *bindingSummary) pausedOn(member string) bool {
	if b == nil || b.suspension == nil {
		return false
	}
	on := b.suspension.DispatchingOnClusters
	return ptr.Deref(b.suspension.Dispatching, false) || on != nil && slices.Contains(on.ClusterNames, member)
}

var workResource = schema.GroupVersion(workv1alpha1.GroupVersion).WithResource(workv1alpha1.ResourcePluralWork)

func (r *restored) works(member string) dynamic.ResourceInterface {
	return r.karmada.Dynamic.Resource(workResource).Namespace(names.GenerateExecutionSpaceName(member))
}

// manifestOf is nil for a Work that has none. Karmada puts one in each.
func manifestOf(work *unstructured.Unstructured) *unstructured.Unstructured {
	manifests, _, _ := unstructured.NestedFieldNoCopy(work.Object, "spec", "workload", "manifests")
	if list, _ := manifests.([]any); len(list) > 0 {
		if content, ok := list[0].(map[string]any); ok {
			return &unstructured.Unstructured{Object: content}
		}
	}
	return nil
}

func (r *restored) readWorks(ctx context.Context, record *clusterv1alpha1.Cluster) error {
	sent := map[Ref]*memberObject{}
	r.sent[record.Name] = sent
	err := kube.Each(ctx, r.works(record.Name), metav1.ListOptions{}, func(work *unstructured.Unstructured) error {
		manifest := manifestOf(work)
		if manifest == nil {
			return nil
		}
		o := &memberObject{Ref: refOf(manifest), member: record.Name, apiVersion: manifest.GetAPIVersion(), work: work.GetName(), checksum: checksumOf(manifest), unbound: !backup.HasBinding(work)}
		if o.unbound {
			suspended, _, _ := unstructured.NestedBool(work.Object, "spec", "suspendDispatching")
			o.paused = suspended && work.GetAnnotations()[backup.HeldAnnotation] == ""
			o.withdrawn = o.GroupKind == namespaceKind && r.templates[o.Ref] == ""
		} else {
			o.paused, o.withdrawn = r.bindings[o.Ref].pausedOn(record.Name), !r.targets(r.bindings[o.Ref], record.Name)
		}
		o.withdrawn = o.withdrawn || record.DeletionTimestamp != nil
		sent[o.Ref] = o
		return nil
	})
	for ref, b := range r.bindings {
		if sent[ref] == nil && record.DeletionTimestamp == nil && r.targets(b, record.Name) {
			sent[ref] = &memberObject{Ref: ref, member: record.Name, apiVersion: b.apiVersion, paused: b.pausedOn(record.Name)}
		}
	}
	return err
}

func checksumOf(object *unstructured.Unstructured) [sha256.Size]byte {
	return sha256.Sum256(asJSON(portable(object).Object))
}

// get reads an object in the version that Karmada sends. It is nil if the cluster has no such object, or no such kind.
func (c *cluster) get(ctx context.Context, o *memberObject) (*unstructured.Unstructured, error) {
	client, served := c.clientFor(o)
	if !served {
		return nil, nil
	}
	object, err := find(ctx, client, o.Name)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s from %s: %w", o.Ref, c, err)
	}
	return object, nil
}

func (c *cluster) clientFor(o *memberObject) (client dynamic.ResourceInterface, served bool) {
	mapping, err := c.mapper.RESTMapping(o.GroupKind, schema.FromAPIVersionAndKind(o.apiVersion, o.Kind).Version)
	if err != nil {
		return nil, false
	}
	return c.Dynamic.Resource(mapping.Resource).Namespace(o.Namespace), true
}

// manifest is what Karmada would send: the Work's copy, or the template where it has yet to make a Work.
func (r *restored) manifest(ctx context.Context, o *memberObject) (*unstructured.Unstructured, error) {
	if o.work == "" {
		return r.karmada.get(ctx, o)
	}
	work, err := r.works(o.member).Get(ctx, o.work, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("cannot read the Work for %s: %w", o.Ref, err)
	}
	return manifestOf(work), nil
}

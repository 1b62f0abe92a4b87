package objects

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// A cluster has no Works before it joins, and each one acts as soon as it exists. So this file works them out from the bindings.

// arrival is a template that Karmada may send to a cluster once that has joined.
type arrival struct {
	Ref
	apiVersion string
	overwrites bool
	// promoted is set if a promotion's policy names the cluster, which has therefore had the object.
	promoted bool
	// released is the cluster's copy of a promoted object, if Karmada would refuse to update it.
	released *unstructured.Unstructured
	// shared is set if other members have a part of its replicas.
	shared bool
	// conflict says what the arrival would change, if anything.
	conflict string
	// err says why it could not be compared.
	err error
}

// Arrivals is what Karmada would do to a cluster's objects as soon as it has joined.
type Arrivals struct {
	// Conflicts describes each object that Karmada would change, or create again.
	Conflicts []string
	member    *Cluster
	released  []*arrival
}

// Released names the promoted objects that an unjoin left to the cluster.
func (as Arrivals) Released() (names []string) {
	for _, a := range as.released {
		names = append(names, a.Ref.String())
	}
	return slices.Sorted(slices.Values(names))
}

// TakeBack lets Karmada update the released objects again, since a promotion's policy overwrites nothing by itself.
func (as Arrivals) TakeBack(ctx context.Context) error {
	return kube.Parallel(ctx, as.released, func(ctx context.Context, a *arrival) error {
		client, err := as.member.ClientFor(a.Ref, a.apiVersion)
		if err == nil {
			err = TakeOver(ctx, client, a.released)
		}
		if err != nil {
			return fmt.Errorf("cannot give %s back to Karmada: %w", a.Ref, err)
		}
		return nil
	})
}

// CompareArrivals compares a cluster's objects with the templates that it would get if it joined with this record.
func CompareArrivals(ctx context.Context, plane *karmada.ControlPlane, record *clusterv1alpha1.Cluster, connection *kube.Cluster) (Arrivals, error) {
	arrivals, err := arrivalsOn(ctx, plane, record)
	if err != nil || len(arrivals) == 0 {
		return Arrivals{}, err
	}
	j := joining{karmada: &Cluster{Cluster: plane.API}, member: &Cluster{Cluster: connection, Record: record, Name: record.Name}, overrider: &Overrider{}}
	if err := errors.Join(j.karmada.Discover(ctx), j.member.Discover(ctx)); err != nil {
		return Arrivals{}, err
	}
	if j.interpreter, err = LoadInterpreter(ctx, plane); err != nil {
		return Arrivals{}, err
	}
	if err := VisitBothScopes(ctx, plane.API.Dynamic, OverridePolicies, j.overrider.Add); err != nil {
		return Arrivals{}, err
	}
	if j.present, err = presentOn(ctx, j.member, arrivals); err != nil {
		return Arrivals{}, err
	}
	// One that cannot be compared does not stop the others, since --overwrite joins with what was found.
	err = kube.Parallel(ctx, arrivals, func(ctx context.Context, a *arrival) error {
		a.conflict, a.err = j.conflictOf(ctx, a)
		return nil
	})
	found := Arrivals{member: j.member}
	for _, a := range arrivals {
		err = cmp.Or(err, a.err)
		if a.conflict != "" {
			found.Conflicts = append(found.Conflicts, a.Ref.String()+" "+a.conflict)
		}
		if a.released != nil {
			found.released = append(found.released, a)
		}
	}
	found.Conflicts = slices.Compact(slices.Sorted(slices.Values(found.Conflicts)))
	return found, err
}

// PromotedFrom names the objects that a join of this cluster may give back to Karmada.
func PromotedFrom(ctx context.Context, plane *karmada.ControlPlane, record *clusterv1alpha1.Cluster) (sets.Set[Ref], error) {
	arrivals, err := arrivalsOn(ctx, plane, record)
	promoted := sets.New[Ref]()
	for _, a := range arrivals {
		if a.promoted {
			promoted.Insert(a.Ref)
		}
	}
	return promoted, err
}

func arrivalsOn(ctx context.Context, plane *karmada.ControlPlane, record *clusterv1alpha1.Cluster) (arrivals []*arrival, err error) {
	promotions := sets.New[PolicyID]()
	err = VisitBothScopes(ctx, plane.API.Dynamic, PropagationPolicies, func(policy *policyv1alpha1.PropagationPolicy) {
		if affinity := policy.Spec.Placement.ClusterAffinity; IsPromotion(policy) && affinity != nil && slices.Contains(affinity.ClusterNames, record.Name) {
			promotions.Insert(IDOf(policy))
		}
	})
	if err != nil {
		return nil, err
	}
	placed, dependencies := map[cache.ObjectName]*arrival{}, map[*arrival][]workv1alpha2.BindingSnapshot{}
	err = VisitBothScopes(ctx, plane.API.Dynamic, ResourceBindings, func(binding *workv1alpha2.ResourceBinding) {
		spec := binding.Spec
		a := &arrival{Ref: BoundRef(binding), apiVersion: spec.Resource.APIVersion, overwrites: spec.ConflictResolution == policyv1alpha1.ConflictOverwrite}
		if spec.Placement == nil || !Allows(*spec.Placement, record) {
			dependencies[a] = spec.RequiredBy
			return
		}
		a.promoted = promotions.Has(ClaimOf(binding))
		a.shared = spec.Placement.ReplicaSchedulingType() == policyv1alpha1.ReplicaSchedulingTypeDivided && len(spec.Clusters) > 0
		arrivals = append(arrivals, a)
		placed[cache.MetaObjectToName(binding)] = a
	})
	if err != nil {
		return nil, err
	}
	for a, needers := range dependencies {
		isNeeded := false
		for _, by := range needers {
			if needer := placed[cache.NewObjectName(by.Namespace, by.Name)]; needer != nil {
				isNeeded, a.promoted = true, a.promoted || needer.promoted
			}
		}
		if isNeeded {
			arrivals = append(arrivals, a)
		}
	}
	// Karmada sends these to every member, with no binding.
	err = plane.API.EachMetadata(ctx, NamespaceResource, SkipAutoPropagation+"!=true", func(namespace *metav1.PartialObjectMetadata) {
		if !karmadaapi.IsReserved(namespace.Name) && namespace.Name != metav1.NamespaceDefault {
			arrivals = append(arrivals, &arrival{Ref: Ref{GroupKind: NamespaceKind, Name: namespace.Name}, apiVersion: "v1"})
		}
	})
	return arrivals, err
}

// presentOn lists each kind once, since a new member has few of the objects, or none.
func presentOn(ctx context.Context, on *Cluster, arrivals []*arrival) (sets.Set[Ref], error) {
	kinds, present := sets.New(NamespaceKind), sets.New[Ref]()
	for _, a := range arrivals {
		kinds.Insert(a.GroupKind)
	}
	for kind := range kinds {
		mapping, err := on.Mapping(kind, "")
		if mapping != nil {
			err = on.EachMetadata(ctx, mapping.Resource, "", func(object *metav1.PartialObjectMetadata) {
				present.Insert(Ref{kind, object.Namespace, object.Name})
			})
		}
		if err != nil {
			return nil, fmt.Errorf("cannot list the %s objects of %s: %w", kind, on, err)
		}
	}
	return present, nil
}

// joining has what is needed to compare the arrivals with the cluster that joins.
type joining struct {
	karmada, member *Cluster
	interpreter     *Interpreter
	overrider       *Overrider
	present         sets.Set[Ref]
}

func (j joining) conflictOf(ctx context.Context, a *arrival) (string, error) {
	if !j.present.Has(a.Ref) {
		// Without its namespace, this is a new cluster under an old name.
		if a.promoted && j.present.Has(Ref{GroupKind: NamespaceKind, Name: a.Namespace}) {
			return "would be created again", nil
		}
		return "", nil
	}
	template, err := j.karmada.Find(ctx, a.Ref, a.apiVersion)
	if template == nil {
		return "", err
	}
	live, err := j.member.Find(ctx, a.Ref, a.apiVersion)
	if live == nil {
		return "", err
	}
	resolution := template.GetAnnotations()[workv1alpha2.ResourceConflictResolutionAnnotation]
	overwrites := resolution == workv1alpha2.ResourceConflictResolutionOverwrite || a.overwrites && resolution != workv1alpha2.ResourceConflictResolutionAbort
	if !overwrites && !IsManaged(live) {
		if !a.promoted || resolution == workv1alpha2.ResourceConflictResolutionAbort {
			return "", nil
		}
		a.released = live
	}
	if _, err := j.overrider.Apply(template, j.member.Record); err != nil {
		return "", fmt.Errorf("cannot apply the override policies of %s: %w", a.Ref, err)
	}
	paths, err := j.changedPaths(a, template, live)
	if len(paths) == 0 {
		return "", err
	}
	return "would be overwritten in " + fault.FirstFew(paths), nil
}

func (j joining) changedPaths(a *arrival, manifest, live *unstructured.Unstructured) ([]string, error) {
	// The Work will differ from its template in these.
	switch policy, _, _ := unstructured.NestedString(manifest.Object, "spec", "ipFamilyPolicy"); {
	case a.shared:
		CopyField(manifest, live, "spec", "replicas")
	case a.GroupKind == JobKind:
		unstructured.RemoveNestedField(manifest.Object, "spec", "ttlSecondsAfterFinished")
	case a.GroupKind == ServiceKind && policy == string(corev1.IPFamilyPolicyPreferDualStack):
		unstructured.RemoveNestedField(manifest.Object, "spec", "ipFamilies")
	}
	overwrite, err := j.interpreter.Overwrite(manifest, live)
	if err != nil {
		return nil, err
	}
	paths := slices.DeleteFunc(overwrite.Paths(), func(path string) bool { return strings.HasSuffix(path, corev1.LastAppliedConfigAnnotation) })
	if j.interpreter.ErasesStatus(j.member, live) {
		paths = append(paths, "status")
	}
	return paths, nil
}

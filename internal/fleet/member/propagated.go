package member

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/restmapper"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// propagatedObject is an object that a Work puts on the member, or that a join has labelled for one.
type propagatedObject struct {
	objects.Ref
	preserved bool

	client dynamic.ResourceInterface
	// live is nil unless the member has the object, and it is Karmada that manages it.
	live     *metav1.ObjectMeta
	toDelete bool
	// contents are the member's own objects that would be deleted with a Namespace or a CRD.
	contents []string
}

func (u *Unjoin) listPropagated(ctx context.Context) ([]*propagatedObject, error) {
	works, err := u.plane.Karmada.WorkV1alpha1().Works(u.executionSpace()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("cannot list the Works of %s: %w", u.Name, err)
	}
	var placed []*propagatedObject
	for _, work := range works.Items {
		for _, manifest := range work.Spec.Workload.Manifests {
			var object metav1.PartialObjectMetadata
			if err := json.Unmarshal(manifest.Raw, &object); err != nil {
				return nil, fmt.Errorf("cannot read Work %s: %w", work.Name, err)
			}
			if object.Name != karmada.Impersonator || object.Namespace != "" { // Karmada's own, and removed with its access
				placed = append(placed, &propagatedObject{
					Ref:       objects.Ref{GroupKind: object.GroupVersionKind().GroupKind(), Namespace: object.Namespace, Name: object.Name},
					preserved: ptr.Deref(work.Spec.PreserveResourcesOnDeletion, false),
				})
			}
		}
	}
	slices.SortFunc(placed, func(a, b *propagatedObject) int { return cmp.Compare(a.String(), b.String()) })
	return placed, nil
}

// addLabelledByJoin adds the promoted objects that have no Work. A join labels them before Karmada makes one.
func (u *Unjoin) addLabelledByJoin(ctx context.Context) error {
	promoted, err := objects.PromotedFrom(ctx, u.plane, u.record)
	if err != nil {
		return fmt.Errorf("cannot list what was promoted from %s: %w", u.Name, err)
	}
	for _, placed := range u.placed {
		promoted.Delete(placed.Ref)
	}
	for _, ref := range slices.SortedFunc(maps.Keys(promoted), objects.Ref.Compare) {
		u.placed = append(u.placed, &propagatedObject{Ref: ref, preserved: true})
	}
	return nil
}

// inspectPropagated looks each object up on the member, and decides which to delete.
func (u *Unjoin) inspectPropagated(ctx context.Context) error {
	if err := u.addLabelledByJoin(ctx); err != nil {
		return err
	}
	groups, err := restmapper.GetAPIGroupResources(u.member.DiscoveryUntil(ctx))
	if err != nil {
		return fmt.Errorf("cannot list the kinds of %s: %w", u.Name, err)
	}
	mapper := restmapper.NewDiscoveryRESTMapper(groups)
	if err := kube.Parallel(ctx, u.placed, func(ctx context.Context, placed *propagatedObject) error {
		mapping, err := mapper.RESTMapping(placed.GroupKind)
		if meta.IsNoMatchError(err) {
			return nil
		}
		if err != nil {
			return err
		}
		placed.client = u.member.Dynamic.Resource(mapping.Resource).Namespace(placed.Namespace)
		return placed.refresh(ctx, u.executionSpace())
	}); err != nil {
		return err
	}
	preserved := slices.DeleteFunc(slices.Clone(u.placed), func(placed *propagatedObject) bool { return !placed.preserved })
	u.placed = slices.DeleteFunc(u.placed, func(placed *propagatedObject) bool { return placed.live == nil })
	if u.Remove {
		return u.chooseDeletions(ctx, mapper, preserved)
	}
	return nil
}

func (p *propagatedObject) refresh(ctx context.Context, executionSpace string) error {
	live, err := p.client.Get(ctx, p.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot read %s on the member: %w", p, err)
	}
	// With the label and no annotation, Karmada has not written to the object yet. It is then still the member's own.
	if space := live.GetAnnotations()[workv1alpha2.WorkNamespaceAnnotation]; objects.IsManaged(live) && (space == executionSpace || space == "") {
		p.preserved = p.preserved || space == ""
		p.live = &metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name, UID: live.GetUID(), Labels: live.GetLabels(), Annotations: live.GetAnnotations()}
	}
	return nil
}

// chooseDeletions keeps what a policy preserves, along with the Namespace and the CRD that it needs.
func (u *Unjoin) chooseDeletions(ctx context.Context, mapper meta.RESTMapper, preserved []*propagatedObject) (err error) {
	for _, placed := range u.placed {
		placed.toDelete = !placed.preserved && !slices.ContainsFunc(preserved, func(inner *propagatedObject) bool {
			return placed.GroupKind == objects.NamespaceKind && inner.Namespace == placed.Name || placed.GroupKind == objects.CRDKind && strings.HasSuffix(placed.Name, "."+inner.Group)
		})
		switch {
		case placed.toDelete && placed.GroupKind == objects.NamespaceKind:
			placed.contents, err = namespaceContents(ctx, u.member, placed.Name, u.isPlaced)
		case placed.toDelete && placed.GroupKind == objects.CRDKind:
			placed.contents, err = u.localInstances(ctx, mapper, placed.Name)
		}
		if err != nil {
			return fmt.Errorf("cannot list the objects that would be deleted with %s: %w", placed, err)
		}
	}
	return nil
}

func (u *Unjoin) isPlaced(object *unstructured.Unstructured) bool {
	return objects.IsManaged(object) && slices.ContainsFunc(u.placed, func(placed *propagatedObject) bool { return placed.live.UID == object.GetUID() })
}

// namespaceContents lists what users have put in a namespace: not what Kubernetes keeps there, nor what another object owns.
func namespaceContents(ctx context.Context, cluster *kube.Cluster, namespace string, ignore func(*unstructured.Unstructured) bool) ([]string, error) {
	lists, err := discovery.ServerPreferredNamespacedResources(cluster.DiscoveryUntil(ctx))
	if err != nil {
		return nil, err
	}
	resources, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists))
	if err != nil {
		return nil, err
	}
	var contents []string
	for resource := range resources {
		if resource.Resource == "events" || resource.Group == "" && resource.Resource == "endpoints" {
			continue
		}
		found, err := listNames(ctx, cluster.Dynamic.Resource(resource).Namespace(namespace), func(object *unstructured.Unstructured) bool {
			name := objects.Ref{GroupKind: object.GroupVersionKind().GroupKind(), Name: object.GetName()}.String()
			return len(object.GetOwnerReferences()) > 0 || name == "ServiceAccount default" || name == "ConfigMap kube-root-ca.crt" || ignore(object)
		})
		if err != nil {
			return nil, err
		}
		contents = append(contents, found...)
	}
	slices.Sort(contents)
	return contents, nil
}

// localInstances lists the custom resources of a CRD that Karmada did not put on the member.
func (u *Unjoin) localInstances(ctx context.Context, mapper meta.RESTMapper, crd string) ([]string, error) {
	resource, err := mapper.ResourceFor(schema.ParseGroupResource(crd).WithVersion(""))
	if err != nil {
		return nil, err
	}
	return listNames(ctx, u.member.Dynamic.Resource(resource), u.isPlaced)
}

func listNames(ctx context.Context, client dynamic.ResourceInterface, ignore func(*unstructured.Unstructured) bool) ([]string, error) {
	var found []string
	err := kube.Each(ctx, client, metav1.ListOptions{}, func(object *unstructured.Unstructured) error {
		if !ignore(object) {
			found = append(found, objects.RefOf(object).String())
		}
		return nil
	})
	return found, err
}

package migrate

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/karmada-io/karmada/pkg/util"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

// selectContents adds what a source has in the selected namespaces, apart from what is derived or local.
func (e *explorer) selectContents(ctx context.Context, selection Selection) error {
	for _, c := range e.sources {
		for _, namespace := range selection.Namespaces {
			taken, leftOut, err := e.contents(ctx, c, namespace, selection.Labels)
			if err != nil {
				return err
			}
			if selection.Labels == "" && len(taken) == 0 {
				taken = []objects.Ref{{GroupKind: objects.NamespaceKind, Name: namespace}}
			}
			for _, ref := range taken {
				i, err := e.need(nil, ref)
				if err != nil {
					return err
				}
				i.selected = true
			}
			maps.Copy(e.leftOut, leftOut)
		}
	}
	return nil
}

// contents sorts the objects of a namespace into those that can move, and the others with their reasons.
func (e *explorer) contents(ctx context.Context, c *objects.Cluster, namespace, selector string) (taken []objects.Ref, leftOut map[objects.Ref]string, err error) {
	leftOut = map[objects.Ref]string{}
	reasonFor := whyLeftOut
	if c == e.karmada {
		reasonFor = whyNotATemplate
	}
	silent, err := c.EachIn(ctx, namespace, selector, func(object *unstructured.Unstructured) error {
		if reason := reasonFor(object); reason != "" {
			leftOut[objects.RefOf(object)] = reason
		} else if c != e.karmada && e.losesStatus(c, object) {
			leftOut[objects.RefOf(object)] = losingStatus
		} else if taken = append(taken, objects.RefOf(object)); len(taken) > 2*maxObjects {
			return fault.Refusef("namespace %s of %s has more than %d objects", namespace, c, maxObjects).Hintf("Take it in parts: select by label with -l.")
		}
		return nil
	})
	if err != nil || c == e.karmada {
		return taken, nil, err
	}
	if len(silent) > 0 {
		e.report(fault.Warning, "If the application has objects of these kinds, fix that API and run the same command again.", "%s does not answer for %s, so those kinds are left out", c, fault.Abridge(silent))
	}
	madeFromTemplate, err := claimsOfStatefulSets(ctx, c, namespace)
	if err != nil {
		return nil, nil, err
	}
	selecting, err := servicesWithSelectors(ctx, c, namespace)
	if err != nil {
		return nil, nil, err
	}
	for _, ref := range taken {
		if ref.GroupKind.String() == "Endpoints" && selecting.Has(ref.Name) {
			leftOut[ref] = keptUpToDate
		} else if ref.GroupKind == objects.ClaimKind && madeFromTemplate.Has(ordinal.ReplaceAllString(ref.Name, "-N")) {
			leftOut[ref] = "made from a StatefulSet's templates, like their volumes"
		} else if !e.karmada.HasKind(ref.GroupKind) {
			mapping, err := c.Mapper.RESTMapping(ref.GroupKind)
			if err != nil {
				return nil, nil, err
			}
			if custom, err := e.isCustom(ctx, ref.GroupKind, mapping.Resource); err != nil {
				return nil, nil, err
			} else if !custom {
				leftOut[ref] = "of a kind that the control plane cannot serve"
			}
		}
	}
	if slices.Contains(slices.Collect(maps.Values(leftOut)), losingStatus) {
		e.report(fault.Info, keepsStatusHint, "objects whose status Karmada would erase stay with %s", c)
	}
	return slices.DeleteFunc(taken, func(ref objects.Ref) bool { return leftOut[ref] != "" }), leftOut, nil
}

const losingStatus = "of a kind with no status subresource, whose status Karmada would erase"

// servicesWithSelectors names those whose Endpoints the member writes. The Endpoints of any other are the user's.
func servicesWithSelectors(ctx context.Context, c *objects.Cluster, namespace string) (sets.Set[string], error) {
	found := sets.New[string]()
	err := objects.Visit(ctx, c.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("services")).Namespace(namespace), func(service *corev1.Service) {
		if len(service.Spec.Selector) > 0 {
			found.Insert(service.Name)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("cannot list the Services of %s: %w", c, err)
	}
	return found, nil
}

var ordinal = regexp.MustCompile(`-\d+$`)

// claimsOfStatefulSets returns the names that a namespace's StatefulSets give their claims, with N for the ordinal.
func claimsOfStatefulSets(ctx context.Context, c *objects.Cluster, namespace string) (sets.Set[string], error) {
	claims := sets.New[string]()
	if namespace == "" {
		return claims, nil
	}
	err := objects.Visit(ctx, c.Dynamic.Resource(appsv1.SchemeGroupVersion.WithResource("statefulsets")).Namespace(namespace), func(set *appsv1.StatefulSet) {
		for _, template := range set.Spec.VolumeClaimTemplates {
			claims.Insert(template.Name + "-" + set.Name + "-N")
		}
	})
	if err != nil {
		return nil, fmt.Errorf("cannot list the StatefulSets of %s: %w", c, err)
	}
	return claims, nil
}

// describeLeftOut has a line for each reason, with the count of each kind. What the plan has as a dependency is not counted.
func (g *graph) describeLeftOut() (lines []string) {
	byReason := map[string]map[string]int{}
	for ref, reason := range g.leftOut {
		if g.known[ref] != nil {
			continue
		}
		if byReason[reason] == nil {
			byReason[reason] = map[string]int{}
		}
		byReason[reason][ref.Kind]++
	}
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		var counts []string
		for _, kind := range slices.Sorted(maps.Keys(byReason[reason])) {
			counts = append(counts, fmt.Sprintf("%s (%d)", kind, byReason[reason][kind]))
		}
		lines = append(lines, strings.Join(counts, ", ")+": "+reason)
	}
	return lines
}

// Browser lists what a user can pick from: the objects of a member, or with no member the control plane's templates.
type Browser struct{ explorer *explorer }

// NewBrowser connects to the first member of the selection, or to the control plane if fromKarmada is set.
func NewBrowser(ctx context.Context, target member.Target, selection Selection, fromKarmada bool) (Browser, error) {
	g, err := openGraph(ctx, target, selection)
	if err != nil {
		return Browser{}, err
	}
	sources := g.members
	if fromKarmada {
		sources = []*objects.Cluster{g.karmada}
	}
	return Browser{g.newExplorer(sources, false)}, nil
}

// Namespaces lists those whose objects Karmada can propagate.
func (b Browser) Namespaces(ctx context.Context) ([]string, error) {
	found := sets.New[string]()
	for _, c := range b.explorer.sources {
		err := objects.Visit(ctx, c.Dynamic.Resource(objects.NamespaceResource), func(namespace *metav1.PartialObjectMetadata) {
			if !karmadaapi.IsReserved(namespace.Name) {
				found.Insert(namespace.Name)
			}
		})
		if err != nil {
			return nil, fmt.Errorf("cannot list the namespaces of %s: %w", c, err)
		}
	}
	return sets.List(found), nil
}

// Objects lists those of a namespace that have yet to move. With no namespace it lists the cluster-scoped ones.
func (b Browser) Objects(ctx context.Context, namespace string) ([]objects.Ref, error) {
	e, found := b.explorer, sets.New[objects.Ref]()
	for _, c := range e.sources {
		selector := "!" + util.ManagedByKarmadaLabel
		taken, _, err := e.contents(ctx, c, namespace, selector)
		if err != nil {
			return nil, err
		}
		for _, ref := range taken {
			if c != e.karmada || e.related.bindings[ref.BindingName()] != nil {
				found.Insert(ref)
			}
		}
	}
	return slices.SortedFunc(maps.Keys(found), objects.Ref.Compare), nil
}

package graph

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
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
				i.Selected = true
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
	if c == e.Karmada {
		reasonFor = whyNotATemplate
	}
	silent, err := c.EachIn(ctx, namespace, selector, func(object *unstructured.Unstructured) error {
		if reason := reasonFor(object); reason != "" {
			leftOut[objects.RefOf(object)] = reason
		} else if c != e.Karmada && e.LosesStatus(c, object) {
			leftOut[objects.RefOf(object)] = losingStatus
		} else if taken = append(taken, objects.RefOf(object)); len(taken) > 2*maxObjects {
			return fault.Refusef("namespace %s of %s has more than %d objects", namespace, c, maxObjects).Hintf("Take it in parts: select by label with -l.")
		}
		return nil
	})
	if err != nil || c == e.Karmada {
		return taken, nil, err
	}
	if len(silent) > 0 {
		e.Report(fault.Warning, "If the application has objects of these kinds, fix that API and run the same command again.",
			"%s does not answer for %s, so those kinds are left out", c, fault.FirstFew(silent))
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
		} else if !e.Karmada.HasKind(ref.GroupKind) {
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
		e.Report(fault.Info, KeepsStatusHint, "objects whose status Karmada would erase stay with %s", c)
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

// DescribeLeftOut has a line for each reason, with the count of each kind. What the plan has as a dependency is not counted.
func (g *Graph) DescribeLeftOut() (lines []string) {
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

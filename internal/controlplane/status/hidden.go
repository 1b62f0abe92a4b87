package status

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/cache"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// hiddenInterval is long, because the search has the API server go through all its objects.
const hiddenInterval = 10 * time.Minute

// hiddenTemplates finds the templates that a promotion or a demotion has left half done. They may be of any kind.
// It leaves out what cannot be read: other checks report an API that does not answer.
func hiddenTemplates(ctx context.Context, karmada *kube.Cluster) map[string][]string {
	ctx, cancel := context.WithTimeout(kube.OnWarning(ctx, func(string) {}), apiTimeout)
	defer cancel()
	lists, _ := karmada.DiscoveryUntil(ctx).ServerPreferredResources()
	resources, _ := discovery.GroupVersionResources(discovery.FilteredBy(discovery.ResourcePredicateFunc(func(version string, resource *metav1.APIResource) bool {
		return slices.Contains(resource.Verbs, "watch") && resource.Kind != "Event" && !strings.Contains(version, ".karmada.io/")
	}), lists))
	selector := fmt.Sprintf("%s in (%s,%s)", karmadaapi.HiddenLabel, karmadaapi.HiddenByPromotion, karmadaapi.HiddenByDemotion)
	var mu sync.Mutex
	hidden := map[string][]string{}
	_ = kube.Parallel(ctx, slices.Collect(maps.Keys(resources)), func(ctx context.Context, resource schema.GroupVersionResource) error {
		_ = karmada.EachMetadata(ctx, resource, selector, func(template *metav1.PartialObjectMetadata) {
			mu.Lock()
			defer mu.Unlock()
			by := template.Labels[karmadaapi.HiddenLabel]
			hidden[by] = append(hidden[by], resource.Resource+" "+cache.MetaObjectToName(template).String())
		})
		return nil
	})
	for _, names := range hidden {
		slices.Sort(names)
	}
	return hidden
}

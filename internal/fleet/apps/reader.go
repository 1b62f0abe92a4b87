package apps

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/events"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/metadata"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/report"
)

// builtInWorkloads are shown even if no policy selects them. Any other kind counts as a workload once a binding gives it replicas.
var builtInWorkloads = []schema.GroupVersionKind{
	objects.DeploymentKind.WithVersion("v1"), objects.StatefulSetKind.WithVersion("v1"), objects.DaemonSetKind.WithVersion("v1"),
	objects.JobKind.WithVersion("v1"), objects.CronJobKind.WithVersion("v1"),
}

// reader has copies of the control plane's objects, and remembers what it has seen on members.
type reader struct {
	plane *karmada.ControlPlane
	scope Scope
	// watches is set if the copies are kept current.
	watches bool

	karmada  *objects.Cluster
	metadata metadata.Interface
	// namespaces are those that are read. It is only "" if the user may list across all.
	namespaces []string
	// clockAhead is how far the API server's clock is ahead of this machine's.
	clockAhead time.Duration

	clusters         caches[*clusterv1alpha1.Cluster]
	bindings         caches[*workv1alpha2.ResourceBinding]
	clusterBindings  caches[*workv1alpha2.ClusterResourceBinding]
	policies         caches[*policyv1alpha1.PropagationPolicy]
	clusterPolicies  caches[*policyv1alpha1.ClusterPropagationPolicy]
	overrides        caches[*policyv1alpha1.OverridePolicy]
	clusterOverrides caches[*policyv1alpha1.ClusterOverridePolicy]
	syncFailures     caches[*corev1.Event]
	templates        map[schema.GroupVersionKind]caches[*metav1.PartialObjectMetadata]

	mu      sync.Mutex
	signals []kube.Signal

	// silentAgents says why each pull member's agent counts as down. It was last read at checkedAt.
	silentAgents map[string]string
	checkedAt    time.Time

	unread       unread
	members      sync.Map // of *memberAccess, by name
	explanations memory[copyID, report.Verdict]
	selecting    memory[types.UID, bool]
	scans        map[string]*scan
}

func newReader(plane *karmada.ControlPlane, scope Scope) *reader {
	return &reader{
		plane: plane, scope: scope, karmada: &objects.Cluster{Cluster: plane.API},
		templates: map[schema.GroupVersionKind]caches[*metav1.PartialObjectMetadata]{}, scans: map[string]*scan{},
	}
}

// caches hold one kind: in one cache, or in one for each namespace. There is none where the user may not list it.
type caches[T kube.Object] []*kube.WatchCache[T]

// all yields each object with the time of its last change.
func (c caches[T]) all(yield func(T, time.Time) bool) {
	for _, one := range c {
		for _, object := range one.Items() {
			if !yield(object, one.LastWritten(object)) {
				return
			}
		}
	}
}

var clusterWide = []string{metav1.NamespaceAll}

// open reads all but the templates. Each binding is read, unless bindings narrows them.
func (r *reader) open(ctx context.Context, bindings kube.Selector) (err error) {
	if r.metadata, err = metadata.NewForConfigAndClient(r.plane.API.REST, r.plane.API.HTTP); err != nil {
		return err
	}
	if err := errors.Join(r.checkConnection(ctx), r.chooseNamespaces(ctx)); err != nil {
		return err
	}
	work, policy, everything := r.plane.Karmada.WorkV1alpha2(), r.plane.Karmada.PolicyV1alpha1(), kube.Selector{}
	loads := []func() error{
		func() error { return r.karmada.Discover(ctx) },
		loading(ctx, r, &r.clusters, "Clusters", clusterWide, everything, unscoped(r.plane.Karmada.ClusterV1alpha1().Clusters())),
		loading(ctx, r, &r.bindings, "ResourceBindings", r.namespaces, bindings, work.ResourceBindings),
		loading(ctx, r, &r.policies, "PropagationPolicies", r.namespaces, everything, policy.PropagationPolicies),
		loading(ctx, r, &r.overrides, "OverridePolicies", r.namespaces, everything, policy.OverridePolicies),
		loading(ctx, r, &r.clusterPolicies, "ClusterPropagationPolicies", clusterWide, everything, unscoped(policy.ClusterPropagationPolicies())),
		loading(ctx, r, &r.clusterOverrides, "ClusterOverridePolicies", clusterWide, everything, unscoped(policy.ClusterOverridePolicies())),
		loading(ctx, r, &r.syncFailures, "Events", r.namespaces, kube.Selector{Fields: "reason=" + events.EventReasonSyncWorkFailed}, r.plane.API.CoreV1().Events),
	}
	if r.scope.Namespace == "" {
		loads = append(loads, loading(ctx, r, &r.clusterBindings, "ClusterResourceBindings", clusterWide, bindings, unscoped(work.ClusterResourceBindings())))
	}
	return runAll(ctx, loads)
}

func runAll(ctx context.Context, tasks []func() error) error {
	return kube.Parallel(ctx, tasks, func(_ context.Context, task func() error) error { return task() })
}

func unscoped[C any](client C) func(namespace string) C { return func(string) C { return client } }

// loading returns a task that fills the caches of one kind. What the user may not list is noted, and left out.
func loading[T kube.Object, L runtime.Object, C kube.Lister[L]](
	ctx context.Context, r *reader, into *caches[T], kinds string, namespaces []string, selector kube.Selector, clientIn func(namespace string) C,
) func() error {
	return func() error {
		return kube.Parallel(ctx, namespaces, func(_ context.Context, namespace string) (err error) {
			var cache *kube.WatchCache[T]
			if client := clientIn(namespace); !r.watches {
				cache, err = kube.ReadOnce[T](ctx, client, selector)
			} else if _, err = client.List(ctx, metav1.ListOptions{Limit: 1}); err == nil { // a watch would retry a refusal for ever
				cache = kube.Watch[T](ctx, client, selector)
				err = cache.Load(ctx)
			}
			if apierrors.IsForbidden(err) {
				r.unread.note(mayNotList, kinds)
				return nil
			}
			if err != nil {
				return fmt.Errorf("cannot list Karmada's %s: %s", kinds, fault.Reason(err))
			}
			r.mu.Lock()
			defer r.mu.Unlock()
			*into, r.signals = append(*into, cache), append(r.signals, cache)
			return nil
		})
	}
}

// checkConnection fails unless the list of members can be read. Without that, a member that is down would look healthy.
func (r *reader) checkConnection(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, karmada.ResponseTimeout)
	defer cancel()
	now, err := r.plane.API.Now(ctx)
	if err == nil {
		r.clockAhead = time.Until(now)
		_, err = r.plane.Karmada.ClusterV1alpha1().Clusters().List(ctx, metav1.ListOptions{Limit: 1})
	}
	if err == nil {
		return nil
	}
	failure := fault.Refusef("cannot list Karmada's members: %s", fault.Reason(err))
	if apierrors.IsForbidden(err) {
		return failure.Hintf("Ask an admin for a role that may list clusters.cluster.karmada.io.")
	}
	return failure.Hintf("%s", r.plane.StatusHint("The control plane may be unhealthy"))
}

// chooseNamespaces finds those in which the user may list bindings.
func (r *reader) chooseNamespaces(ctx context.Context) error {
	tryList := func(ctx context.Context, namespace string) error {
		_, err := r.plane.Karmada.WorkV1alpha2().ResourceBindings(namespace).List(ctx, metav1.ListOptions{Limit: 1})
		return err
	}
	refusal := tryList(ctx, r.scope.Namespace)
	if !apierrors.IsForbidden(refusal) { // any other error comes again with the real list
		r.namespaces = []string{r.scope.Namespace}
		return nil
	}
	var candidates, closed []string
	if r.scope.Namespace == "" {
		candidates, _ = r.namespaceNames(ctx)
	}
	err := kube.Parallel(ctx, slices.DeleteFunc(candidates, karmadaapi.IsReserved), func(ctx context.Context, namespace string) error {
		isClosed := apierrors.IsForbidden(tryList(ctx, namespace))
		r.mu.Lock()
		defer r.mu.Unlock()
		if isClosed {
			closed = append(closed, namespace)
		} else {
			r.namespaces = append(r.namespaces, namespace)
		}
		return nil
	})
	if len(r.namespaces) == 0 {
		return fault.Refusef("%s", fault.Reason(refusal)).Hintf("Give a namespace that your role covers with -n.")
	}
	r.unread.note(mayNotEnter, closed...)
	return err
}

func (r *reader) namespaceNames(ctx context.Context) (names []string, err error) {
	err = r.plane.API.EachMetadata(ctx, objects.NamespaceResource, "", func(namespace *metav1.PartialObjectMetadata) {
		names = append(names, namespace.Name)
	})
	return names, err
}

// sees reports whether a namespace's bindings are read.
func (r *reader) sees(namespace string) bool {
	return r.namespaces[0] == metav1.NamespaceAll || slices.Contains(r.namespaces, namespace)
}

// loadTemplates reads the metadata of the kinds that it has not read yet.
func (r *reader) loadTemplates(ctx context.Context, kinds sets.Set[schema.GroupVersionKind]) error {
	missing := kinds.Difference(sets.KeySet(r.templates)).UnsortedList()
	if slices.ContainsFunc(missing, func(kind schema.GroupVersionKind) bool { return !r.karmada.HasKind(kind.GroupKind()) }) {
		if err := r.karmada.Discover(ctx); err != nil {
			return err
		}
	}
	loaded := make([]caches[*metav1.PartialObjectMetadata], len(missing))
	var loads []func() error
	for i, kind := range missing {
		if resource, found := r.namespacedResource(kind); found {
			loads = append(loads, loading(ctx, r, &loaded[i], kind.Kind+"s", r.namespaces, kube.Selector{}, r.metadata.Resource(resource).Namespace))
		}
	}
	err := runAll(ctx, loads)
	for i, kind := range missing {
		r.templates[kind] = loaded[i]
	}
	return err
}

func (r *reader) namespacedResource(kind schema.GroupVersionKind) (schema.GroupVersionResource, bool) {
	mapping, err := r.karmada.Mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return schema.GroupVersionResource{}, false
	}
	return mapping.Resource, mapping.Scope.Name() == meta.RESTScopeNameNamespace
}

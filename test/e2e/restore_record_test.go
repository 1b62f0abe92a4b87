//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	workv1alpha1 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha1"
	"github.com/karmada-io/karmada/pkg/generated/clientset/versioned"
	"github.com/karmada-io/karmada/pkg/util"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/kube"
)

// recordedKinds are those whose objects a memberRecord follows.
var recordedKinds = []kube.Kind{kube.Deployments, kube.ConfigMaps, kube.Claims}

// memberRecord watches what happens to the objects on both members. Each is named as "member Kind namespace/name".
type memberRecord struct {
	*env
	// managed are those that had Karmada's label when the record began.
	managed sets.Set[string]

	mu        sync.Mutex
	content   map[string]string
	changes   map[string]string
	lastEvent time.Time
}

// recordMembers begins once the members have not changed for a moment.
func (e *env) recordMembers() *memberRecord {
	e.t.Helper()
	r := &memberRecord{env: e, managed: sets.New[string](), content: map[string]string{}, changes: map[string]string{}}
	for _, member := range bothMembers {
		factory := dynamicinformer.NewDynamicSharedInformerFactory(dynamic.NewForConfigOrDie(e.restConfig(member)), 0)
		for _, kind := range recordedKinds {
			handler, err := factory.ForResource(kind.GroupVersionResource).Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
				AddFunc:    func(object any) { r.see(member, object, false) },
				UpdateFunc: func(_, object any) { r.see(member, object, false) },
				DeleteFunc: func(object any) { r.see(member, object, true) },
			})
			must(e.t, err)
			factory.Start(e.t.Context().Done())
			cache.WaitForCacheSync(e.t.Context().Done(), handler.HasSynced)
		}
	}
	r.awaitQuiet()
	r.forget()
	return r
}

func (r *memberRecord) see(member string, item any, deleted bool) {
	if missed, ok := item.(cache.DeletedFinalStateUnknown); ok {
		item = missed.Obj
	}
	object := item.(*unstructured.Unstructured)
	if object.GetNamespace() == installNamespace || object.GetNamespace() == "probe" || object.GetName() == "kube-root-ca.crt" {
		return
	}
	name := fmt.Sprintf("%s %s %s/%s", member, object.GetKind(), object.GetNamespace(), object.GetName())
	labels := object.GetLabels()
	isManaged := labels[util.ManagedByKarmadaLabel] != ""
	maps.DeleteFunc(labels, func(key, _ string) bool { return strings.Contains(key, "karmada.io/") })
	content := fmt.Sprint(object.GetUID(), isManaged, labels, object.Object["spec"], object.Object["data"])

	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case deleted || object.GetDeletionTimestamp() != nil:
		r.changes[name], content, isManaged = "deleted", "", false
	case r.content[name] == content:
		return
	case r.changes[name] != "deleted":
		r.changes[name] = fmt.Sprintf("changed from %q to %q", r.content[name], content)
	}
	r.content[name], r.lastEvent = content, time.Now()
	if r.managed.Delete(name); isManaged {
		r.managed.Insert(name)
	}
}

func (r *memberRecord) awaitQuiet() {
	r.t.Helper()
	began := time.Now()
	r.eventually("the members no longer change", func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		if min(time.Since(began), time.Since(r.lastEvent)) < 2*time.Second {
			return errors.New("one has just changed")
		}
		return nil
	})
}

// forget makes the members' present state the one to compare with.
func (r *memberRecord) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.changes)
}

// wantOnly fails if any object was deleted, or if one has changed that is not allowed to. It returns those that changed.
func (r *memberRecord) wantOnly(allowed sets.Set[string]) sets.Set[string] {
	r.t.Helper()
	r.awaitQuiet()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(r.changes)) {
		if r.changes[name] == "deleted" || !allowed.Has(name) {
			r.t.Errorf("%s was %s", name, r.changes[name])
		}
	}
	if r.t.Failed() {
		r.t.FailNow()
	}
	return sets.KeySet(r.changes)
}

// works lists them by the name of their object.
func (r *memberRecord) works() map[string]workv1alpha1.Work {
	r.t.Helper()
	list, err := versioned.NewForConfigOrDie(r.restConfig(karmada)).WorkV1alpha1().Works("").List(r.t.Context(), metav1.ListOptions{})
	must(r.t, err)
	works := map[string]workv1alpha1.Work{}
	for _, work := range list.Items {
		var manifest metav1.PartialObjectMetadata
		must(r.t, json.Unmarshal(work.Spec.Workload.Manifests[0].Raw, &manifest))
		works[fmt.Sprintf("%s %s %s/%s", strings.TrimPrefix(work.Namespace, "karmada-es-"), manifest.Kind, manifest.Namespace, manifest.Name)] = work
	}
	return works
}

// wantManagedAgain fails unless every object with Karmada's label has a Work that is applied or suspended.
func (r *memberRecord) wantManagedAgain() {
	r.t.Helper()
	r.mu.Lock()
	managed := sets.List(r.managed)
	r.mu.Unlock()
	works := r.works()
	if missing := slices.DeleteFunc(slices.Clone(managed), func(name string) bool { return works[name].Name != "" }); len(missing) > 0 {
		r.t.Fatalf("these have no Work: %s", strings.Join(missing, ", "))
	}
	r.eventually("their Works are applied", func() error {
		works := r.works()
		for _, name := range managed {
			work := works[name]
			if !ptr.Deref(work.Spec.SuspendDispatching, false) && !meta.IsStatusConditionTrue(work.Status.Conditions, workv1alpha1.WorkApplied) {
				return fmt.Errorf("%s has %+v", name, work.Status.Conditions)
			}
		}
		return nil
	})
}

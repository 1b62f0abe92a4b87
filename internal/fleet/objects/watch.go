package objects

import (
	"context"
	"fmt"

	workv1alpha1 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/util/names"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Works caches the Works of some members.
type Works map[string]*kube.WatchCache[*workv1alpha1.Work]

// WatchWorks watches until ctx ends.
func WatchWorks(ctx context.Context, plane *karmada.ControlPlane, members []string) Works {
	works := Works{}
	for _, name := range members {
		works[name] = kube.Watch[*workv1alpha1.Work](ctx, plane.Karmada.WorkV1alpha1().Works(names.GenerateExecutionSpaceName(name)), kube.Selector{})
	}
	return works
}

// Get returns nil if the member has no Work of that name, or is not watched.
func (w Works) Get(member, name string) *workv1alpha1.Work {
	if w[member] == nil {
		return nil
	}
	work, _ := w[member].Get(names.GenerateExecutionSpaceName(member), name)
	return work
}

// Signals tell of every change.
func (w Works) Signals() (signals []kube.Signal) {
	for _, watched := range w {
		signals = append(signals, watched)
	}
	return signals
}

// Bindings caches the bindings of some namespaces, and the cluster-scoped ones.
type Bindings struct {
	namespaced map[string]*kube.WatchCache[*workv1alpha2.ResourceBinding]
	cluster    *kube.WatchCache[*workv1alpha2.ClusterResourceBinding]
}

// WatchBindings watches until ctx ends.
func WatchBindings(ctx context.Context, plane *karmada.ControlPlane, namespaces []string) Bindings {
	client := plane.Karmada.WorkV1alpha2()
	b := Bindings{
		namespaced: map[string]*kube.WatchCache[*workv1alpha2.ResourceBinding]{},
		cluster:    kube.Watch[*workv1alpha2.ClusterResourceBinding](ctx, client.ClusterResourceBindings(), kube.Selector{}),
	}
	for _, namespace := range namespaces {
		b.namespaced[namespace] = kube.Watch[*workv1alpha2.ResourceBinding](ctx, client.ResourceBindings(namespace), kube.Selector{})
	}
	return b
}

// Of returns nil if the object has no binding of its own.
func (b Bindings) Of(ref Ref) (binding *workv1alpha2.ResourceBinding) {
	if ref.Namespace != "" {
		binding, _ = b.namespaced[ref.Namespace].Get(ref.Namespace, ref.BindingName().Name)
	} else if found, ok := b.cluster.Get("", ref.BindingName().Name); ok {
		binding = (*workv1alpha2.ResourceBinding)(found)
	}
	if binding == nil || BoundRef(binding) != ref {
		return nil
	}
	return binding
}

// Signals tell of every change.
func (b Bindings) Signals() []kube.Signal {
	signals := []kube.Signal{b.cluster}
	for _, watched := range b.namespaced {
		signals = append(signals, watched)
	}
	return signals
}

// Write is a change that is tried once for each version of an object. After a conflict, a watch brings the next version.
type Write struct {
	Version metav1.Object
	// Purpose tells apart the writes that follow from one version.
	Purpose string
	Do      func(context.Context) error
}

// maxWritesPerRound keeps the versions that the writes name recent, and the count on the step moving.
const maxWritesPerRound = 64

// Converge calls survey after each change, and makes the writes that it returns, until it is done. survey never runs beside a write.
func Converge(ctx context.Context, survey func() (done bool, writes []*Write, err error), signals ...kube.Signal) error {
	tried := sets.New[string]()
	for {
		var round []*Write
		err := kube.Until(ctx, func() (bool, error) {
			done, writes, err := survey()
			for _, write := range writes {
				if write == nil || len(round) == maxWritesPerRound {
					continue
				}
				if attempt := string(write.Version.GetUID()) + write.Version.GetResourceVersion() + write.Purpose; !tried.Has(attempt) {
					round = append(round, write)
					tried.Insert(attempt)
				}
			}
			return done || len(round) > 0, err
		}, signals...)
		if err != nil || len(round) == 0 {
			return err
		}
		if err := kube.Parallel(ctx, round, func(ctx context.Context, write *Write) error {
			if err := IgnoreNotFound(write.Do(ctx)); err != nil && !apierrors.IsConflict(err) {
				return fmt.Errorf("cannot change %s: %w", cache.MetaObjectToName(write.Version), err)
			}
			return nil
		}); err != nil {
			return err
		}
	}
}

// PatchBinding is a write to this version of a binding.
func PatchBinding(plane *karmada.ControlPlane, binding *workv1alpha2.ResourceBinding, metadata kube.Metadata, spec BindingPatch) *Write {
	metadata.ResourceVersion = binding.ResourceVersion
	return &Write{Version: binding, Do: func(ctx context.Context) error {
		_, err := ResourceBindings.In(plane.API.Dynamic, binding.Namespace).Patch(ctx, binding.Name, types.MergePatchType, kube.Patch(metadata, spec), PatchOptions)
		return err
	}}
}

// PatchWork is a write to this version of a Work, which says whether its member keeps the object when the Work is deleted.
func PatchWork(plane *karmada.ControlPlane, work *workv1alpha1.Work, metadata kube.Metadata, preserve bool) *Write {
	metadata.ResourceVersion = work.ResourceVersion
	return &Write{Version: work, Do: func(ctx context.Context) error {
		patch := kube.Patch(metadata, BindingPatch{Preserve: &preserve})
		_, err := plane.Karmada.WorkV1alpha1().Works(work.Namespace).Patch(ctx, work.Name, types.MergePatchType, patch, PatchOptions)
		return err
	}}
}

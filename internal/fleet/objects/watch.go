package objects

import (
	"context"

	workv1alpha1 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/util/names"

	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Works caches the Works of some members.
type Works map[string]*kube.WatchCache[*workv1alpha1.Work]

// WatchWorks watches until ctx ends.
func WatchWorks(ctx context.Context, plane *karmada.ControlPlane, members []*Cluster) Works {
	works := Works{}
	for _, c := range members {
		works[c.Name] = kube.Watch[*workv1alpha1.Work](ctx, plane.Karmada.WorkV1alpha1().Works(names.GenerateExecutionSpaceName(c.Name)), kube.Selector{})
	}
	return works
}

// Get returns nil if the member has no Work of that name.
func (w Works) Get(member, name string) *workv1alpha1.Work {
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
		binding = &workv1alpha2.ResourceBinding{ObjectMeta: found.ObjectMeta, Spec: found.Spec}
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

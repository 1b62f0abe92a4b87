package migrate

import (
	"context"
	"errors"
	"fmt"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// clusters are the connections that a promotion works with.
type clusters struct {
	*member.ControlPlane
	Member *kube.Cluster
	// Record is the member's Cluster object.
	Record *clusterv1alpha1.Cluster
}

func (c clusters) inKarmada(i *item) dynamic.ResourceInterface {
	return c.API.Dynamic.Resource(i.resource).Namespace(i.Namespace)
}

func (c clusters) onMember(i *item) dynamic.ResourceInterface {
	return c.Member.Dynamic.Resource(i.resource).Namespace(i.Namespace)
}

// MakePlan works out a promotion. It sends nothing but reads.
// What speaks against the promotion is in the plan's findings; an error means that there is no plan.
func MakePlan(ctx context.Context, target member.Target, request Request) (*Plan, error) {
	if target.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, target.Timeout)
		defer cancel()
	}
	connected, err := connect(ctx, target, request)
	var plan *Plan
	if err == nil {
		plan, err = makePlan(ctx, connected, request)
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, fault.Refusef("the control plane and the member did not answer the plan's reads within %s", target.Timeout).Hintf("--timeout gives them longer.")
	}
	return plan, err
}

func connect(ctx context.Context, target member.Target, request Request) (c clusters, err error) {
	if c.ControlPlane, err = target.Connect(ctx); err != nil {
		return c, err
	}
	if c.Record, err = c.ControlPlane.Member(ctx, request.Member); err != nil {
		return c, err
	}
	c.Member, err = c.Reach(ctx, c.Record, request.Direct)
	return c, err
}

func makePlan(ctx context.Context, clusters clusters, request Request) (*Plan, error) {
	plan := &Plan{request: request, clusters: clusters}
	var kinds *catalog
	loading, loadingCtx := errgroup.WithContext(ctx)
	loading.Go(func() (err error) { kinds, err = loadCatalog(ctx, clusters); return err })
	loading.Go(func() (err error) { plan.hooks, err = loadInterpreter(loadingCtx, clusters.ControlPlane); return err })
	if err := loading.Wait(); err != nil {
		return nil, err
	}
	if err := plan.explore(ctx, kinds); err != nil {
		return nil, err
	}
	around, err := plan.survey(ctx)
	if err != nil {
		return nil, err
	}
	plan.decide(around)
	if err := plan.checkHazards(ctx, around); err != nil {
		return nil, err
	}
	return plan, nil
}

// find returns nil for an object that does not exist.
func find(ctx context.Context, client dynamic.ResourceInterface, name string) (*unstructured.Unstructured, error) {
	object, err := client.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

// visit reads a list a page at a time. Karmada's cluster-scoped kinds decode into their namespaced twins.
func visit[T any](ctx context.Context, client dynamic.ResourceInterface, see func(*T)) error {
	return kube.Each(ctx, client, metav1.ListOptions{}, func(object *unstructured.Unstructured) error {
		typed, err := decode[T](object)
		if err == nil {
			see(typed)
		}
		return err
	})
}

func decode[T any](object *unstructured.Unstructured) (*T, error) {
	typed := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", refOf(object), err)
	}
	return typed, nil
}

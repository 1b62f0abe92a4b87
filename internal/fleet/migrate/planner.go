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
// Reasons to refuse the promotion are in the plan's findings; an error means that there is no plan.
func MakePlan(ctx context.Context, target member.Target, request Request) (*Plan, error) {
	if target.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, target.Timeout)
		defer cancel()
	}
	plan, err := makePlan(ctx, target, request)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, fault.Refusef("the control plane and the member did not answer within %s while the plan was made", target.Timeout).Hintf("Give a longer --timeout.")
	}
	return plan, err
}

func makePlan(ctx context.Context, target member.Target, request Request) (_ *Plan, err error) {
	var c clusters
	if c.ControlPlane, err = target.Connect(ctx); err != nil {
		return nil, err
	}
	if c.Record, err = c.ControlPlane.Member(ctx, request.Member); err != nil {
		return nil, err
	}
	if c.Member, err = c.Reach(ctx, c.Record, request.Direct); err != nil {
		return nil, err
	}
	plan := &Plan{request: request, clusters: c}
	var kinds *catalog
	loading, loadingCtx := errgroup.WithContext(ctx)
	loading.Go(func() (err error) { kinds, err = loadCatalog(ctx, c); return err })
	loading.Go(func() (err error) { plan.hooks, err = loadInterpreter(loadingCtx, c.ControlPlane); return err })
	if err := loading.Wait(); err != nil {
		return nil, err
	}
	if err := plan.explore(ctx, kinds); err != nil {
		return nil, err
	}
	related, err := plan.listRelated(ctx)
	if err != nil {
		return nil, err
	}
	plan.decide(related)
	if err := plan.checkRisks(ctx, related); err != nil {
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

// visit reads a list a page at a time. Karmada's cluster-scoped kinds decode into the namespaced types.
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

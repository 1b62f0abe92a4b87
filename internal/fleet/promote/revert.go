package promote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// revert deletes what this run created in the control plane, and waits until it is gone. It never writes to a member.
// Namespaces and CRDs go last and only if all else went, since deleting one deletes what it holds.
func (p *Promotion) revert(ctx context.Context) error {
	retrying, err := p.Karmada.WithRetries(engine.ShowProblem)
	if err != nil {
		return err
	}
	client := retrying.Dynamic
	unstage := func(ctx context.Context, i *item) error {
		// Deleting a template that something has bound could delete the member's object.
		switch binding, err := objects.Find(ctx, objects.ResourceBindings.In(client, i.Namespace), i.BindingName().Name); {
		case err != nil:
			return fmt.Errorf("%s: %w", i.Ref, err)
		case binding != nil:
			return fmt.Errorf("%s: another workload has begun to use it", i.Ref)
		}
		return p.remove(ctx, client.Resource(i.Resource).Namespace(i.Namespace), i.Name, i.Ref)
	}
	only := func(prerequisites bool) []*item {
		return slices.DeleteFunc(slices.Clone(p.created), func(i *item) bool { return objects.IsPrerequisite(i.GroupKind) != prerequisites })
	}
	err = errors.Join(
		tryEach(ctx, only(false), unstage),
		tryEach(ctx, p.overridden, func(ctx context.Context, i *item) error {
			return p.remove(ctx, objects.OverridePolicies.In(client, i.Namespace), i.OverrideRef().Name, i.OverrideRef())
		}),
		tryEach(ctx, p.touchedPolicies, func(ctx context.Context, planned *policy) error {
			if planned.existing != nil {
				return p.setSelectors(ctx, client, planned, planned.existing.Spec.ResourceSelectors)
			}
			return p.remove(ctx, objects.PropagationPolicies.In(client, planned.Namespace), planned.Name, planned)
		}))
	if err != nil {
		return err
	}
	return tryEach(ctx, only(true), unstage)
}

// remove deletes an object only while it has this run's ID.
func (p *Promotion) remove(ctx context.Context, client dynamic.ResourceInterface, name string, what fmt.Stringer) error {
	var object *unstructured.Unstructured
	err := kube.RetryOnConflict(ctx, func() (err error) {
		object, err = objects.Find(ctx, client, name)
		if object == nil || object.GetAnnotations()[objects.StagedByAnnotation] != p.runID {
			object = nil
			return err
		}
		return client.Delete(ctx, name, objects.OnlyThisVersion(object))
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("%s: %w", what, err)
	}
	// Without a finalizer it is gone already, and thousands of watches would take longer than a revert may.
	if object != nil && (len(object.GetFinalizers()) > 0 || objects.IsPrerequisite(objects.RefOf(object).GroupKind)) && kube.AwaitGone(ctx, client, object) != nil {
		return fmt.Errorf("%s: its deletion has not finished", what)
	}
	return nil
}

// tryEach is kube.Parallel that continues after errors, and returns them all.
func tryEach[T any](ctx context.Context, values []T, work func(context.Context, T) error) error {
	var mu sync.Mutex
	var failures []error
	stopped := kube.Parallel(ctx, values, func(ctx context.Context, value T) error {
		err := work(ctx, value)
		mu.Lock()
		defer mu.Unlock()
		failures = append(failures, err)
		return nil
	})
	if stopped != nil {
		stopped = errors.New("the control plane did not answer in time")
	}
	return errors.Join(append(failures, stopped)...)
}

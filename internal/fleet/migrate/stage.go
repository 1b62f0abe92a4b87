package migrate

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Promotion carries out a plan, once. Begin comes first; then its steps, which steps.Promote puts in order.
type Promotion struct {
	*Plan
	stamp string

	mu sync.Mutex
	// templates holds each item as the control plane has it.
	templates map[*item]*unstructured.Unstructured
	// created and touchedPolicies are filled before each request, since one that fails may still have arrived.
	created         []*item
	touchedPolicies []*policy
	committing      bool
}

// Begin prepares to carry out the plan.
func (p *Promotion) Begin(plan *Plan) {
	p.Plan, p.stamp, p.templates = plan, plan.request.Member+"/"+rand.Text(), map[*item]*unstructured.Unstructured{}
	for _, i := range p.items {
		p.templates[i] = i.existing
	}
	// A workload that is already handed over draws its dependencies along at once, so there is no way back.
	p.committing = p.root.action == promoted
}

// StageFoundations stages the Namespaces and CRDs.
func (p *Promotion) StageFoundations(ctx context.Context, progress *engine.Progress) error {
	return p.stageAll(ctx, progress, foundation)
}

// StageDependencies stages everything else that the workload needs.
func (p *Promotion) StageDependencies(ctx context.Context, progress *engine.Progress) error {
	return p.stageAll(ctx, progress, dependency)
}

// StageWorkload stages the object that the user named.
func (p *Promotion) StageWorkload(ctx context.Context, progress *engine.Progress) error {
	return p.stageAll(ctx, progress, workload)
}

func (p *Promotion) stageAll(ctx context.Context, progress *engine.Progress, part role) error {
	items := p.where(func(i *item) bool { return i.role == part && i.staged() })
	if len(items) == 0 {
		return engine.Skip("nothing to create")
	}
	return counting(ctx, progress, items, func(ctx context.Context, i *item) error {
		if err := p.stage(ctx, i); err != nil {
			return fmt.Errorf("cannot create %s in the control plane: %w", i.Ref, err)
		}
		if i.GroupKind == crdKind {
			return p.awaitEstablished(ctx, i)
		}
		return nil
	})
}

func (p *Promotion) stage(ctx context.Context, i *item) error {
	held := i.template.DeepCopy()
	util.MergeLabel(held, holdLabel, holdValue)
	util.MergeAnnotation(held, stagedBy, p.stamp)

	ctx, cancel := toTheEnd(ctx)
	defer cancel()
	var staged *unstructured.Unstructured
	var err error
	if i.action == resume {
		staged, err = p.restage(ctx, i, held)
	} else {
		p.locked(func() { p.created = append(p.created, i) })
		staged, err = p.clusters.inKarmada(i).Create(ctx, held, metav1.CreateOptions{FieldManager: kube.FieldManager})
	}
	p.locked(func() { p.templates[i] = staged })
	return err
}

// restage takes a template over from a run that was cut off, and brings it up to date with the member.
func (p *Promotion) restage(ctx context.Context, i *item, held *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	// What the control plane filled in, such as a Job's selector, cannot be changed.
	current, err := p.hooks.delivered(held, i.existing)
	if err != nil {
		return nil, err
	}
	current.Object["metadata"] = held.Object["metadata"]
	current.SetResourceVersion(i.existing.GetResourceVersion())
	current.SetFinalizers(i.existing.GetFinalizers())
	return p.clusters.inKarmada(i).Update(ctx, current, metav1.UpdateOptions{FieldManager: kube.FieldManager})
}

func (p *Promotion) awaitEstablished(ctx context.Context, i *item) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	mirror := kube.Watch[*unstructured.Unstructured](ctx, p.clusters.inKarmada(i), kube.Named(i.Name))
	return kube.Until(ctx, func() (bool, error) {
		object, found := mirror.Get("", i.Name)
		if !found {
			return false, fmt.Errorf("%s was deleted in the control plane", i.Ref)
		}
		crd, err := decode[apiextensionsv1.CustomResourceDefinition](object)
		if err != nil {
			return false, err
		}
		if apihelpers.IsCRDConditionFalse(crd, apiextensionsv1.NamesAccepted) {
			return false, fault.New("the control plane does not accept %s: %s", i.Ref, apihelpers.FindCRDCondition(crd, apiextensionsv1.NamesAccepted).Message)
		}
		return apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established), nil
	}, mirror)
}

// CreatePolicies creates the policies for what is staged. They match nothing yet, because it is all held.
// Karmada thus has them in its cache by the commit: it drops or ignores a claim that it cannot look up.
func (p *Promotion) CreatePolicies(ctx context.Context, progress *engine.Progress) error {
	policies := slices.DeleteFunc(slices.Clone(p.policies), func(ours *policy) bool { return !slices.ContainsFunc(ours.items, (*item).staged) })
	if len(policies) == 0 {
		return engine.Skip("nothing to create")
	}
	return counting(ctx, progress, policies, func(ctx context.Context, ours *policy) error {
		// An adopted template is not held: naming it now would send it to the member before the commit.
		held := slices.DeleteFunc(slices.Clone(ours.items), func(i *item) bool { return !i.staged() })
		p.locked(func() { p.touchedPolicies = append(p.touchedPolicies, ours) })
		if ours.existing != nil {
			return p.setSelectors(ctx, p.clusters.API.Dynamic, ours, withSelectors(ours.existing.Spec.ResourceSelectors, held))
		}
		_, err := p.createPolicy(ctx, ours, held)
		return err
	})
}

func (p *Promotion) setSelectors(ctx context.Context, client dynamic.Interface, ours *policy, selectors []policyv1alpha1.ResourceSelector) error {
	ctx, cancel := toTheEnd(ctx)
	defer cancel()
	patch := kube.Patch(kube.Metadata{}, policyPatch{ResourceSelectors: selectors})
	if _, err := propagationPolicies.in(client, ours.namespace).Patch(ctx, ours.name, types.MergePatchType, patch, patchOptions); err != nil {
		return fmt.Errorf("cannot update %s: %w", ours, err)
	}
	return nil
}

func (p *Promotion) createPolicy(ctx context.Context, ours *policy, items []*item) (*unstructured.Unstructured, error) {
	manifest, err := kube.Manifest(p.manifest(ours, items))
	if err != nil {
		return nil, err
	}
	util.MergeAnnotation(manifest, stagedBy, p.stamp)
	ctx, cancel := toTheEnd(ctx)
	defer cancel()
	created, err := propagationPolicies.in(p.clusters.API.Dynamic, ours.namespace).Create(ctx, manifest, metav1.CreateOptions{FieldManager: kube.FieldManager})
	if err != nil {
		return nil, fmt.Errorf("cannot create %s: %w", ours, err)
	}
	return created, nil
}

// toTheEnd lets a write outlast an interrupt. One that was abandoned could land after the revert had looked for it.
func toTheEnd(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
}

func (p *Promotion) locked(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

func (p *Promotion) template(i *item) *unstructured.Unstructured {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.templates[i]
}

// counting is kube.SideBySide with the count shown on the step.
func counting[T any](ctx context.Context, progress *engine.Progress, values []T, work func(context.Context, T) error) error {
	var done atomic.Int32
	progress.Report(engine.Status{Desired: len(values)})
	err := kube.Parallel(ctx, values, func(ctx context.Context, value T) error {
		if err := work(ctx, value); err != nil {
			return err
		}
		progress.Report(engine.Status{Ready: int(done.Add(1)), Desired: len(values)})
		return nil
	})
	progress.Report(engine.Status{Ready: int(done.Load()), Desired: len(values)})
	return err
}

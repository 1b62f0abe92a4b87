package promote

import (
	"context"
	"fmt"
	"slices"
	"time"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Stage returns the step that stages the objects of one role.
func (p *Promotion) Stage(part graph.Role) engine.StepFunc {
	return func(ctx context.Context, progress *engine.Progress) error { return p.stageAll(ctx, progress, part) }
}

func (p *Promotion) stageAll(ctx context.Context, progress *engine.Progress, part graph.Role) error {
	items := p.Where(func(i *item) bool { return i.Role == part && i.staged() })
	if len(items) == 0 {
		return engine.Skip("nothing to create")
	}
	return kube.ParallelWithCount(ctx, progress, items, func(ctx context.Context, i *item) error {
		if err := p.stage(ctx, i); err != nil {
			failure := fault.New("cannot create %s in the control plane: %v", i.Ref, err)
			if apierrors.IsInvalid(err) {
				return failure.Hintf("%s", p.remedy(err))
			}
			return failure
		}
		if i.GroupKind == objects.CRDKind {
			return p.awaitEstablished(ctx, i)
		}
		return nil
	})
}

func (p *Promotion) stage(ctx context.Context, i *item) error {
	hidden := i.template.DeepCopy()
	util.MergeLabel(hidden, karmadaapi.HiddenLabel, karmadaapi.HiddenByPromotion)
	util.MergeAnnotation(hidden, objects.StagedByAnnotation, p.runID)

	ctx, cancel := uninterruptible(ctx)
	defer cancel()
	var staged *unstructured.Unstructured
	var err error
	if i.action == resume {
		staged, err = p.restage(ctx, i, hidden)
	} else {
		p.locked(func() { p.created = append(p.created, i) })
		staged, err = i.On(p.Karmada).Create(ctx, hidden, metav1.CreateOptions{FieldManager: kube.FieldManager})
	}
	if err == nil {
		staged.SetManagedFields(nil)
		p.locked(func() { p.templates[i] = staged })
	}
	return err
}

// restage takes a template over from a run that was interrupted, and brings it up to date with the member.
func (p *Promotion) restage(ctx context.Context, i *item, hidden *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	// What the control plane filled in, such as a Job's selector, cannot be changed.
	current, err := p.Interpreter.AsApplied(hidden, i.Existing)
	if err != nil {
		return nil, err
	}
	current.Object["metadata"] = hidden.Object["metadata"]
	current.SetResourceVersion(i.Existing.GetResourceVersion())
	current.SetFinalizers(i.Existing.GetFinalizers())
	return i.On(p.Karmada).Update(ctx, current, metav1.UpdateOptions{FieldManager: kube.FieldManager})
}

func (p *Promotion) awaitEstablished(ctx context.Context, i *item) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	watched := kube.Watch[*unstructured.Unstructured](ctx, i.On(p.Karmada), kube.Named(i.Name))
	return kube.Until(ctx, func() (bool, error) {
		object, found := watched.Get("", i.Name)
		if !found {
			return false, fmt.Errorf("%s was deleted in the control plane", i.Ref)
		}
		crd, err := objects.Decode[apiextensionsv1.CustomResourceDefinition](object)
		if err != nil {
			return false, err
		}
		if apihelpers.IsCRDConditionFalse(crd, apiextensionsv1.NamesAccepted) {
			return false, fault.New("the control plane does not accept %s: %s", i.Ref, apihelpers.FindCRDCondition(crd, apiextensionsv1.NamesAccepted).Message)
		}
		return apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established), nil
	}, watched)
}

// CreateOverrides comes before the objects are staged, since Karmada may send a dependency at once.
// It replaces or deletes what an earlier run has left for them.
func (p *Promotion) CreateOverrides(ctx context.Context, progress *engine.Progress) error {
	isLeftOver := func(i *item) bool { return p.overrideOf(i) != nil && objects.IsPromotion(p.overrideOf(i)) }
	items := p.Where(func(i *item) bool { return i.staged() && (len(i.overrides) > 0 || isLeftOver(i)) })
	if len(items) == 0 {
		return engine.Skip("no member differs")
	}
	return kube.ParallelWithCount(ctx, progress, items, func(ctx context.Context, i *item) error {
		ctx, cancel := uninterruptible(ctx)
		defer cancel()
		manifest := p.overrideManifest(i)
		if len(i.overrides) == 0 {
			return p.Karmada.Delete(ctx, manifest)
		}
		manifest.Annotations[objects.StagedByAnnotation] = p.runID
		p.locked(func() { p.overridden = append(p.overridden, i) })
		_, err := p.Karmada.Apply(ctx, manifest)
		return err
	})
}

// CreatePolicies creates the policies for what is staged. They match nothing yet, because it is all hidden.
// Karmada thus has them in its cache by the commit: it drops or ignores a claim that it cannot look up.
func (p *Promotion) CreatePolicies(ctx context.Context, progress *engine.Progress) error {
	policies := slices.DeleteFunc(slices.Clone(p.policies), func(planned *policy) bool { return !slices.ContainsFunc(planned.items, (*item).staged) })
	if len(policies) == 0 {
		return engine.Skip("nothing to create")
	}
	return kube.ParallelWithCount(ctx, progress, policies, func(ctx context.Context, planned *policy) error {
		// An adopted template is not hidden: naming it now would send it to the member before the commit.
		hidden := slices.DeleteFunc(slices.Clone(planned.items), func(i *item) bool { return !i.staged() })
		p.locked(func() { p.touchedPolicies = append(p.touchedPolicies, planned) })
		if planned.existing != nil {
			return p.setSelectors(ctx, p.Karmada.Dynamic, planned, graph.WithSelectors(planned.existing.Spec.ResourceSelectors, hidden))
		}
		_, err := p.createPolicy(ctx, planned, graph.WithSelectors(nil, hidden))
		return err
	})
}

func (p *Promotion) setSelectors(ctx context.Context, client dynamic.Interface, planned *policy, selectors []policyv1alpha1.ResourceSelector) error {
	ctx, cancel := uninterruptible(ctx)
	defer cancel()
	patch := kube.Patch(kube.Metadata{}, objects.PolicyPatch{ResourceSelectors: selectors})
	if _, err := objects.PropagationPolicies.In(client, planned.Namespace).Patch(ctx, planned.Name, types.MergePatchType, patch, objects.PatchOptions); err != nil {
		return fmt.Errorf("cannot update %s: %w", planned, err)
	}
	return nil
}

func (p *Promotion) createPolicy(ctx context.Context, planned *policy, selectors []policyv1alpha1.ResourceSelector) (*unstructured.Unstructured, error) {
	manifest, err := kube.Manifest(p.manifest(planned, selectors))
	if err != nil {
		return nil, err
	}
	util.MergeAnnotation(manifest, objects.StagedByAnnotation, p.runID)
	ctx, cancel := uninterruptible(ctx)
	defer cancel()
	created, err := objects.PropagationPolicies.In(p.Karmada.Dynamic, planned.Namespace).Create(ctx, manifest, metav1.CreateOptions{FieldManager: kube.FieldManager})
	if err != nil {
		return nil, fmt.Errorf("cannot create %s: %w", planned, err)
	}
	return created, nil
}

// uninterruptible lets a write finish after an interrupt. One that was cancelled could take effect after the revert had looked for it.
func uninterruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
}

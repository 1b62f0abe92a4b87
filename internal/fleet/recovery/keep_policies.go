package recovery

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/util"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// keptAnnotation marks the policies that are made here as a promotion's, so that demote removes them.
var keptAnnotation = map[string]string{objects.PromotionAnnotation: "restore"}

// override adds to an object's own OverridePolicy what makes each Work match its member.
func (k *keeper) override(ctx context.Context, s situation) error {
	pairs, err := k.pairs(ctx, s.Ref)
	if err != nil {
		return err
	}
	// Karmada applies no override to the Works that it makes for every Namespace.
	if slices.ContainsFunc(k.worksFor(s.Ref), func(w *work) bool { return !w.bound }) {
		k.place(s)
	}
	ref := s.RestoredOverrideRef()
	policy := &policyv1alpha1.OverridePolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: policyv1alpha1.GroupVersion.String(), Kind: ref.Kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name, Annotations: keptAnnotation},
		Spec:       policyv1alpha1.OverrideSpec{ResourceSelectors: []policyv1alpha1.ResourceSelector{s.selector()}},
	}
	earlier, err := find[policyv1alpha1.OverridePolicy](ctx, objects.OverridePolicies.In(k.karmada.Dynamic, ref.Namespace), ref.Name)
	if err != nil {
		return err
	}
	policy.Spec.OverrideRules = earlier.Spec.OverrideRules
	var differing []string
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		if changes := pairs[name].changes(); len(changes) > 0 {
			differing = append(differing, name)
			policy.Spec.OverrideRules = append(policy.Spec.OverrideRules, policyv1alpha1.RuleWithCluster{
				TargetCluster: &policyv1alpha1.ClusterAffinity{ClusterNames: []string{name}},
				Overriders:    policyv1alpha1.Overriders{Plaintext: objects.Plaintext(changes)},
			})
		}
	}
	if len(differing) == 0 {
		return nil
	}
	if _, err := k.karmada.Apply(ctx, policy); err != nil {
		return err
	}
	k.emit.Infof("%s keeps %s as it runs on %s.", ref, s.Ref, fault.Listed(differing))
	return nil
}

// releaseReplicas takes out of a move's override the members that now run other replicas.
// Karmada applies that override last, so no other change could win over it.
func (k *keeper) releaseReplicas(ctx context.Context, s situation) error {
	ref := s.MoveOverrideRef()
	client := objects.OverridePolicies.In(k.karmada.Dynamic, ref.Namespace)
	policy, err := find[policyv1alpha1.OverridePolicy](ctx, client, ref.Name)
	if err != nil || policy.Name == "" {
		return err
	}
	pairs, err := k.pairs(ctx, s.Ref)
	if err != nil {
		return err
	}
	rules := slices.DeleteFunc(policy.Spec.OverrideRules, func(rule policyv1alpha1.RuleWithCluster) bool {
		return rule.TargetCluster != nil && slices.ContainsFunc(rule.TargetCluster.ClusterNames, func(name string) bool { return pairs[name].isScaled() })
	})
	if len(rules) == 0 {
		err = client.Delete(ctx, ref.Name, metav1.DeleteOptions{})
	} else {
		_, err = client.Patch(ctx, ref.Name, types.MergePatchType, kube.Patch(kube.Metadata{}, policyv1alpha1.OverrideSpec{OverrideRules: rules}), objects.PatchOptions)
	}
	if objects.IgnoreNotFound(err) != nil {
		return fmt.Errorf("cannot change %s: %w", ref, err)
	}
	return nil
}

// find returns the zero value for an object that does not exist.
func find[T any](ctx context.Context, client dynamic.ResourceInterface, name string) (*T, error) {
	object, err := objects.Find(ctx, client, name)
	if object == nil {
		return new(T), err
	}
	return objects.Decode[T](object)
}

// removeOverrides deletes those that karmada-install has made for a template that is gone.
func (k *keeper) removeOverrides(ctx context.Context, ref objects.Ref) error {
	client := objects.OverridePolicies.In(k.karmada.Dynamic, ref.Namespace)
	for _, own := range ref.OwnOverrideRefs() {
		policy, err := objects.Find(ctx, client, own.Name)
		if policy != nil && objects.IsPromotion(policy) {
			err = client.Delete(ctx, own.Name, metav1.DeleteOptions{})
		}
		if objects.IgnoreNotFound(err) != nil {
			return fmt.Errorf("cannot delete %s: %w", own, err)
		}
	}
	return nil
}

func (s situation) selector() policyv1alpha1.ResourceSelector {
	return policyv1alpha1.ResourceSelector{APIVersion: s.apiVersion, Kind: s.Kind, Namespace: s.Namespace, Name: s.Name}
}

// policyID is the same for all objects of one namespace that run on the same members.
func (s situation) policyID() objects.PolicyID {
	name := "restored-on-" + strings.Join(s.holders, "-")
	if len(name) > validation.DNS1123LabelMaxLength {
		name = fmt.Sprintf("restored-%.6x", sha256.Sum256([]byte(name)))
	}
	return objects.PolicyID{Namespace: s.Namespace, Name: name}
}

// place has the object put under a new policy at the end of the round.
func (k *keeper) place(s situation) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.toPlace[s.Ref] = s
}

// placeAgain is place for an object that may already have been made to match its members. Its new policy can change the replicas.
func (k *keeper) placeAgain(s situation) {
	k.place(s)
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.tried[s.Ref], mergeChanges)
	delete(k.tried[s.Ref], addOverride)
}

func (k *keeper) placeParents(s situation) {
	needers := sets.New[cache.ObjectName]()
	for _, b := range k.bindings[s.Ref] {
		for _, by := range b.requiredBy {
			if !sets.New(s.holders...).IsSuperset(util.ConvertToClusterNames(by.Clusters)) {
				needers.Insert(cache.NewObjectName(by.Namespace, by.Name))
			}
		}
	}
	for ref, bindings := range k.bindings {
		if slices.ContainsFunc(bindings, func(b *binding) bool { return needers.Has(b.name) }) {
			differences := slices.DeleteFunc(slices.Clone(k.differences), func(d *difference) bool { return d.Ref != ref })
			k.placeAgain(*k.situationOf(ref, differences))
		}
	}
}

// placeAll writes the policies first, so that Karmada knows them by the time that the templates name them.
func (k *keeper) placeAll(ctx context.Context) (placed []objects.Ref, err error) {
	groups := map[objects.PolicyID][]situation{}
	for _, ref := range slices.SortedFunc(maps.Keys(k.toPlace), objects.Ref.Compare) {
		if s := k.toPlace[ref]; len(s.holders) > 0 {
			groups[s.policyID()] = append(groups[s.policyID()], s)
		}
	}
	if len(groups) == 0 {
		return nil, nil
	}
	// The priority keeps a policy with preemption from taking the objects back.
	var priority int32
	err = objects.VisitBothScopes(ctx, k.karmada.Dynamic, objects.PropagationPolicies, func(other *policyv1alpha1.PropagationPolicy) {
		if other.Spec.Preemption == policyv1alpha1.PreemptAlways {
			priority = max(priority, min(other.ExplicitPriority(), math.MaxInt32-1)+1)
		}
	})
	if err != nil {
		return nil, err
	}
	policies := map[objects.PolicyID]metav1.Object{}
	for id, group := range groups {
		if policies[id], err = k.writePolicy(ctx, id, group, priority); err != nil {
			return nil, err
		}
	}
	// A kind whose CRD this round has created is not known yet.
	if err := k.karmada.Discover(ctx); err != nil {
		return nil, err
	}
	err = kube.Parallel(ctx, slices.Concat(slices.Collect(maps.Values(groups))...), func(ctx context.Context, s situation) error {
		claimed, err := k.claim(ctx, s.Ref, policies[s.policyID()])
		if claimed {
			k.mu.Lock()
			defer k.mu.Unlock()
			placed = append(placed, s.Ref)
		}
		return err
	})
	return placed, err
}

func (k *keeper) writePolicy(ctx context.Context, id objects.PolicyID, group []situation, priority int32) (metav1.Object, error) {
	earlier, err := find[policyv1alpha1.PropagationPolicy](ctx, objects.PropagationPolicies.In(k.karmada.Dynamic, id.Namespace), id.Name)
	if err != nil {
		return nil, err
	}
	if earlier.Name != "" && !objects.IsPromotion(earlier) {
		return nil, fault.Refusef("%s exists, and was not made by karmada-install", id).Hintf("Give it another name, and run the same command again.")
	}
	policy := objects.NewPolicy(id, group[0].holders)
	policy.Annotations, policy.Spec.ResourceSelectors = keptAnnotation, earlier.Spec.ResourceSelectors
	policy.Spec.Priority = &priority
	var named []string
	for _, s := range group {
		named = append(named, s.Ref.String())
		if !slices.Contains(policy.Spec.ResourceSelectors, s.selector()) {
			policy.Spec.ResourceSelectors = append(policy.Spec.ResourceSelectors, s.selector())
		}
	}
	k.emit.Infof("%s keeps %s on %s.", id, fault.FirstFew(named), fault.Listed(group[0].holders))
	return k.karmada.Apply(ctx, policy)
}

// claim moves a template under a policy. Its binding is made anew, so that nothing of the earlier policy stays on it.
func (k *keeper) claim(ctx context.Context, ref objects.Ref, policy metav1.Object) (claimed bool, err error) {
	template, err := k.karmada.Find(ctx, ref, "")
	if template == nil || template.GetDeletionTimestamp() != nil {
		return false, err
	}
	if _, err := k.hide(ctx, ref); err != nil {
		return false, err
	}
	client, _ := k.karmada.ClientFor(ref, "")
	if _, err := client.Patch(ctx, ref.Name, types.MergePatchType, objects.Unhide(template, policy), objects.PatchOptions); err != nil {
		return false, fmt.Errorf("cannot put %s under its policy: %w", ref, err)
	}
	return true, nil
}

// assign writes the members into an object's binding. The scheduler does not check again what a binding's members support.
func (k *keeper) assign(ctx context.Context, s situation) error {
	var result schedule
	for _, name := range s.holders {
		result.Clusters = append(result.Clusters, workv1alpha2.TargetCluster{Name: name})
	}
	for _, b := range k.bindings[s.Ref] {
		if b.placed && !b.divided {
			return k.patchBinding(ctx, b, kube.Patch(kube.Metadata{}, result))
		}
	}
	return nil
}

package promote

import (
	"maps"
	"slices"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

// overridesFor returns what makes a template equal to a member's copy, apart from what Karmada leaves to the member.
func (p *Plan) overridesFor(i *item, template, live *unstructured.Unstructured) ([]objects.Change, error) {
	applied, err := p.Interpreter.AsApplied(template, live)
	if err != nil {
		return nil, err
	}
	wanted := p.templateFrom(live)
	for _, key := range []string{util.RetainReplicasLabel, objects.SkipAutoPropagation} {
		if value, set := template.GetLabels()[key]; set {
			util.MergeLabel(wanted, key, value)
		}
	}
	remaining := objects.ChangesBetween(objects.WithMetadataMaps(applied), objects.WithMetadataMaps(wanted))
	return slices.DeleteFunc(objects.ChangesBetween(objects.WithMetadataMaps(template), objects.WithMetadataMaps(wanted)), func(c objects.Change) bool {
		return !slices.ContainsFunc(remaining, c.Overlaps)
	}), nil
}

// maxOverrideBytes keeps Karmada's record of an override inside the size limit of a Work's annotations.
const maxOverrideBytes = 128 << 10

// planOverrides finds the differences of each member from the template, as the control plane will hold it.
func (p *Plan) planOverrides(i *item, stored *unstructured.Unstructured) {
	i.overrides = map[string][]objects.Change{}
	for _, name := range i.MemberNames() {
		if stored == i.template && i.Copies[name] == i.Live {
			continue
		}
		changes, err := p.overridesFor(i, stored, i.Copies[name])
		switch {
		case err != nil:
			p.Report(fault.Fatal, "Fix the interpreter's retention rule.", "cannot compare the copies of %s: %v", i.Ref, err)
		case len(objects.AsJSON(objects.Plaintext(changes))) > maxOverrideBytes:
			p.Report(fault.Fatal, "Make the copies more alike, or leave this object out.", "%s differs on %s by more than an OverridePolicy can hold", i.Ref, name)
		case len(changes) > 0:
			i.overrides[name] = changes
		}
	}
	if len(i.overrides) == 0 {
		return
	}
	if i.GroupKind == objects.SecretKind {
		p.Report(fault.Info, "", "%s differs between the members, so its OverridePolicy holds secret values", i.Ref)
	}
	name := i.OverrideRef()
	if existing := p.overrideOf(i); existing != nil && !objects.IsPromotion(existing) || len(validation.IsDNS1123Subdomain(name.Name)) > 0 {
		p.Report(fault.Fatal, "Rename that policy, or the object.", "%s is needed for the differences between the members, but its name is taken or too long", name)
	}
}

func (p *Plan) overrideManifest(i *item) *policyv1alpha1.OverridePolicy {
	ref := i.OverrideRef()
	manifest := &policyv1alpha1.OverridePolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: policyv1alpha1.GroupVersion.String(), Kind: ref.Kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name, Annotations: map[string]string{objects.PromotionAnnotation: p.key}},
		Spec:       policyv1alpha1.OverrideSpec{ResourceSelectors: graph.WithSelectors(nil, []*item{i})},
	}
	for _, name := range slices.Sorted(maps.Keys(i.overrides)) {
		target := &policyv1alpha1.ClusterAffinity{ClusterNames: []string{name}}
		if i.Copies[name] == i.Live { // this rule undoes what the control plane fills in, so members that are added later need it too
			target = &policyv1alpha1.ClusterAffinity{ExcludeClusters: slices.DeleteFunc(i.MemberNames(), func(other string) bool { return other == name })}
		}
		manifest.Spec.OverrideRules = append(manifest.Spec.OverrideRules, policyv1alpha1.RuleWithCluster{
			TargetCluster: target, Overriders: policyv1alpha1.Overriders{Plaintext: objects.Plaintext(i.overrides[name])},
		})
	}
	return manifest
}

// overrideOf returns the existing policy of that name, or nil.
func (p *Plan) overrideOf(i *item) *policyv1alpha1.OverridePolicy {
	name := i.OverrideRef().Name
	if n := slices.IndexFunc(p.Related.Overrides, func(policy *policyv1alpha1.OverridePolicy) bool {
		return policy.Namespace == i.Namespace && policy.Name == name
	}); n >= 0 {
		return p.Related.Overrides[n]
	}
	return nil
}

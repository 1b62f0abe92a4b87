package migrate

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// change is one JSON patch operation of an override.
type change struct {
	operator policyv1alpha1.OverriderOperator
	path     string
	value    any // from an object of any kind
}

// changesBetween returns the operations that turn one value into another. Lists of different lengths are replaced whole.
func changesBetween(path string, from, to any) (changes []change) {
	fromMap, fromIsMap := from.(map[string]any)
	toMap, toIsMap := to.(map[string]any)
	fromList, fromIsList := from.([]any)
	toList, toIsList := to.([]any)
	switch {
	case fromIsMap && toIsMap:
		for _, key := range sets.List(sets.KeySet(fromMap).Union(sets.KeySet(toMap))) {
			inner := path + "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(key)
			_, had := fromMap[key]
			switch value, has := toMap[key]; {
			case !has:
				changes = append(changes, change{policyv1alpha1.OverriderOpRemove, inner, nil})
			case !had:
				changes = append(changes, change{policyv1alpha1.OverriderOpAdd, inner, value})
			default:
				changes = append(changes, changesBetween(inner, fromMap[key], value)...)
			}
		}
	case fromIsList && toIsList && len(fromList) == len(toList):
		for n := range fromList {
			changes = append(changes, changesBetween(fmt.Sprintf("%s/%d", path, n), fromList[n], toList[n])...)
		}
	case !reflect.DeepEqual(from, to):
		changes = []change{{policyv1alpha1.OverriderOpReplace, path, to}}
	}
	return changes
}

// withMetadataMaps is an object's content with labels and annotations, as Karmada's templates always have. Changes then name single keys.
func withMetadataMaps(object *unstructured.Unstructured) map[string]any {
	object = object.DeepCopy()
	for _, field := range []string{"labels", "annotations"} {
		if !hasField(object, "metadata", field) {
			_ = unstructured.SetNestedMap(object.Object, map[string]any{}, "metadata", field) // metadata is a map
		}
	}
	return object.Object
}

// overridesFor returns what makes a template equal to a member's copy, apart from what Karmada leaves to the member.
func (p *Plan) overridesFor(i *item, template, live *unstructured.Unstructured) ([]change, error) {
	applied, err := p.hooks.asApplied(template, live)
	if err != nil {
		return nil, err
	}
	wanted := p.templateFrom(i, live)
	for _, key := range []string{util.RetainReplicasLabel, skipAutoPropagation} {
		if value, set := template.GetLabels()[key]; set {
			util.MergeLabel(wanted, key, value)
		}
	}
	remaining := changesBetween("", withMetadataMaps(applied), withMetadataMaps(wanted))
	return slices.DeleteFunc(changesBetween("", withMetadataMaps(template), withMetadataMaps(wanted)), func(c change) bool {
		return !slices.ContainsFunc(remaining, func(other change) bool {
			return strings.HasPrefix(other.path+"/", c.path+"/") || strings.HasPrefix(c.path, other.path+"/")
		})
	}), nil
}

// maxOverrideBytes keeps Karmada's record of an override inside the size limit of a Work's annotations.
const maxOverrideBytes = 128 << 10

// planOverrides finds the differences of each member from the template, as the control plane will hold it.
func (p *Plan) planOverrides(i *item, stored *unstructured.Unstructured) {
	i.overrides = map[string][]change{}
	for _, name := range i.members() {
		if stored == i.template && i.copies[name] == i.live {
			continue
		}
		changes, err := p.overridesFor(i, stored, i.copies[name])
		switch {
		case err != nil:
			p.report(fault.Fatal, "Fix the interpreter's retention rule.", "cannot compare the copies of %s: %v", i.Ref, err)
		case len(asJSON(plaintext(changes))) > maxOverrideBytes:
			p.report(fault.Fatal, "Make the copies more alike, or leave this object out.", "%s differs on %s by more than an OverridePolicy can hold", i.Ref, name)
		case len(changes) > 0:
			i.overrides[name] = changes
		}
	}
	if len(i.overrides) == 0 {
		return
	}
	if i.GroupKind == secretKind {
		p.report(fault.Warning, "Whoever may read OverridePolicies in that namespace can read them.", "%s differs between the members, so its OverridePolicy holds secret values", i.Ref)
	}
	name := i.overrideRef()
	if existing := p.overrideOf(i); existing != nil && !isPromotion(existing) || len(validation.IsDNS1123Subdomain(name.Name)) > 0 {
		p.report(fault.Fatal, "Rename that policy, or the object.", "%s is needed for the differences between the members, but its name is taken or too long", name)
	}
}

// overrideRef names the policy with an item's overrides. Each object needs its own, since a policy's rules apply to all that it selects.
func (i *item) overrideRef() Ref {
	kind := policyv1alpha1.ResourceKindOverridePolicy
	if i.Namespace == "" {
		kind = policyv1alpha1.ResourceKindClusterOverridePolicy
	}
	return Ref{schema.GroupKind{Group: policyv1alpha1.GroupName, Kind: kind}, i.Namespace, i.bindingName().Name + "-per-member"}
}

// overrideOf returns the existing policy of that name, or nil.
func (g *graph) overrideOf(i *item) *policyv1alpha1.OverridePolicy {
	name := i.overrideRef().Name
	if n := slices.IndexFunc(g.related.overrides, func(policy *policyv1alpha1.OverridePolicy) bool {
		return policy.Namespace == i.Namespace && policy.Name == name
	}); n >= 0 {
		return g.related.overrides[n]
	}
	return nil
}

func (p *Plan) overrideManifest(i *item) *policyv1alpha1.OverridePolicy {
	ref := i.overrideRef()
	manifest := &policyv1alpha1.OverridePolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: policyv1alpha1.GroupVersion.String(), Kind: ref.Kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name, Annotations: map[string]string{promotionAnnotation: p.key}},
		Spec:       policyv1alpha1.OverrideSpec{ResourceSelectors: withSelectors(nil, []*item{i})},
	}
	for _, name := range slices.Sorted(maps.Keys(i.overrides)) {
		target := &policyv1alpha1.ClusterAffinity{ClusterNames: []string{name}}
		if i.copies[name] == i.live { // this rule undoes what the control plane fills in, so members that are added later need it too
			target = &policyv1alpha1.ClusterAffinity{ExcludeClusters: slices.DeleteFunc(i.members(), func(other string) bool { return other == name })}
		}
		manifest.Spec.OverrideRules = append(manifest.Spec.OverrideRules, policyv1alpha1.RuleWithCluster{
			TargetCluster: target, Overriders: policyv1alpha1.Overriders{Plaintext: plaintext(i.overrides[name])},
		})
	}
	return manifest
}

func plaintext(changes []change) (overriders []policyv1alpha1.PlaintextOverrider) {
	for _, c := range changes {
		overriders = append(overriders, policyv1alpha1.PlaintextOverrider{Operator: c.operator, Path: c.path, Value: apiextensionsv1.JSON{Raw: asJSON(c.value)}})
	}
	return overriders
}

func asJSON[T any](value T) []byte {
	encoded, _ := json.Marshal(value) // it was decoded from JSON
	return encoded
}

// overridden applies changes to a template, as Karmada does.
func overridden(template *unstructured.Unstructured, changes []change) (*unstructured.Unstructured, error) {
	if len(changes) == 0 {
		return template, nil
	}
	var patch jsonpatch.Patch
	for _, c := range changes {
		patch = append(patch, jsonpatch.Operation{"op": new(json.RawMessage(asJSON(c.operator))), "path": new(json.RawMessage(asJSON(c.path))), "value": new(json.RawMessage(asJSON(c.value)))})
	}
	patched, err := patch.Apply(asJSON(withMetadataMaps(template)))
	if err != nil {
		return nil, err
	}
	result := &unstructured.Unstructured{}
	return result, result.UnmarshalJSON(patched)
}

// describe shows a change without its value if that is secret.
func (c change) describe(secret bool) string {
	const longest = 80
	switch value := []rune(string(asJSON(c.value))); {
	case c.operator == policyv1alpha1.OverriderOpRemove:
		return c.path + " is removed"
	case secret && !strings.HasPrefix(c.path, "/metadata/labels/"):
		return c.path + " has another value"
	case len(value) > longest:
		return c.path + " = " + string(value[:longest]) + "..."
	default:
		return c.path + " = " + string(value)
	}
}

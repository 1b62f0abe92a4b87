package objects

import (
	"encoding/json"
	"reflect"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// WithMetadataMaps is an object's content with labels and annotations, as Karmada's templates always have. Changes then name single keys.
func WithMetadataMaps(object *unstructured.Unstructured) map[string]any {
	object = object.DeepCopy()
	for _, field := range []string{"labels", "annotations"} {
		if !HasField(object, "metadata", field) {
			_ = unstructured.SetNestedMap(object.Object, map[string]any{}, "metadata", field) // metadata is a map
		}
	}
	return object.Object
}

func Plaintext(changes []Change) (overriders []policyv1alpha1.PlaintextOverrider) {
	for _, c := range changes {
		overriders = append(overriders, policyv1alpha1.PlaintextOverrider{Operator: c.operator, Path: c.Path, Value: apiextensionsv1.JSON{Raw: AsJSON(c.value)}})
	}
	return overriders
}

func AsJSON[T any](value T) []byte {
	encoded, _ := json.Marshal(value) // it was decoded from JSON
	return encoded
}

// Overridden applies changes to a template, as Karmada does.
func Overridden(template *unstructured.Unstructured, changes []Change) (*unstructured.Unstructured, error) {
	if len(changes) == 0 {
		return template, nil
	}
	var patch jsonpatch.Patch
	for _, c := range changes {
		patch = append(patch, jsonpatch.Operation{"op": new(json.RawMessage(AsJSON(c.operator))), "path": new(json.RawMessage(AsJSON(c.Path))),
			"value": new(json.RawMessage(AsJSON(c.value)))})
	}
	patched, err := patch.Apply(AsJSON(WithMetadataMaps(template)))
	if err != nil {
		return nil, err
	}
	result := &unstructured.Unstructured{}
	return result, result.UnmarshalJSON(patched)
}

// Describe shows a change without its value if that is secret.
func (c Change) Describe(secret bool) string {
	const longest = 80
	switch value := []rune(string(AsJSON(c.value))); {
	case c.operator == policyv1alpha1.OverriderOpRemove:
		return c.Path + " is removed"
	case secret && !strings.HasPrefix(c.Path, "/metadata/labels/"):
		return c.Path + " has another value"
	case len(value) > longest:
		return c.Path + " = " + string(value[:longest]) + "..."
	default:
		return c.Path + " = " + string(value)
	}
}

// OverrideRef names the policy with an object's overrides. Each object needs its own, since a policy's rules apply to all that it selects.
func (r Ref) OverrideRef() Ref {
	kind := policyv1alpha1.ResourceKindOverridePolicy
	if r.Namespace == "" {
		kind = policyv1alpha1.ResourceKindClusterOverridePolicy
	}
	return Ref{schema.GroupKind{Group: policyv1alpha1.GroupName, Kind: kind}, r.Namespace, r.BindingName().Name + "-per-member"}
}

// RestoredOverrideRef names the policy that keeps an object as it ran before a restore.
// Karmada applies the policies that name an object in the order of their own names, and this one must come last.
func (r Ref) RestoredOverrideRef() Ref {
	ref := r.OverrideRef()
	ref.Name = "zz-restored-" + r.BindingName().Name
	return ref
}

// MoveOverrideRef names the policy that keeps an object's members at their replicas during a move. It comes after all others.
func (r Ref) MoveOverrideRef() Ref {
	ref := r.OverrideRef()
	ref.Name = "zzz-move-" + r.BindingName().Name
	return ref
}

// OwnOverrideRefs names the override policies that a promotion or a restore may have made for an object. A move's is deleted with its binding.
func (r Ref) OwnOverrideRefs() []Ref { return []Ref{r.OverrideRef(), r.RestoredOverrideRef()} }

// Overlaps reports whether two changes are to the same field, or one is to a part of the other's.
func (c Change) Overlaps(other Change) bool {
	return strings.HasPrefix(other.Path+"/", c.Path+"/") || strings.HasPrefix(c.Path, other.Path+"/")
}

// HasSameResult reports whether two changes do the same to a field, whatever value it had.
func (c Change) HasSameResult(other Change) bool {
	return c.Path == other.Path && c.operator == other.operator && reflect.DeepEqual(c.value, other.value)
}

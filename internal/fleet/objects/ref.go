// Package objects reads what Karmada and its members hold: references, bindings, policies, and what a Work would do to its member.
package objects

import (
	"cmp"
	"strconv"
	"strings"
	"unicode"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util/names"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
)

// Ref identifies an object, whatever its API version.
type Ref struct {
	schema.GroupKind
	Namespace, Name string
}

func RefOf(object *unstructured.Unstructured) Ref {
	return Ref{object.GroupVersionKind().GroupKind(), object.GetNamespace(), object.GetName()}
}

func (r Ref) String() string {
	text := r.Kind + " " + strings.TrimPrefix(r.Namespace+"/"+r.Name, "/")
	if strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}

func (r Ref) Compare(other Ref) int {
	return cmp.Or(cmp.Compare(r.Kind, other.Kind), cmp.Compare(r.Group, other.Group), cmp.Compare(r.Namespace, other.Namespace), cmp.Compare(r.Name, other.Name))
}

func (r Ref) BindingName() cache.ObjectName {
	return cache.NewObjectName(r.Namespace, names.GenerateBindingName(r.Kind, r.Name))
}

func (r Ref) WorkName() string { return names.GenerateWorkName(r.Kind, r.Name, r.Namespace) }

// SelectedRef is the object that a policy's selector names, or with no name its kind and namespace.
func SelectedRef(policy metav1.Object, selector policyv1alpha1.ResourceSelector) Ref {
	return Ref{schema.FromAPIVersionAndKind(selector.APIVersion, selector.Kind).GroupKind(), cmp.Or(policy.GetNamespace(), selector.Namespace), selector.Name}
}

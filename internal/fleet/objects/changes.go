package objects

import (
	"fmt"
	"reflect"
	"strings"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Change is one JSON patch operation, as an override has them.
type Change struct {
	location
	operator   policyv1alpha1.OverriderOperator
	old, value any // from an object of any kind
}

// location names one field in two ways: Path is a JSON pointer, and field is what people read.
type location struct{ Path, field string }

func (l location) key(key string) location {
	return location{l.Path + "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(key), strings.TrimPrefix(l.field+"."+key, ".")}
}

func (l location) index(n int) location {
	return location{fmt.Sprintf("%s/%d", l.Path, n), fmt.Sprintf("%s[%d]", l.field, n)}
}

// ChangesBetween returns the operations that turn one value into another. Lists of different lengths are replaced whole.
func ChangesBetween(from, to any) []Change { return changesAt(location{}, from, to) }

func changesAt(at location, from, to any) (changes []Change) {
	fromMap, fromIsMap := from.(map[string]any)
	toMap, toIsMap := to.(map[string]any)
	fromList, fromIsList := from.([]any)
	toList, toIsList := to.([]any)
	switch {
	case fromIsMap && toIsMap:
		for _, key := range sets.List(sets.KeySet(fromMap).Union(sets.KeySet(toMap))) {
			old, had := fromMap[key]
			switch value, has := toMap[key]; {
			case !has:
				changes = append(changes, Change{at.key(key), policyv1alpha1.OverriderOpRemove, old, nil})
			case !had:
				changes = append(changes, Change{at.key(key), policyv1alpha1.OverriderOpAdd, nil, value})
			default:
				changes = append(changes, changesAt(at.key(key), old, value)...)
			}
		}
	case fromIsList && toIsList && len(fromList) == len(toList):
		for n := range fromList {
			changes = append(changes, changesAt(at.index(n), fromList[n], toList[n])...)
		}
	case !reflect.DeepEqual(from, to):
		changes = []Change{{at, policyv1alpha1.OverriderOpReplace, from, to}}
	}
	return changes
}

// DifferingPaths names the fields in which two values differ. An empty map or list is the same as none.
func DifferingPaths(a, b any) []string { return fieldsOf(ChangesBetween(a, b)) }

func fieldsOf(changes []Change) (fields []string) {
	for _, c := range changes {
		if c.old != nil && c.value != nil {
			fields = append(fields, c.field)
			continue
		}
		for _, side := range []any{c.old, c.value} {
			if entries, isMap := side.(map[string]any); isMap {
				fields = append(fields, fieldsOf(changesAt(c.location, map[string]any{}, entries))...)
			} else if list, isList := side.([]any); len(list) > 0 || !isList && side != nil {
				fields = append(fields, c.field)
			}
		}
	}
	return fields
}

// Differences lists the fields in which two objects differ, metadata and status apart. Values may be secret, and are left out.
func Differences(a, b *unstructured.Unstructured) []string {
	left, right := Portable(a).Object, Portable(b).Object
	delete(left, "metadata")
	delete(right, "metadata")
	return DifferingPaths(left, right)
}

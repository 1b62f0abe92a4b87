package kube

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// fieldSet is the FieldsV1 format: "f:" names a field, "k:" a list item by its keys, and "." the value that holds them.
type fieldSet map[string]fieldSet

// alreadyApplied reports whether karmada-install owns exactly the manifest's fields, and all have its values.
// An apply would then change nothing. False proves nothing: the server may only have added a default.
func alreadyApplied(manifest, live *unstructured.Unstructured) bool {
	entries := live.GetManagedFields()
	i := slices.IndexFunc(entries, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.FieldsV1 != nil
	})
	var owned fieldSet
	if i < 0 || json.Unmarshal(entries[i].FieldsV1.GetRawBytes(), &owned) != nil {
		return false
	}
	// Nobody owns what identifies an object.
	wanted := manifest.DeepCopy()
	wanted.SetName("")
	wanted.SetNamespace("")
	maps.DeleteFunc(wanted.Object, func(field string, value any) bool {
		return field == "apiVersion" || field == "kind" || reflect.DeepEqual(value, map[string]any{})
	})
	return owned.matches(wanted.Object, live.Object)
}

func (owned fieldSet) matches(wanted, live any) bool {
	delete(owned, ".")
	if len(owned) == 0 {
		return reflect.DeepEqual(wanted, live)
	}
	switch wanted := wanted.(type) {
	case map[string]any:
		live, _ := live.(map[string]any)
		for field, value := range wanted {
			if below, found := owned["f:"+field]; !found || !below.matches(value, live[field]) {
				return false
			}
		}
		return len(wanted) == len(owned)
	case []any:
		live, _ := live.([]any)
		if len(wanted) != len(owned) || len(wanted) != len(live) {
			return false
		}
		for i, item := range live {
			if below, found := owned.item(item); !found || !below.matches(wanted[i], item) {
				return false
			}
		}
		return true
	}
	return false
}

// item returns the fields that are owned in one item of a list.
func (owned fieldSet) item(live any) (fieldSet, bool) {
	fields, _ := live.(map[string]any)
	for name, below := range owned {
		var keys map[string]any
		if json.Unmarshal([]byte(strings.TrimPrefix(name, "k:")), &keys) != nil {
			continue
		}
		for key := range keys {
			keys[key] = fields[key]
		}
		if text, err := json.Marshal(keys); err == nil && name == "k:"+string(text) {
			return below, true
		}
	}
	return nil, false
}

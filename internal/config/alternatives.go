package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// An alternative is a block that Karmada's design document shows in another place than its code reads it from.
type alternative struct {
	key   string
	holds reflect.Type
	// into is the path, from the same parent, of the block that its keys belong to.
	into []string
}

type storageBlock struct {
	StorageClass string `json:"storageClassesName"`
}

func alternatives(parent reflect.Type) []alternative {
	switch parent {
	case reflect.TypeFor[Config]():
		return []alternative{
			{"networking", reflect.TypeFor[Networking](), []string{"components", "karmadaAPIServer", "networking"}},
			{"storage", reflect.TypeFor[storageBlock](), []string{"etcd", "local"}},
		}
	case reflect.TypeFor[Component](), reflect.TypeFor[APIServer](), reflect.TypeFor[LocalEtcd]():
		return []alternative{{"image", reflect.TypeFor[Image](), nil}}
	}
	return nil
}

func (r *treeReader) moveAlternatives(block map[string]json.RawMessage, parent reflect.Type, path string) error {
	for _, a := range alternatives(parent) {
		given, ok := block[a.key]
		if !ok {
			continue
		}
		delete(block, a.key)
		if err := mergeAt(block, a.into, given); err != nil {
			return fmt.Errorf("%w, once under %s", err, a.key)
		}
		for key, at := range maps.Clone(r.positions) {
			if inner, moved := strings.CutPrefix(key, join(path, a.key)+"."); moved {
				r.positions[strings.Join(slices.Concat([]string{path}, a.into, []string{inner}), ".")] = at
			}
		}
	}
	return nil
}

func mergeAt(block map[string]json.RawMessage, path []string, given json.RawMessage) (err error) {
	inner := map[string]json.RawMessage{}
	if len(path) > 0 {
		if present, ok := block[path[0]]; ok {
			err = json.Unmarshal(present, &inner)
		}
		if err == nil {
			err = mergeAt(inner, path[1:], given)
		}
		if err == nil {
			block[path[0]], err = json.Marshal(inner)
		}
		return err
	}
	err = json.Unmarshal(given, &inner)
	for key, value := range inner {
		if _, twice := block[key]; twice {
			return fmt.Errorf("%s is given twice", key)
		}
		block[key] = value
	}
	return err
}

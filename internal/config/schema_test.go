package config

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/invopop/jsonschema"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
)

var update = flag.Bool("update", false, "write the schema again")

const schemaPath = "../../assets/config.schema.json"

// textOrNumber are the types that parse their own text.
var textOrNumber = []reflect.Type{
	reflect.TypeFor[resource.Quantity](), reflect.TypeFor[intstr.IntOrString](), reflect.TypeFor[Timeout](), reflect.TypeFor[Lifetime](),
}

func schemaOf(kind reflect.Type) *jsonschema.Schema {
	types := func(names ...string) *jsonschema.Schema {
		schema := &jsonschema.Schema{}
		for _, name := range names {
			schema.AnyOf = append(schema.AnyOf, &jsonschema.Schema{Type: name})
		}
		return schema
	}
	choices := map[reflect.Type][]string{
		reflect.TypeFor[Addon](): convert[string](Addons), reflect.TypeFor[Route](): convert[string](Routes),
		reflect.TypeFor[StorageMode](): convert[string](StorageModes), reflect.TypeFor[OrphanPolicy](): {string(ReuseOrphans), string(WipeOrphans)},
		reflect.TypeFor[corev1.ServiceType](): {"NodePort", "LoadBalancer", "ClusterIP"}, reflect.TypeFor[corev1.PullPolicy](): {"Always", "IfNotPresent", "Never"},
	}
	switch {
	case slices.Contains(textOrNumber, kind):
		return types("string", "number")
	case kind == reflect.TypeFor[json.RawMessage]():
		return types("object", "array", "string")
	case kind == reflect.TypeFor[Arg]():
		schema := types("string")
		schema.AnyOf = append(schema.AnyOf, (&jsonschema.Reflector{DoNotReference: true, Anonymous: true}).Reflect(Arg{}))
		schema.AnyOf[1].Version = ""
		return schema
	case choices[kind] != nil:
		schema := &jsonschema.Schema{Type: "string"}
		for _, choice := range choices[kind] {
			schema.Enum = append(schema.Enum, choice)
		}
		return schema
	}
	return nil
}

func TestSchemaIsCurrent(t *testing.T) {
	reflector := jsonschema.Reflector{RequiredFromJSONSchemaTags: true, ExpandedStruct: true, Mapper: schemaOf}
	schema := reflector.Reflect(file{})
	schema.ID, schema.Title, schema.Required = SchemaURL, fileKind, []string{"apiVersion", "kind"}
	schema.Properties.Set("apiVersion", &jsonschema.Schema{Const: fileAPIVersion})
	schema.Properties.Set("kind", &jsonschema.Schema{Const: fileKind})
	schema.Properties.Set("metadata", &jsonschema.Schema{Type: "object"})
	wanted, err := json.MarshalIndent(schema, "", "  ")
	if wanted = append(wanted, '\n'); err == nil && *update {
		err = os.WriteFile(schemaPath, wanted, 0o644)
	}
	if current, _ := os.ReadFile(schemaPath); err != nil || !bytes.Equal(current, wanted) {
		t.Errorf("%s does not match the type (%v); run: go test ./internal/config -update", schemaPath, err)
	}
}

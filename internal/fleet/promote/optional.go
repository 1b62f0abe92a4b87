package promote

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

// referenceFields are the fields by which a pod spec names a ConfigMap or a Secret.
var referenceFields = map[schema.GroupKind][]string{
	objects.ConfigMapKind: {"configMap", "configMapRef", "configMapKeyRef"},
	objects.SecretKind:    {"secret", "secretRef", "secretKeyRef", "imagePullSecrets"},
}

// isOptional reports whether every mention of a dependency in an object is optional. Interpreters do not
// say, so it looks for a pod spec's fields at any depth, which covers custom kinds that embed one.
func isOptional(object map[string]any, missing objects.Ref) bool {
	mentions, optional := 0, 0
	var walk func(field string, value any)
	walk = func(field string, value any) {
		switch value := value.(type) {
		case []any:
			for _, element := range value {
				walk(field, element)
			}
		case map[string]any:
			name, _ := value["name"].(string)
			secretName, _ := value["secretName"].(string)
			if cmp.Or(secretName, name) == missing.Name && slices.Contains(referenceFields[missing.GroupKind], field) {
				mentions++
				// The kubelet continues without a pull secret.
				if value["optional"] == true || field == "imagePullSecrets" {
					optional++
				}
			}
			for child, content := range value {
				walk(child, content)
			}
		}
	}
	walk("", object["spec"])
	return mentions > 0 && mentions == optional
}

package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	yamltree "go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// spellings are the other names that Karmada's published examples use for a key.
var spellings = map[string]string{"imagerepository": "repository", "imagetag": "tag", "replica": "replicas", "storageclassname": "storageclassesname"}

// refusedKeys are valid for karmadactl, which ignores them. They are refused here, with the reason.
var refusedKeys = map[string]string{
	"spec.hostcluster.secretref": "the host's credentials come from a kubeconfig; use spec.hostCluster.kubeconfig",
}

// maxKeys bounds one block, whose keys the YAML library compares pair by pair.
const maxKeys = 1000

// treeReader walks a YAML tree beside the Go type it should fill, and writes JSON with that type's own keys.
// Knowing the type lets it locate every error, and keep text such as 1.30 or "no" exactly as typed.
type treeReader struct {
	// budget bounds the work, since aliases can make a small file expand without end.
	budget    int
	positions map[string]position
}

func isNull(node *yamltree.Node) bool { return node.ShortTag() == "!!null" }

// isUnset follows karmadactl, where an empty string leaves the default. Only a priority class can be none.
func isUnset(name string, value *yamltree.Node) bool {
	return isNull(value) || value.Kind == yamltree.ScalarNode && value.Value == "" && name != "priorityClassName"
}

func wrongType(node *yamltree.Node, path, want string) error {
	found := map[yamltree.Kind]string{yamltree.MappingNode: "a block of keys", yamltree.SequenceNode: "a list"}[node.Kind]
	return errorAt(node.Line, "%s must be %s, not %s", cmp.Or(path, "the file"), want, cmp.Or(found, fmt.Sprintf("%.40q", node.Value)))
}

func (r *treeReader) resolve(node *yamltree.Node) (*yamltree.Node, error) {
	if node.Alias != nil {
		node = node.Alias
	}
	r.budget -= 1 + len(node.Value)
	if r.budget < 0 {
		return nil, errors.New("its aliases expand past the limit of 1 MiB")
	}
	return node, nil
}

func (r *treeReader) read(node *yamltree.Node, target reflect.Type, path string) (json.RawMessage, error) {
	node, err := r.resolve(node)
	if err != nil {
		return nil, err
	}
	if target.Kind() == reflect.Pointer {
		target = target.Elem()
	}
	if target == reflect.TypeFor[json.RawMessage]() {
		return r.readPatch(node, path)
	}
	if _, err := strconv.Atoi(node.Value); err == nil && target == reflect.TypeFor[intstr.IntOrString]() {
		target = reflect.TypeFor[int32]()
	}
	if custom, ok := reflect.TypeAssert[json.Unmarshaler](reflect.New(target)); ok {
		return readCustom(node, custom, path)
	}
	if node.Kind == yamltree.ScalarNode && target == reflect.TypeFor[Arg]() {
		return json.Marshal(ParseArg(strings.TrimSpace(node.Value)))
	}
	if node.Kind == yamltree.ScalarNode && target == reflect.TypeFor[Image]() {
		r.positions[path+".repository"] = position{node.Line, path}
		return json.Marshal(Image{Repository: strings.TrimSpace(node.Value)})
	}
	switch target.Kind() {
	case reflect.Struct, reflect.Map:
		return r.readBlock(node, target, path)
	case reflect.Slice:
		return r.readList(node, target.Elem(), path)
	default:
		return readScalar(node, target, path)
	}
}

// readPatch reads a value of no known type. A text is read as YAML itself, which is how kustomize takes a patch.
func (r *treeReader) readPatch(node *yamltree.Node, path string) (json.RawMessage, error) {
	text := []byte(node.Value)
	if node.Kind != yamltree.ScalarNode {
		var value any // the library refuses aliases that expand without end
		err := node.Decode(&value)
		if err == nil {
			text, err = yamltree.Marshal(value)
		}
		if err != nil {
			return nil, errorAt(node.Line, "%s: %v", path, err)
		}
	}
	patch, err := yaml.YAMLToJSONStrict(text)
	r.budget -= len(patch)
	if err != nil {
		return nil, errorAt(node.Line, "%s: %v", path, err)
	}
	return patch, nil
}

// readCustom reads a value whose type parses its own text, such as a duration or a quantity.
func readCustom(node *yamltree.Node, custom json.Unmarshaler, path string) (json.RawMessage, error) {
	if node.Kind != yamltree.ScalarNode {
		return nil, wrongType(node, path, "a single value")
	}
	text, err := json.Marshal(strings.TrimSpace(node.Value))
	if _, isQuantity := custom.(*resource.Quantity); isQuantity {
		_, err = parseQuantity(node.Value)
	}
	if err == nil {
		err = custom.UnmarshalJSON(text)
	}
	if err != nil {
		return nil, errorAt(node.Line, "%s: %v", path, err)
	}
	return text, nil
}

func readScalar(node *yamltree.Node, target reflect.Type, path string) (json.RawMessage, error) {
	if node.Kind != yamltree.ScalarNode {
		return nil, wrongType(node, path, "a single value")
	}
	switch target.Kind() {
	case reflect.String:
		return json.Marshal(node.Value)
	case reflect.Bool:
		var truth bool
		if err := yamltree.Unmarshal([]byte(node.Value), &truth); err != nil {
			return nil, wrongType(node, path, "true or false")
		}
		return json.Marshal(truth)
	default:
		base := 10
		if strings.HasSuffix(strings.ToLower(path), "mode") { // a file's mode is written as 0440
			base = 0
		}
		number, err := strconv.ParseInt(strings.TrimSpace(node.Value), base, target.Bits())
		if err != nil {
			return nil, wrongType(node, path, "a whole number")
		}
		return json.Marshal(number)
	}
}

func (r *treeReader) readList(node *yamltree.Node, element reflect.Type, path string) (json.RawMessage, error) {
	if node.Kind == yamltree.ScalarNode && element.Kind() == reflect.String {
		return json.Marshal(splitCommas(node.Value))
	}
	if node.Kind != yamltree.SequenceNode {
		return nil, wrongType(node, path, "a list")
	}
	items := []json.RawMessage{}
	for i, child := range node.Content {
		if isNull(child) {
			continue
		}
		itemPath := fmt.Sprintf("%s[%d]", path, i)
		r.positions[fmt.Sprintf("%s[%d]", path, len(items))] = position{child.Line, itemPath}
		item, err := r.read(child, element, itemPath)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return json.Marshal(items)
}

func (r *treeReader) readBlock(node *yamltree.Node, target reflect.Type, path string) (json.RawMessage, error) {
	if node.Kind != yamltree.MappingNode {
		return nil, wrongType(node, path, "a block of keys")
	}
	// Decoding one level resolves merge keys, and refuses a key that is given twice.
	if len(node.Content) > 2*maxKeys {
		return nil, errorAt(node.Line, "%s has more than the limit of %d keys", cmp.Or(path, "the file"), maxKeys)
	}
	var entries map[string]yamltree.Node
	if err := node.Decode(&entries); err != nil {
		return nil, err
	}
	block, typedAs := map[string]json.RawMessage{}, map[string]string{}
	for _, key := range keysInOrder(entries) {
		value := entries[key]
		if path == "" && strings.EqualFold(key, "metadata") {
			continue
		}
		name, fieldType, err := field(target, key, path)
		if err != nil {
			return nil, errorAt(lineOf(node, key), "%v", err)
		}
		if earlier, twice := typedAs[name]; twice {
			return nil, errorAt(lineOf(node, key), "%s is given twice, as %s and as %s", join(path, name), earlier, key)
		}
		typedAs[name] = key
		at := position{value.Line, join(path, key)}
		if value.Kind != yamltree.ScalarNode {
			at.line = lineOf(node, key)
		}
		switch {
		case !isUnset(name, &value):
			block[name], err = r.read(&value, fieldType, join(path, name))
		case fieldType.Kind() == reflect.String && target.Kind() == reflect.Map:
			block[name] = json.RawMessage(`""`) // a label with an empty value
		default:
			continue
		}
		if err != nil {
			return nil, err
		}
		r.positions[join(path, name)] = at
	}
	if err := r.moveAlternatives(block, target, path); err != nil {
		return nil, errorAt(node.Line, "%s: %v", path, err)
	}
	return json.Marshal(block)
}

func keysInOrder(entries map[string]yamltree.Node) []string {
	return slices.SortedFunc(maps.Keys(entries), func(a, b string) int { return cmp.Or(entries[a].Line-entries[b].Line, cmp.Compare(a, b)) })
}

func lineOf(block *yamltree.Node, key string) int {
	for i := 0; i < len(block.Content); i += 2 {
		if block.Content[i].Value == key {
			return block.Content[i].Line
		}
	}
	return block.Line
}

func join(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

// field finds what a typed key stands for, in any letter case.
func field(block reflect.Type, key, path string) (string, reflect.Type, error) {
	if block == reflect.TypeFor[corev1.ResourceList]() && !strings.ContainsAny(key, "/0123456789") {
		key = strings.ToLower(key) // CPU, but not hugepages-2Mi
	}
	if block.Kind() == reflect.Map {
		return key, block.Elem(), nil
	}
	if reason, refused := refusedKeys[strings.ToLower(join(path, key))]; refused {
		return "", nil, fmt.Errorf("%s is not supported: %s", join(path, key), reason)
	}
	wanted := cmp.Or(spellings[strings.ToLower(key)], strings.ToLower(key))
	for _, a := range alternatives(block) {
		if a.key == wanted {
			return wanted, a.holds, nil
		}
	}
	var valid []string
	for _, candidate := range reflect.VisibleFields(block) {
		if name, _, _ := strings.Cut(candidate.Tag.Get("json"), ","); name != "" {
			if strings.ToLower(name) == wanted || name == key {
				return name, candidate.Type, nil
			}
			valid = append(valid, name)
		}
	}
	if nearest, ok := fault.Nearest(fmt.Sprintf("%.64s", wanted), valid); ok {
		return "", nil, fmt.Errorf("unknown key %.200s; the nearest valid key is %s", join(path, key), join(path, nearest))
	}
	return "", nil, fmt.Errorf("unknown key %.200s; the valid keys here are %s", join(path, key), strings.Join(valid, ", "))
}

package config

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// listValue is a flag that may be repeated. Its first use replaces what the file or the stored config gave.
type listValue struct {
	kind  string
	split func(text string) []string
	get   func() []string
	put   func(items []string) error
	typed bool
}

func (v *listValue) Type() string                 { return v.kind }
func (v *listValue) String() string               { return strings.Join(v.get(), ",") }
func (v *listValue) GetSlice() []string           { return v.get() }
func (v *listValue) Replace(items []string) error { return v.put(items) }
func (v *listValue) Append(item string) error     { return v.put(append(v.get(), item)) }

func (v *listValue) Set(text string) error {
	items := v.split(text)
	if v.typed {
		items = append(v.get(), items...)
	}
	v.typed = true
	return v.put(items)
}

func splitCommas(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

func convert[To, From ~string](items []From) []To {
	var converted []To
	for _, item := range items {
		converted = append(converted, To(item))
	}
	return converted
}

func list[T ~string](field *[]T) *listValue {
	return &listValue{
		kind:  "list",
		split: splitCommas,
		get:   func() []string { return convert[string](*field) },
		put: func(items []string) error {
			*field = convert[T](items)
			return nil
		},
	}
}

func pairs(field *map[string]string) *listValue {
	return &listValue{
		kind:  "key=value",
		split: splitPairs,
		get: func() (items []string) {
			for _, key := range slices.Sorted(maps.Keys(*field)) {
				items = append(items, key+"="+(*field)[key])
			}
			return items
		},
		put: func(items []string) error {
			*field = map[string]string{}
			for _, item := range items {
				key, value, ok := strings.Cut(item, "=")
				if !ok {
					return fmt.Errorf("%q is not key=value", item)
				}
				// A label selector may also say key==value.
				(*field)[strings.TrimSpace(key)] = strings.TrimSpace(strings.TrimPrefix(value, "="))
			}
			return nil
		},
	}
}

func gates(field *map[string]bool) *listValue {
	return &listValue{
		kind:  "key=bool",
		split: splitCommas,
		get:   func() []string { return GateList(*field) },
		put: func(items []string) error {
			*field = map[string]bool{}
			for _, item := range items {
				name, value, _ := strings.Cut(item, "=")
				on, err := strconv.ParseBool(strings.TrimSpace(value))
				if err != nil {
					return fmt.Errorf("%q is not Name=true or Name=false", item)
				}
				(*field)[strings.TrimSpace(name)] = on
			}
			return nil
		},
	}
}

// GateList is the items of a --feature-gates flag.
func GateList(gates map[string]bool) (items []string) {
	for _, name := range slices.Sorted(maps.Keys(gates)) {
		items = append(items, fmt.Sprint(name, "=", gates[name]))
	}
	return items
}

// splitPairs keeps a comma inside a value, as in ports=80,443.
func splitPairs(text string) []string {
	return rejoin(splitCommas(text), func(piece string) bool { return strings.Contains(piece, "=") })
}

// splitArgs keeps a comma inside a value, as in --feature-gates=A=true,B=false.
func splitArgs(text string) []string {
	pieces := slices.DeleteFunc(strings.Split(text, ","), func(piece string) bool { return piece == "" })
	return rejoin(pieces, func(piece string) bool { return strings.HasPrefix(strings.TrimSpace(piece), "--") })
}

func rejoin(pieces []string, startsItem func(string) bool) []string {
	var items []string
	for _, piece := range pieces {
		if len(items) == 0 || startsItem(piece) {
			items = append(items, strings.TrimSpace(piece))
		} else {
			items[len(items)-1] += "," + piece
		}
	}
	return items
}

func args(field *[]Arg) *listValue {
	return &listValue{
		kind:  "args",
		split: splitArgs,
		get: func() (items []string) {
			for _, arg := range *field {
				items = append(items, arg.String())
			}
			return items
		},
		put: func(items []string) error {
			*field = nil
			for _, item := range items {
				if !strings.HasPrefix(item, "-") && strings.Contains(item, ",") {
					return fmt.Errorf("%q may be one argument or several; start each with --", item)
				}
				*field = append(*field, ParseArg(item))
			}
			return nil
		},
	}
}

// ParseArg reads --name=value or --name; the dashes are optional.
func ParseArg(text string) Arg {
	name, value, assigned := strings.Cut(strings.TrimLeft(text, "-"), "=")
	return Arg{Name: name, Value: value, Empty: assigned && value == ""}
}

func (a Arg) String() string {
	if a.Value == "" && !a.Empty {
		return "--" + a.Name
	}
	return "--" + a.Name + "=" + a.Value
}

// imageValue takes a whole reference. With no tag it means latest, as it does everywhere else.
type imageValue struct{ image *Image }

func (imageValue) Type() string { return "image" }

func (v imageValue) String() string {
	if v.image.Repository == "" || v.image.Tag == "" {
		return v.image.Repository
	}
	return v.image.over("", "")
}

func (v imageValue) Set(text string) error {
	text = strings.TrimSpace(text)
	if text != "" && !isPinned(text) {
		text += ":latest"
	}
	*v.image = Image{Repository: text}
	return nil
}

// priorityClassValue sets the class of all components.
type priorityClassValue struct {
	config *Config
	typed  string
}

func (*priorityClassValue) Type() string     { return "string" }
func (v *priorityClassValue) String() string { return v.typed }

func (v *priorityClassValue) Set(text string) error {
	v.typed = text
	for _, name := range ComponentNames {
		v.config.Component(name).PriorityClass = text
	}
	return nil
}

package graph

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

// Selection names the objects of a promote, demote or place command, and their members.
type Selection struct {
	Objects []Name
	// Namespaces are taken with all their contents, or with those that match Labels.
	Namespaces []string
	Labels     string
	// Dependencies adds what the objects need, their Namespaces and their CRDs.
	Dependencies bool
	Members      []string
	Direct       karmada.Direct
}

// Name is an object as the user typed it. Kind is anything that kubectl accepts, such as deploy or deployments.apps.
type Name struct{ Kind, Namespace, Name string }

// ParseNames reads KIND NAME… or KIND/NAME…, as kubectl does. A name that is given twice counts once.
func ParseNames(args []string) (parsed []Name, err error) {
	var kind string
	if len(args) > 0 && !strings.Contains(args[0], "/") {
		kind = args[0]
	}
	for n, arg := range args {
		name := Name{Kind: kind, Name: arg}
		switch {
		case kind == "":
			name.Kind, name.Name, _ = strings.Cut(arg, "/")
		case n == 0 && len(args) > 1:
			continue
		}
		if name.Kind == "" || name.Name == "" || strings.Contains(name.Name, "/") || kind != "" && len(args) == 1 {
			return nil, fault.Usagef("%q is not KIND NAME or KIND/NAME", strings.Join(args, " ")).Hintf("For example: deployment web api, or deployment/web service/web")
		}
		if !slices.Contains(parsed, name) {
			parsed = append(parsed, name)
		}
	}
	return parsed, nil
}

// Scope returns the namespaces that are selected, and those of the named objects.
func (s Selection) Scope() sets.Set[string] {
	namespaces := sets.New(s.Namespaces...)
	for _, object := range s.Objects {
		namespaces.Insert(object.Namespace)
	}
	return namespaces
}

// Validate refuses a selection that no cluster could accept.
func (s Selection) Validate() error {
	for _, namespace := range sets.List(s.Scope()) {
		if namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 {
			return fault.Usagef("--namespace: %q is not a valid namespace name", namespace)
		}
	}
	if _, err := labels.Parse(s.Labels); err != nil {
		return fault.Usagef("--selector: %v", err)
	}
	for n, name := range s.Members {
		if name == "" || slices.Contains(s.Members[:n], name) {
			return fault.Usagef("--cluster: %q does not name each member once", strings.Join(s.Members, ","))
		}
	}
	return nil
}

// IsSingle reports whether the user named exactly one object.
func (s Selection) IsSingle() bool { return len(s.Objects) == 1 && len(s.Namespaces) == 0 }

// IsWhole reports whether all of a namespace is selected.
func (s Selection) IsWhole(namespace string) bool {
	return s.Labels == "" && slices.Contains(s.Namespaces, namespace)
}

// Arguments select the same objects again. They are nil if one command cannot, since the objects are in several namespaces.
func (s Selection) Arguments() (words []string) {
	for _, object := range s.Objects {
		words = append(words, object.Kind+"/"+object.Name)
	}
	namespaces := s.Scope().Delete("")
	if len(namespaces) > 1 || len(s.Namespaces) > 0 && len(words) > 0 {
		return nil
	}
	if len(s.Namespaces) > 0 {
		words = []string{"--all"}
	}
	if s.Labels != "" {
		words = append(words, "-l", s.Labels)
	}
	for namespace := range namespaces {
		words = append(words, "-n", namespace)
	}
	return words
}

func (s Selection) String() string {
	var parts []string
	for _, namespace := range s.Namespaces {
		parts = append(parts, strings.TrimSuffix("namespace "+namespace+" with "+s.Labels, " with "))
	}
	for _, object := range s.Objects {
		parts = append(parts, object.Kind+" "+object.Name)
	}
	return fault.FirstFew(parts)
}

// NameOf is the name that selects an object.
func NameOf(r objects.Ref) Name {
	return Name{strings.ToLower(r.GroupKind.String()), r.Namespace, r.Name}
}

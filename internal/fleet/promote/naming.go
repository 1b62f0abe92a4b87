package promote

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

// nameApplication finds the name that an earlier run gave the policies, or else the first that is free.
func (p *Plan) nameApplication() {
	var readable, namespace string
	p.key, readable = applicationKey(p.request, p.Selected())
	if p.request.PolicyName != "" && !p.request.IsSingle() {
		p.name = p.request.PolicyName
		return
	}
	for _, i := range p.Selected() {
		namespace = cmp.Or(namespace, i.Namespace)
	}
	// A name with a hash is always free. Existing policies may have such a name too.
	candidates := []string{readable, asName(readable + "-" + p.request.from()), asName(namespace + "-" + readable), hashedName(readable, p.key)}
	free := ""
	for _, name := range candidates {
		taken := false
		for _, policy := range p.Related.Policies {
			base, _, _ := strings.Cut(policy.Name, onlyOn)
			if base = objects.WithoutClass(base); base != objects.WithoutClass(name) && base != name+dependenciesSuffix ||
				policy.Namespace != "" && p.Known[objects.Ref{GroupKind: objects.NamespaceKind, Name: policy.Namespace}] == nil {
				continue
			}
			if policy.Annotations[objects.PromotionAnnotation] == p.key {
				p.name = name
				return
			}
			taken = true
		}
		if !taken {
			free = cmp.Or(free, name)
		}
	}
	p.name = cmp.Or(free, candidates[len(candidates)-1])
}

// applicationKey is the same for every run of one command, whatever the order of its arguments. readable is a name for people.
func applicationKey(request Request, selected []*item) (key, readable string) {
	keyOf := func(ref objects.Ref) string {
		return strings.Join([]string{ref.GroupKind.String(), ref.Namespace, ref.Name}, "/")
	}
	if request.IsSingle() {
		return request.from() + "/" + keyOf(selected[0].Ref), asName(selected[0].Name + "-" + selected[0].Kind)
	}
	parts, words := sets.New[string](), sets.New[string]()
	namespaces := sets.New(request.Namespaces...)
	for _, namespace := range request.Namespaces {
		parts.Insert(namespace + "/" + request.Labels)
	}
	for _, i := range selected {
		if i.Named {
			parts.Insert(keyOf(i.Ref))
			namespaces.Insert(i.Namespace)
			words.Insert(i.Name)
		}
	}
	requirements, _ := labels.ParseToRequirements(request.Labels) // it has been validated
	for _, requirement := range requirements {
		words.Insert(cmp.Or(strings.Join(requirement.ValuesUnsorted(), "-"), requirement.Key()))
	}
	hash := sha256.Sum256([]byte(strings.Join(sets.List(parts), "\n")))
	return fmt.Sprintf("%s/%x", request.from(), hash[:8]), asName(strings.Join(slices.Concat(sets.List(namespaces), sets.List(words.Difference(namespaces))), "-"))
}

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// asName makes any text a short DNS label.
func asName(text string) string {
	name := notInNames.ReplaceAllString(strings.ToLower(text), "-")
	return cmp.Or(strings.Trim(name[:min(len(name), 48)], "-"), "application")
}

func hashedName(readable, key string) string {
	hash := sha256.Sum256([]byte(key))
	return fmt.Sprintf("%s-%x", readable, hash[:4])
}

// The endings of policies' names.
const (
	dependenciesSuffix = "-deps"
	onlyOn             = "-only-on-"
)

// isClusterWide reports whether ClusterPropagationPolicies hold the whole application. Otherwise the
// selected objects are apart from the rest, so that deleting them on the members can be turned on for them alone.
func (p *Plan) isClusterWide() bool { return p.request.Preserve && !p.request.IsSingle() }

// part is what the objects of one policy have in common.
type part struct {
	namespace string
	selected  bool
	class     objects.Class
	members   []string
}

func (i *item) part() part { return part{i.Namespace, i.Selected, i.class, i.MemberNames()} }

// policyID names the policy of a part. Objects that only some of the members have need one of their own.
func (p *Plan) policyID(of part) objects.PolicyID {
	id := objects.PolicyID{Namespace: of.namespace, Name: p.name + of.class.NameSuffix()}
	switch {
	case p.isClusterWide():
		id.Namespace = ""
	case !of.selected:
		id.Name = p.name + dependenciesSuffix + map[objects.Class]string{objects.Pinned: "-pinned", objects.Movable: "-movable"}[of.class]
	case p.request.IsSingle():
		id.Name = cmp.Or(p.request.PolicyName, p.name)
	}
	if len(of.members) < len(p.Members) {
		id.Name += onlyOn + strings.Join(of.members, "-")
	}
	return id
}

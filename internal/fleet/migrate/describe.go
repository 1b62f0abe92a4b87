package migrate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Describe draws the objects as a tree, and lists what is left out, the policies and the members' differences.
func (p *Plan) Describe() engine.Plan {
	var policies, overrides []string
	for _, policy := range p.policies {
		verb := "create"
		if policy.existing != nil {
			verb = "reuse"
		}
		policies = append(policies, fmt.Sprintf("%s: %s, for %s only", policy, verb, fault.Listed(policy.members)))
	}
	for _, i := range p.where(func(i *item) bool { return len(i.overrides) > 0 }) {
		overrides = append(overrides, fmt.Sprintf("%s: create", i.OverrideRef()))
		for _, name := range slices.Sorted(maps.Keys(i.overrides)) {
			for _, c := range i.overrides[name] {
				overrides = append(overrides, fmt.Sprintf("  on %s, %s", name, c.Describe(i.GroupKind == objects.SecretKind)))
			}
		}
	}
	plan := engine.Plan{Summary: fmt.Sprintf("This is the plan to promote %s from %s.", p.Subject(), fault.Listed(p.request.Members)), Findings: p.Findings}
	plan.Add(objectsTitle, p.tree(p.describeAction)...)
	plan.Add("Left out", append(p.describeLeftOut(), p.describeGrants()...)...)
	plan.Add(policiesTitle, policies...)
	plan.Add(overridesTitle, overrides...)
	return plan
}

// DescribePolicies is that section alone.
func (p *Plan) DescribePolicies() engine.Plan {
	return engine.Plan{Sections: slices.DeleteFunc(p.Describe().Sections, func(section engine.Section) bool { return section.Title != policiesTitle })}
}

// The sections whose lines explain themselves.
const (
	objectsTitle   = "Objects"
	policiesTitle  = "Policies"
	overridesTitle = "Differences between the members"
)

// emitPlan is Plan.Emit without a title on each line, which would break up the tree.
func emitPlan(plan engine.Plan, emit event.Sink) {
	plan.Sections = slices.DeleteFunc(slices.Clone(plan.Sections), func(section engine.Section) bool {
		if !slices.Contains([]string{objectsTitle, policiesTitle, overridesTitle}, section.Title) {
			return false
		}
		for _, line := range section.Lines {
			emit.Infof("%s", line)
		}
		return true
	})
	plan.Emit(emit)
}

func (p *Plan) describeAction(i *item) string {
	switch {
	case i.action == create && len(i.copies) < len(p.members):
		return "create, for " + fault.Listed(i.members()) + " only"
	case i.action == create:
		return "create"
	case i.action == resume:
		return "resume, an earlier run staged it"
	case i.action == promoted:
		return "skip, already promoted"
	case i.action == adopt:
		return "skip, already in the control plane; the new policy will select it"
	default:
		return "skip, " + i.reason
	}
}

// Manifests returns what the plan would create, with each policy ahead of what it selects. Secrets keep their values.
func (p *Plan) Manifests() ([]*unstructured.Unstructured, error) {
	var created []kube.Object
	for _, clusterScoped := range []bool{true, false} {
		staged := p.where(func(i *item) bool { return i.staged() && (i.Namespace == "") == clusterScoped })
		for _, i := range staged {
			if len(i.overrides) > 0 {
				created = append(created, p.overrideManifest(i))
			}
		}
		for _, planned := range p.policies {
			if (planned.Namespace == "") == clusterScoped {
				created = append(created, p.manifest(planned, planned.items))
			}
		}
		for _, i := range staged {
			created = append(created, i.template)
		}
	}
	manifests := make([]*unstructured.Unstructured, len(created))
	for n, object := range created {
		var err error
		if manifests[n], err = kube.Manifest(object); err != nil {
			return nil, err
		}
	}
	return manifests, nil
}

// spreadCommand adds MEMBER to the placement of all that the application needs. It is empty if one command cannot.
func (p *Plan) spreadCommand() string {
	resources, namespaces := sets.New[string](), sets.New[string]()
	for _, i := range p.items {
		var id objects.PolicyID
		if i.policy != nil {
			id = i.policy.PolicyID
		} else if i.existing != nil {
			if claiming := p.related.policy(objects.ClaimOf(i.existing)); claiming != nil && objects.IsPromotion(claiming) {
				id = objects.IDOf(claiming)
			}
		}
		if id.Name != "" && len(i.copies) == len(p.members) {
			resources.Insert(strings.ToLower(id.Kind()) + "/" + id.Name)
			namespaces.Insert(id.Namespace)
		}
	}
	if namespaces.Delete(""); len(resources) == 0 || len(namespaces) > 1 {
		return ""
	}
	commands := p.plane.KarmadaCommands()
	commands.Namespace, _ = namespaces.PopAny()
	return commands.Kubectl(slices.Concat([]string{"patch"}, sets.List(resources),
		[]string{"--type=json", "-p", `[{"op":"add","path":"/spec/placement/clusterAffinity/clusterNames/-","value":"MEMBER"}]`})...)
}

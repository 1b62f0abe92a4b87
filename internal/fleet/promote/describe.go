package promote

import (
	"fmt"
	"maps"
	"slices"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Describe draws the objects as a tree, and lists what is left out, the policies and the members' differences.
func (p *Plan) Describe() engine.Plan {
	return engine.Plan{
		Summary:  fmt.Sprintf("This is the plan to promote %s from %s.", p.Subject(), fault.Listed(p.request.Members)),
		Findings: p.Findings,
		Sections: []engine.Section{
			p.Tree(p.describeAction),
			{Title: "Left out", Changes: engine.Remarks(append(p.DescribeLeftOut(), p.describeGrants()...)...)},
			p.DescribePolicies(),
			p.describeOverrides(),
		},
	}
}

// DescribePolicies is one section of the plan.
func (p *Plan) DescribePolicies() engine.Section {
	var lines []event.Change
	for _, policy := range p.policies {
		effect, verb := event.EffectCreate, "create"
		if policy.existing != nil {
			effect, verb = event.EffectUpdate, "reuse"
		}
		later := ""
		if len(policy.later) > 0 {
			later = ", and those created later"
		}
		lines = append(lines, graph.InKarmada(effect, policy, "%s, for %s only; it has the %s objects%s", verb, fault.Listed(policy.members), policy.class, later))
	}
	return engine.Section{Title: "Policies", Layout: engine.Tree, Changes: lines}
}

func (p *Plan) describeOverrides() engine.Section {
	var lines []event.Change
	for _, i := range p.Where(func(i *item) bool { return len(i.overrides) > 0 }) {
		lines = append(lines, graph.InKarmada(event.EffectCreate, i.OverrideRef(), "create"))
		for _, name := range slices.Sorted(maps.Keys(i.overrides)) {
			for _, c := range i.overrides[name] {
				lines = append(lines, event.Change{Indent: "  ", Detail: fmt.Sprintf("on %s, %s", name, c.Describe(i.GroupKind == objects.SecretKind))})
			}
		}
	}
	return engine.Section{Title: "Differences between the members", Layout: engine.Tree, Changes: lines}
}

func (p *Plan) describeAction(i *item) (event.Effect, string) {
	switch {
	case i.action == create && len(i.Copies) < len(p.Members):
		return event.EffectCreate, "create, for " + fault.Listed(i.MemberNames()) + " only"
	case i.action == create:
		return event.EffectCreate, "create"
	case i.action == resume:
		return event.EffectUpdate, "resume, an earlier run staged it"
	case i.action == promoted:
		return event.EffectKeep, "skip, already promoted"
	case i.action == adopt:
		return event.EffectUpdate, "skip, already in the control plane; the new policy will select it"
	default:
		return event.EffectKeep, "skip, " + i.reason
	}
}

// Manifests returns what the plan would create, with each policy ahead of what it selects. Secrets keep their values.
func (p *Plan) Manifests() ([]*unstructured.Unstructured, error) {
	var created []kube.Object
	for _, clusterScoped := range []bool{true, false} {
		staged := p.Where(func(i *item) bool { return i.staged() && (i.Namespace == "") == clusterScoped })
		for _, i := range staged {
			if len(i.overrides) > 0 {
				created = append(created, p.overrideManifest(i))
			}
		}
		for _, planned := range p.policies {
			if (planned.Namespace == "") == clusterScoped && len(planned.items) > 0 {
				manifest := p.manifest(planned, graph.WithSelectors(nil, planned.items))
				manifest.Spec.ConflictResolution = policyv1alpha1.ConflictOverwrite // nothing labels the members' objects
				created = append(created, manifest)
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

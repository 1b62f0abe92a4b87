package migrate

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Describe draws the objects as a tree, and lists the policies. An object that is needed twice is explained once.
func (p *Plan) Describe() engine.Plan {
	var lines, policies []string
	drawn := map[*item]bool{}
	var draw func(i *item, branch, indent string)
	draw = func(i *item, branch, indent string) {
		if drawn[i] {
			lines = append(lines, fmt.Sprintf("%s%s: see above", branch, i.Ref))
			return
		}
		drawn[i] = true
		lines = append(lines, fmt.Sprintf("%s%s: %s", branch, i.Ref, i.describeAction()))
		for n, child := range i.children {
			if n == len(i.children)-1 {
				draw(child, indent+"└─ ", indent+"   ")
			} else {
				draw(child, indent+"├─ ", indent+"│  ")
			}
		}
	}
	draw(p.root, "", "")
	for _, policy := range p.policies {
		verb := "create"
		if policy.existing != nil {
			verb = "reuse"
		}
		policies = append(policies, fmt.Sprintf("%s: %s, for %s only", policy, verb, p.request.Member))
	}
	return engine.Plan{
		Summary:  fmt.Sprintf("This is the plan to promote %s from %s.", p.root.Ref, p.request.Member),
		Sections: []engine.Section{{Title: "Objects", Lines: lines}, {Title: "Policies", Lines: policies}},
		Findings: p.Findings,
	}
}

func (i *item) describeAction() string {
	switch i.action {
	case create:
		return "create"
	case resume:
		return "resume, an earlier run staged it"
	case promoted:
		return "skip, already promoted"
	case adopt:
		return "skip, already in the control plane; the new policy will select it"
	default:
		return "skip, " + i.reason
	}
}

// Manifests returns what the plan would create, with each policy ahead of what it selects. Secrets keep their values.
func (p *Plan) Manifests() ([]*unstructured.Unstructured, error) {
	var manifests []*unstructured.Unstructured
	for _, clusterScoped := range []bool{true, false} {
		for _, planned := range p.policies {
			if (planned.namespace == "") != clusterScoped {
				continue
			}
			manifest, err := kube.Manifest(p.manifest(planned, planned.items))
			if err != nil {
				return nil, err
			}
			manifests = append(manifests, manifest)
		}
		for _, i := range p.where(func(i *item) bool { return i.staged() && (i.Namespace == "") == clusterScoped }) {
			manifests = append(manifests, i.template)
		}
	}
	return manifests, nil
}

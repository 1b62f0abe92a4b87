package migrate

import "fmt"

// Tree draws the plan, a line for each object and policy. An object that is needed twice is explained once.
func (p *Plan) Tree() []string {
	var lines []string
	drawn := map[*item]bool{}
	var draw func(i *item, branch, indent string)
	draw = func(i *item, branch, indent string) {
		if drawn[i] {
			lines = append(lines, fmt.Sprintf("%s%s: see above", branch, i.Ref))
			return
		}
		drawn[i] = true
		lines = append(lines, fmt.Sprintf("%s%s: %s", branch, i.Ref, i.verdict()))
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
		lines = append(lines, fmt.Sprintf("%s: %s, for %s alone", policy, verb, p.request.Member))
	}
	return lines
}

func (i *item) verdict() string {
	switch i.action {
	case create:
		return "create"
	case resume:
		return "finish, an earlier run staged it"
	case promoted:
		return "skip, already promoted"
	case adopt:
		return "skip, already in the control plane; it goes under the new policy"
	default:
		return "skip, " + i.reason
	}
}

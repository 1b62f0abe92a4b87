package engine

import "slices"

// OneAtATime makes each of the named steps need the one before, and lists every step after its needs again.
func OneAtATime(steps []Step, order []string) []Step {
	previous := ""
	for _, id := range order {
		i := slices.IndexFunc(steps, func(step Step) bool { return step.ID == id })
		if i < 0 {
			continue
		}
		if previous != "" && !slices.Contains(steps[i].Needs, previous) {
			steps[i].Needs = append(slices.Clone(steps[i].Needs), previous)
		}
		previous = id
	}

	var sorted []Step
	listed := map[string]bool{}
	var list func(id string)
	list = func(id string) {
		if listed[id] {
			return
		}
		listed[id] = true
		step := steps[slices.IndexFunc(steps, func(step Step) bool { return step.ID == id })]
		for _, need := range step.Needs {
			list(need)
		}
		sorted = append(sorted, step)
	}
	for _, step := range steps {
		list(step.ID)
	}
	return sorted
}

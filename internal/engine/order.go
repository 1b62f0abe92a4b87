package engine

import "slices"

// OneAtATime makes each of the named steps need the one before.
func OneAtATime(steps []Step, order []string) []Step {
	previous := ""
	for _, id := range order {
		if !slices.ContainsFunc(steps, func(step Step) bool { return step.ID == id }) {
			continue
		}
		if previous != "" {
			addNeed(steps, previous, id)
		}
		previous = id
	}
	return afterTheirNeeds(steps)
}

// After makes those of the named steps that exist need another.
func After(steps []Step, need string, ids ...string) []Step {
	addNeed(steps, need, ids...)
	return afterTheirNeeds(steps)
}

func addNeed(steps []Step, need string, ids ...string) {
	for i, step := range steps {
		if slices.Contains(ids, step.ID) && !slices.Contains(step.Needs, need) {
			steps[i].Needs = append(slices.Clone(step.Needs), need)
		}
	}
}

// WithPrefix gives steps other IDs, so that one operation can run them twice.
func WithPrefix(prefix string, steps []Step) []Step {
	for i := range steps {
		steps[i].ID, steps[i].Needs = prefix+steps[i].ID, slices.Clone(steps[i].Needs)
		for n := range steps[i].Needs {
			steps[i].Needs[n] = prefix + steps[i].Needs[n]
		}
	}
	return steps
}

func afterTheirNeeds(steps []Step) []Step {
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

package engine

import "fmt"

// Sorted lists steps so that each comes after those that it needs, and otherwise keeps their order.
// It fails for an ID that is unknown or taken twice, and for steps that need each other.
func Sorted(steps []Step) (sorted []Step, err error) {
	byID := map[string]Step{}
	for _, step := range steps {
		if _, twice := byID[step.ID]; twice {
			return nil, fmt.Errorf("there are two steps %s", step.ID)
		}
		byID[step.ID] = step
	}
	begun, listed := map[string]bool{}, map[string]bool{}
	var list func(step Step) error
	list = func(step Step) error {
		if listed[step.ID] {
			return nil
		}
		if begun[step.ID] {
			return fmt.Errorf("step %s waits for itself", step.ID)
		}
		begun[step.ID] = true
		for _, id := range step.Needs {
			need, known := byID[id]
			if !known {
				return fmt.Errorf("step %s needs %s, which does not exist", step.ID, id)
			}
			if err := list(need); err != nil {
				return err
			}
		}
		sorted, listed[step.ID] = append(sorted, step), true
		return nil
	}
	for _, step := range steps {
		if err := list(step); err != nil {
			return nil, err
		}
	}
	return sorted, nil
}

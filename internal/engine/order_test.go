package engine

import (
	"strings"
	"testing"
)

func TestStepsAreSortedByTheirNeeds(t *testing.T) {
	for graph, want := range map[string]string{
		"a:c b c": "c a b", "a:b b:a": "step a waits for itself", "a:x": "step a needs x, which does not exist", "a a": "there are two steps a",
	} {
		var steps []Step
		for word := range strings.FieldsSeq(graph) {
			parts := strings.Split(word, ":")
			steps = append(steps, Step{ID: parts[0], Needs: parts[1:]})
		}
		sorted, err := Sorted(steps)
		var got []string
		for _, step := range sorted {
			got = append(got, step.ID)
		}
		if err != nil {
			got = []string{err.Error()}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s gives %q", graph, got)
		}
	}
}

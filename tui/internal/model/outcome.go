package model

import (
	"cmp"
	"maps"
	"slices"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/tui/internal/text"
)

// Field is a labelled line of the summary.
type Field struct{ Label, Value string }

// Headline says in one sentence how the run ended.
func (r *Run) Headline() string {
	command := text.Title(cmp.Or(r.Command, "run"))
	switch {
	case r.Result == nil:
		return "The events end before the run has finished."
	case r.Result.OK:
		return cmp.Or(r.Result.Summary, command+" is done.")
	case r.Result.Interrupted:
		return command + " was interrupted."
	case r.In(event.PhaseCheck) && r.Command == "check":
		return "A check failed."
	case r.In(event.PhaseCheck):
		return command + " did not start, because a check failed."
	}
	if step := r.FindStep(r.Result.Error.Step); step != nil {
		return command + ` failed at the step "` + step.Title + `".`
	}
	if r.Result.Error.Step == "" {
		return command + " failed."
	}
	return command + " failed in the " + r.Result.Error.Step + " phase."
}

// Times returns the pull time and the time of the work itself, each only if that phase began.
func (r *Run) Times() []Field {
	if r.Result == nil {
		return nil
	}
	var times []Field
	add := func(name string, seconds float64) {
		if phase := r.findPhase(name); phase != nil && !phase.Began.IsZero() {
			times = append(times, Field{text.Title(name) + " time", text.Elapsed(text.Seconds(seconds))})
		}
	}
	add(event.PhasePull, r.Result.PullSeconds)
	add(r.Work(), r.Result.InstallSeconds)
	return times
}

// Outputs lists the outputs of the result, sorted by name.
func (r *Run) Outputs() []Field {
	if r.Result == nil {
		return nil
	}
	var outputs []Field
	for _, name := range slices.Sorted(maps.Keys(r.Result.Outputs)) {
		outputs = append(outputs, Field{text.Title(name), r.Result.Outputs[name]})
	}
	return outputs
}

package model

import (
	"cmp"
	"maps"
	"slices"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/tui/internal/text"
)

// Fact is a labelled line of the summary.
type Fact struct{ Label, Value string }

// Headline says in one sentence how the run ended.
func (r *Run) Headline() string {
	command := text.Title(cmp.Or(r.Command, "run"))
	switch {
	case r.Result == nil:
		return "The events end before the run does."
	case r.Result.OK:
		return cmp.Or(r.Result.Summary, command+" is done.")
	case r.Result.Interrupted:
		return command + " was interrupted."
	case r.In(event.PhaseCheck):
		return command + " stopped at the checks."
	}
	if step := r.FindStep(r.Result.Error.Step); step != nil {
		return command + " failed at: " + step.Title
	}
	if r.Result.Error.Step == "" {
		return command + " failed."
	}
	return command + " failed in the " + r.Result.Error.Step + " phase."
}

// Times gives the pull time and the time of the work itself apart, each only if that phase began.
func (r *Run) Times() []Fact {
	var times []Fact
	if r.Result == nil {
		return nil
	}
	if r.began(event.PhasePull) {
		times = append(times, Fact{"Pull time", text.Elapsed(text.Seconds(r.Result.PullSeconds))})
	}
	if work := r.Work(); r.began(work) {
		times = append(times, Fact{text.Title(work) + " time", text.Elapsed(text.Seconds(r.Result.InstallSeconds))})
	}
	return times
}

// Outputs lists the run's products by name.
func (r *Run) Outputs() []Fact {
	if r.Result == nil {
		return nil
	}
	var outputs []Fact
	for _, name := range slices.Sorted(maps.Keys(r.Result.Outputs)) {
		outputs = append(outputs, Fact{text.Title(name), r.Result.Outputs[name]})
	}
	return outputs
}

func (r *Run) began(name string) bool {
	phase := r.findPhase(name)
	return phase != nil && !phase.Began.IsZero()
}

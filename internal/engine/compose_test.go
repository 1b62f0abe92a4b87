package engine

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// logging is an operation of a check and one step, which notes all that runs.
func logging(log *[]string, name string) Operation {
	note := func(what string) error {
		*log = append(*log, name+" "+what)
		return nil
	}
	return Operation{
		Command: name,
		Plan:    func(context.Context) (Plan, error) { return Plan{Summary: name}, nil },
		Phases: []Phase{
			{Name: event.PhaseCheck, Do: func(context.Context, event.Sink) error { return note("check") }},
			{Name: event.PhaseInstall, Steps: []Step{{ID: name, Do: func(context.Context, *Progress) error { return note("step") }}}},
		},
		Finish: func(context.Context, event.Sink, *event.Result) { _ = note("finish") },
	}
}

func TestADeferredOperationIsOpenedAfterTheOneBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log []string
		open := func(context.Context) (string, error) {
			log = append(log, "open")
			return "opened", nil
		}
		second := Deferred("outline", open, func(name string) Operation { return logging(&log, name) })
		tr := start(t, logging(&log, "first").Then(second), false)
		want := []string{"first check", "first step", "open", "opened check", "opened step", "first finish", "opened finish"}
		if failure := tr.failure(); failure != nil || !slices.Equal(log, want) {
			t.Errorf("got %v and %q", failure, log)
		}
		if announced := tr.events[0].(event.Run); announced.Command != "first" || announced.Steps[1].ID != "outline" {
			t.Errorf("announced as %+v", announced)
		}
		if plan, err := logging(&log, "first").Then(second).Plan(t.Context()); err != nil || plan.Summary != "first opened" {
			t.Errorf("the plan is %+v, %v", plan, err)
		}
	})
}

// The user has agreed to nothing when a plan cannot be made.
func TestAFailingOperationIsRefusedAndRunsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log []string
		failure := start(t, logging(&log, "uninstall").Failing(errors.New("no host")), false).failure()
		if failure == nil || *failure != (fault.Fault{Kind: fault.Refused, Step: event.PhaseCheck, Cause: "no host"}) || len(log) > 0 {
			t.Errorf("got %#v and %q", failure, log)
		}
	})
}

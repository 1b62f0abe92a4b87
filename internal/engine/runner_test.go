package engine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

type work = func(context.Context, *Progress) error

// trial is a run in the background, on synctest's clock.
type trial struct {
	*Runner
	interrupt func()
	ended     chan error

	mu     sync.Mutex
	events []event.Body
}

func start(t *testing.T, op Operation, ask bool) *trial {
	ctx, interrupt := context.WithCancel(t.Context())
	tr := &trial{interrupt: interrupt, ended: make(chan error, 1)}
	tr.Runner = New(op, func(body event.Body) {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		tr.events = append(tr.events, body)
	})
	tr.AskWhenOverdue = ask
	go func() { tr.ended <- tr.Run(ctx) }()
	return tr
}

func installing(steps ...Step) Operation {
	return Operation{Command: "install", Phases: []Phase{{Name: event.PhaseInstall, Steps: steps}}}
}

// failure waits for the end, and is nil after a success.
func (tr *trial) failure() *fault.Fault {
	failure, _ := errors.AsType[*fault.Fault](<-tr.ended)
	return failure
}

func (tr *trial) latest(id string) (latest event.Step) {
	synctest.Wait()
	tr.mu.Lock()
	defer tr.mu.Unlock()
	for _, body := range tr.events {
		if step, ok := body.(event.Step); ok && step.ID == id {
			latest = step
		}
	}
	return latest
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func taking(d time.Duration) work {
	return func(ctx context.Context, _ *Progress) error { return sleep(ctx, d) }
}

func stuck(status Status) work {
	return func(ctx context.Context, progress *Progress) error {
		progress.Report(status)
		<-ctx.Done()
		return ctx.Err()
	}
}

// In any graph, a step starts at the very moment that its last need ends, and only its own time counts.
func TestStepsStartWhenTheirNeedsAreMet(t *testing.T) {
	for seed := range uint64(100) {
		synctest.Test(t, func(t *testing.T) {
			random, origin := rand.New(rand.NewPCG(seed, 0)), time.Now()
			steps := make([]Step, 1+random.IntN(12))
			ends := make([]time.Duration, len(steps))
			for i := range steps {
				var due time.Duration
				for need := range i {
					if random.IntN(3) == 0 {
						steps[i].Needs, due = append(steps[i].Needs, steps[need].ID), max(due, ends[need])
					}
				}
				takes := time.Duration(random.IntN(60)) * time.Second
				ends[i] = due + takes
				steps[i].ID, steps[i].Timeout = fmt.Sprint("step", i), time.Minute
				steps[i].Do = func(ctx context.Context, _ *Progress) error {
					if began := time.Since(origin); began != due {
						t.Errorf("seed %d: step %d began at %s, want %s", seed, i, began, due)
					}
					return sleep(ctx, takes)
				}
			}
			tr := start(t, installing(steps...), false)
			if failure := tr.failure(); failure != nil {
				t.Fatalf("seed %d: %v", seed, failure)
			}
			for _, step := range steps {
				if last := tr.latest(step.ID); last.State != event.StepDone {
					t.Errorf("seed %d: ended with %+v", seed, last)
				}
			}
		})
	}
}

func TestFailureStopsTheRestAndIsTheOneReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := start(t, installing(
			Step{ID: "skipped", Do: func(context.Context, *Progress) error { return Skip("nothing to do") }},
			Step{ID: "beside", Do: stuck(Status{})},
			Step{ID: "broken", Needs: []string{"skipped"}, Do: func(context.Context, *Progress) error {
				time.Sleep(time.Second)
				return fault.New("it broke").Hintf("Fix it.")
			}},
			Step{ID: "after", Needs: []string{"broken"}, Do: taking(0)},
		), false)
		if got, want := *tr.failure(), (fault.Fault{Kind: fault.Failed, Step: "broken", Cause: "it broke", Hint: "Fix it."}); got != want {
			t.Errorf("got %#v", got)
		}
		for id, want := range map[string]event.StepState{"skipped": event.StepSkipped, "beside": event.StepSkipped, "broken": event.StepFailed, "after": event.StepWaiting} {
			if got := tr.latest(id).State; got != want {
				t.Errorf("%s is %s, want %s", id, got, want)
			}
		}
	})
}

func TestNeedListedLaterIsRefused(t *testing.T) {
	tr := start(t, installing(Step{ID: "a", Needs: []string{"b"}}, Step{ID: "b", Needs: []string{"a"}}), false)
	if failure := tr.failure(); failure == nil || !strings.Contains(failure.Cause, "a needs b") {
		t.Errorf("got %v", failure)
	}
}

func TestPhasesAreTimedApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lasting := func(d time.Duration) func(context.Context, event.Sink) error {
			return func(ctx context.Context, _ event.Sink) error { return sleep(ctx, d) }
		}
		tr := start(t, Operation{Phases: []Phase{
			{Name: event.PhaseCheck, Do: lasting(time.Second)},
			{Name: event.PhasePull, Do: lasting(time.Hour)},
			{Name: event.PhaseInstall, Steps: []Step{{ID: "a", Timeout: time.Minute, Do: taking(7 * time.Second)}}},
		}}, false)
		failure := tr.failure()
		_, opens := tr.events[0].(event.Run)
		if result := tr.events[len(tr.events)-1].(event.Result); failure != nil || !opens || !result.OK || result.PullSeconds != 3600 || result.InstallSeconds != 7 {
			t.Errorf("got %v and %+v", failure, tr.events)
		}
	})
}

func TestEveryEndHasItsKindAndIsCleanedUp(t *testing.T) {
	phase := func(name string, do func() error) Operation {
		return Operation{Phases: []Phase{{Name: name, Do: func(context.Context, event.Sink) error { return do() }}}}
	}
	late := fmt.Errorf("cannot apply Service etcd: %w", context.DeadlineExceeded)
	for name, c := range map[string]struct {
		op    Operation
		kind  fault.Kind
		cause string
	}{
		"check":             {phase(event.PhaseCheck, func() error { return errors.New("no") }), fault.Refused, "no"},
		"usage in check":    {phase(event.PhaseCheck, func() error { return fault.Usagef("no") }), fault.Usage, "no"},
		"panic in a phase":  {phase(event.PhasePull, func() error { panic("oops") }), fault.Failed, "internal error: oops"},
		"panic in a step":   {installing(Step{ID: "a", Do: func(context.Context, *Progress) error { panic("oops") }}), fault.Failed, "internal error: oops"},
		"interrupt":         {installing(Step{ID: "a", Do: stuck(Status{})}), fault.Interrupted, "interrupted"},
		"deadline in phase": {phase(event.PhasePull, func() error { return late }), fault.Failed, "cannot apply Service etcd: no answer in time"},
		"deadline in step":  {installing(Step{ID: "a", Do: func(context.Context, *Progress) error { return late }}), fault.Failed, "cannot apply Service etcd: no answer in time"},
		"deadline quoted": {installing(Step{ID: "a", Timeout: time.Second, Do: stuck(Status{Detail: late.Error()})}),
			fault.Failed, "cannot apply Service etcd: no answer in time (a did not finish within 1s)"},
	} {
		synctest.Test(t, func(t *testing.T) {
			finished := false
			c.op.Finish = func(ctx context.Context, _ event.Sink, _ *event.Result) { finished = ctx.Err() == nil }
			tr := start(t, c.op, false)
			time.Sleep(time.Minute)
			tr.interrupt()
			if failure := tr.failure(); failure == nil || failure.Kind != c.kind || failure.Cause != c.cause || !finished {
				t.Errorf("%s: got %#v, cleaned up: %t", name, failure, finished)
			}
			if all := fmt.Sprint(tr.events); strings.Contains(all, "deadline exceeded") {
				t.Errorf("%s: the events hold %s", name, all)
			}
		})
	}
}

func TestAPhaseAnnouncesStepsThatChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		step := func(id string) Step { return Step{ID: id, Do: func(context.Context, *Progress) error { return nil }} }
		tr := start(t, Operation{Phases: []Phase{
			{Name: "same", Steps: []Step{step("a")}, Replan: func() []Step { return []Step{step("a")} }},
			{Name: "changed", Steps: []Step{step("b")}, Replan: func() []Step { return []Step{step("c"), step("d")} }},
		}}, false)
		if failure := tr.failure(); failure != nil || tr.latest("d").State != event.StepDone || tr.latest("b").State != "" {
			t.Fatalf("failure %v after %+v", failure, tr.events)
		}
		for _, body := range tr.events {
			if phase, ok := body.(event.Phase); ok && len(phase.Steps) != map[string]int{"changed": 2}[phase.Name] {
				t.Errorf("announced %+v", phase)
			}
		}
	})
}

func TestTimeoutFromProgressEndsOnlyAStepThatStandsStill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		failure := start(t, installing(Step{ID: "many", Timeout: time.Minute, TimeoutFromProgress: true, Do: func(ctx context.Context, progress *Progress) error {
			for ready := range 20 {
				progress.Report(Status{Ready: min(ready, 10), Desired: 20, Detail: fmt.Sprint("object ", ready)})
				select {
				case <-time.After(50 * time.Second):
				case <-ctx.Done():
					return ctx.Err()
				}
			}
			return nil
		}}), false).failure()
		if took := time.Since(began); failure == nil || !strings.Contains(failure.Cause, "many made no progress for 1m0s") || took != 10*50*time.Second+time.Minute {
			t.Errorf("it ended after %s with %v", took, failure)
		}
	})
}

func TestAStepThatIsDoneShowsNoUnfinishedCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reporting := func(id string, ready int) Step {
			return Step{ID: id, Do: func(_ context.Context, progress *Progress) error {
				progress.Report(Status{Ready: ready, Desired: 1})
				return nil
			}}
		}
		tr := start(t, installing(reporting("early", 0), reporting("whole", 1)), false)
		if tr.failure() != nil || tr.latest("early").Desired != 0 || tr.latest("whole").Ready != 1 {
			t.Errorf("got %+v and %+v", tr.latest("early"), tr.latest("whole"))
		}
	})
}

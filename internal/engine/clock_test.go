package engine

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/karmada-install/karmada-install/internal/engine/event"
)

func TestAHintWaitsUntilTheWaitIsAbnormal(t *testing.T) {
	for _, abnormal := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			status := Status{Detail: "starting", Problem: "no node", Hint: "Add one.", Abnormal: abnormal}
			tr := start(t, installing(Step{ID: "etcd", Timeout: time.Minute, Do: stuck(status)}), false)
			for _, pause := range []time.Duration{0, normalWait - time.Second, time.Second} {
				time.Sleep(pause)
				want := "starting/"
				if abnormal || time.Since(began) >= normalWait {
					want = "no node/Add one."
				}
				if live := tr.latest("etcd"); live.Detail+"/"+live.Hint != want {
					t.Errorf("abnormal %t, after %s: shown as %+v, want %s", abnormal, time.Since(began), live, want)
				}
			}
			failure := tr.failure()
			if failure.Cause != "no node (etcd did not finish within 1m0s)" || failure.Hint != "Add one." || time.Since(began) != time.Minute {
				t.Errorf("got %#v after %s", failure, time.Since(began))
			}
		})
	}
}

func TestPausedTimeDoesNotCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		tr := start(t, installing(Step{ID: "a", Timeout: time.Minute, Do: func(ctx context.Context, progress *Progress) error {
			time.Sleep(20 * time.Second)
			progress.Report(Status{Paused: true, Detail: "pulling"})
			time.Sleep(time.Hour)
			return stuck(Status{})(ctx, progress)
		}}), false)
		time.Sleep(30 * time.Minute)
		if step := tr.latest("a"); step.State != event.StepPaused || step.ElapsedSeconds != 20 {
			t.Errorf("got %+v", step)
		}
		if tr.failure() == nil || time.Since(began) != time.Hour+time.Minute {
			t.Errorf("ended after %s", time.Since(began))
		}
	})
}

func TestZeroWaitsForever(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := start(t, installing(Step{ID: "a", Do: taking(1000 * time.Hour)}), false)
		time.Sleep(time.Hour)
		tr.WaitLonger("a") // must not invent a limit
		if failure := tr.failure(); failure != nil {
			t.Error(failure)
		}
	})
}

func TestOverdueStepWaitsForTheUser(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := start(t, installing(Step{ID: "a", Timeout: time.Minute, Do: stuck(Status{Detail: "no node"})}), true)
		synctest.Wait()
		tr.GiveUp("a") // too early to count
		time.Sleep(5 * time.Minute)
		if step := tr.latest("a"); step.State != event.StepRunning || step.Overdue == nil || !strings.HasPrefix(step.Overdue.Cause, "no node") {
			t.Fatalf("past the timeout: %+v", step)
		}
		tr.WaitLonger("a")
		time.Sleep(59 * time.Second)
		if step := tr.latest("a"); step.Overdue != nil || step.TimeoutSeconds != 360 {
			t.Fatalf("waiting longer: %+v", step)
		}
		time.Sleep(time.Second)
		if step := tr.latest("a"); step.Overdue == nil {
			t.Fatalf("past the second timeout: %+v", step)
		}
		tr.GiveUp("a")
		if failure := tr.failure(); failure.Cause != "no node (a did not finish within 6m0s)" {
			t.Errorf("got %v", failure)
		}
	})
}

func TestOverdueStepMayStillSucceed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if failure := start(t, installing(Step{ID: "a", Timeout: time.Minute, Do: taking(time.Hour)}), true).failure(); failure != nil {
			t.Error(failure)
		}
	})
}

func TestProblemShowsUntilItsLastRequestEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ofRun, ofStep context.Context
		op := installing(Step{ID: "a", Timeout: time.Minute, Do: func(ctx context.Context, progress *Progress) error {
			ofStep = ctx
			return stuck(Status{Detail: "starting"})(ctx, progress)
		}})
		op.Phases[0].Do = func(ctx context.Context, _ event.Sink) error { ofRun = ctx; return nil }
		tr := start(t, op, false)
		want := func(detail string) {
			t.Helper()
			if got := tr.latest("a").Detail; got != detail {
				t.Errorf("shows %q, want %q", got, detail)
			}
		}
		want("starting")
		first, second := ShowProblem(ofStep, "retrying"), ShowProblem(ofStep, "retrying")
		first()
		want("retrying")
		second()
		want("starting")

		context.AfterFunc(ofStep, ShowProblem(ofRun, "the host is away"))
		want("the host is away")
		if failure := tr.failure(); !strings.HasPrefix(failure.Cause, "the host is away") {
			t.Errorf("got %v", failure)
		}
	})
}

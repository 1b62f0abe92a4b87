package live

import (
	"context"
	"iter"
	"slices"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/karmada-install/karmada-install/internal/event"
	"github.com/karmada-install/karmada-install/tui/internal/golden"
	"github.com/karmada-install/karmada-install/tui/internal/screen"
)

func quits(cmd tea.Cmd) bool { return cmd != nil && cmd() == tea.Quit() }

func tick(p *page) tea.Cmd { return p.Update(screen.Tick(golden.Time(200))) }

func TestWhichEndingsStayOnScreen(t *testing.T) {
	asked := Options{Keys: true}
	for name, c := range map[string]struct {
		script  golden.Script
		options Options
		stays   bool
	}{
		"wizard done":      {golden.Installed(), guided, true},
		"command done":     {golden.Installed(), asked, false},
		"command failed":   {golden.Failed(), asked, true},
		"command refused":  {refusedScript(), asked, false},
		"nobody to answer": {golden.Failed(), headless, false},
	} {
		if stays := !quits(tick(showing(c.script, 200, c.options))); stays != c.stays {
			t.Errorf("%s: stays is %v", name, stays)
		}
	}
}

func TestKeysOfAnOverdueStep(t *testing.T) {
	for key, want := range map[string]struct {
		call string
		then choice
	}{"w": {"wait aggregated", stay}, "r": {"give up aggregated", retry}, "q": {"give up aggregated", leave}} {
		p := showing(overdueScript(), 171, guided, key)
		if calls := p.attempt.controls.(*fakeControls).calls; !slices.Equal(calls, []string{want.call}) || p.afterEnd != want.then {
			t.Errorf("%s: called %q, then %v", key, calls, p.afterEnd)
		}
	}
}

func TestStrayKeysLeaveAHealthyRunAlone(t *testing.T) {
	p := showing(golden.Installing(), 50, guided, "q", "r", "w", "esc")
	if calls := p.attempt.controls.(*fakeControls).calls; len(calls) > 0 || p.afterEnd != stay {
		t.Errorf("called %q, then %v", calls, p.afterEnd)
	}
}

func TestRetryRunsTheOperationAgain(t *testing.T) {
	p := showing(golden.Failed(), 170, guided, "r")
	p.start = func(context.Context) (iter.Seq[event.Event], event.Controls) {
		return slices.Values(golden.Installed()), nil
	}
	tick(p)
	<-p.attempt.drained
	tick(p)
	if !p.succeeded() {
		t.Errorf("the second attempt ended in %+v", p.run.Result)
	}
}

func TestInterruptCancelsAndWaitsUnlessRepeated(t *testing.T) {
	p, cancelled := showing(golden.Installing(), 50, guided), false
	p.attempt.cancel = func() { cancelled = true }
	if quits(p.Update(screen.Interrupt{})) || !cancelled {
		t.Fatal("the first interrupt must cancel the run and stay for its clean-up")
	}
	if !quits(p.Update(screen.Interrupt{})) {
		t.Error("the second interrupt must leave the screen")
	}
}

func TestPlayerKeepsSpeedPauseAndSkip(t *testing.T) {
	p, wall := replayPage(golden.Installed(), 4, guided), time.Now()
	after := func(seconds time.Duration, key string, want float64) {
		t.Helper()
		p.press(key)
		wall = wall.Add(seconds * time.Second)
		if p.advance(wall); !p.now.Equal(golden.Time(want)) {
			t.Fatalf("after %q the recording is at %v, want second %v", key, p.now, want)
		}
	}
	after(0, "", 0)
	after(2, "", 8)
	after(9, " ", 8)
	after(1, " ", 12)
	after(1, "+", 20)
	after(0, "s", 41)
	after(60, "", 54.5)
}

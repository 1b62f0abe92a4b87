package live

import (
	"slices"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"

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

func TestOtherKeysDoNotAffectAHealthyRun(t *testing.T) {
	p := showing(golden.Installing(), 50, guided, "q", "r", "w", "esc")
	if calls := p.attempt.controls.(*fakeControls).calls; len(calls) > 0 || p.afterEnd != stay {
		t.Errorf("called %q, then %v", calls, p.afterEnd)
	}
}

func TestRetryAndInterruptLeaveTheScreen(t *testing.T) {
	if p := showing(golden.Failed(), 170, guided, "r"); !quits(tick(p)) || p.afterEnd != retry {
		t.Error("r after a failure must ask for a retry")
	}
	if p := showing(overdueScript(), 171, guided, "r"); !quits(p.Update(screen.Interrupt{})) || p.afterEnd != leave {
		t.Error("an interrupt must leave at once, and cancel a retry")
	}
}

func TestPlayerKeepsSpeedPauseAndSkip(t *testing.T) {
	p, wall := replayPage(slices.Values(golden.Installed()), 4, guided), time.Now()
	after := func(seconds int, key string, want float64) {
		t.Helper()
		p.press(key)
		wall = wall.Add(time.Duration(seconds) * time.Second)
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

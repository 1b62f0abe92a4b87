package live

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/tui/internal/golden"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

var (
	small    = theme.Size{Width: 80, Height: 24}
	guided   = Options{Keys: true, Guided: true}
	headless = Options{}
)

type fakeControls struct{ calls []string }

func (c *fakeControls) WaitLonger(step string) { c.calls = append(c.calls, "wait "+step) }
func (c *fakeControls) GiveUp(step string)     { c.calls = append(c.calls, "give up "+step) }

func (*fakeControls) Inspect(context.Context, string) (event.Inspection, error) {
	found := event.Inspection{Events: []string{"Normal Started: Started container", "Warning BackOff: Back-off restarting failed container"}}
	for i := range 30 {
		found.Log = append(found.Log, fmt.Sprintf("I0102 03:04:%02d.000000 1 server.go:42] waiting for etcd", i))
	}
	found.Log = append(found.Log, "E0102 \x1b[2J\x1b]0;title\a\x1b[31mcannot\treach etcd")
	return found, nil
}

// showing is the view of a run at some second of its script, after some keys.
func showing(script golden.Script, second float64, options Options, keys ...string) *page {
	_, ended := script[len(script)-1].Body.(event.Result)
	p := &page{Options: options, ctx: context.Background(), attempt: &attempt{controls: &fakeControls{}, cancel: func() {}, pending: script, ended: ended}}
	p.advance(golden.Time(second))
	for _, key := range keys {
		if cmd := p.Update(golden.Key(key)); cmd != nil {
			p.Update(cmd())
		}
	}
	return p
}

func overdueScript() golden.Script {
	late := golden.Running("aggregated", 120, golden.Unschedulable.Cause)
	late.Overdue = &golden.Unschedulable
	return golden.Installing().At(50.5, golden.Done("crds", 2.5), golden.Done("webhook", 2)).At(168, late)
}

func refusedScript() golden.Script {
	refusal := event.Error{Step: "check", Cause: "storage class fast does not exist", Hint: "The cluster has: standard."}
	return golden.Checking().At(1, event.Notice{Level: event.LevelError, Text: refusal.Cause, Hint: refusal.Hint}, event.Result{Error: &refusal})
}

func TestFrames(t *testing.T) {
	stall := event.Pull{Node: "worker-77", Image: golden.Images[3], Route: "cri", State: event.PullStalled, Bytes: 9e6, Total: 29e6, Detail: "no bytes for 30s"}
	missing := event.Error{Step: "pull", Cause: "docker.io/karmada/karmada-scheduler:v1.18.2 was not found", Hint: "Check --karmada-version and the registry."}
	pullFailed := golden.Pulling(3, true).At(11,
		event.Pull{Node: "worker-1", Image: golden.Images[5], Route: "cri", State: event.PullFailed, Detail: "not found"},
		event.Result{PullSeconds: 10, Error: &missing})
	paused, cut := replayPage(slices.Values(golden.Installed()), 2, Options{Keys: true}), replayPage(slices.Values(golden.Installing()), 1, Options{Keys: true})
	paused.player.now, cut.player.now = golden.Time(50), golden.Time(60)
	paused.press(" ")
	paused.advance(golden.Time(0))
	cut.advance(golden.Time(0))

	for name, p := range map[string]*page{
		"check":            showing(golden.Checking(), 0.5, headless),
		"check-refused":    showing(refusedScript(), 1, guided),
		"pull":             showing(golden.Pulling(1, true), 10, guided),
		"pull-nodes":       showing(golden.Pulling(3, true), 10, guided, "down", "down", "down", "enter"),
		"pull-100-nodes":   showing(golden.Pulling(100, true).At(10, stall), 10, guided, "down", "down", "down", "enter"),
		"pull-no-sizes":    showing(golden.Pulling(3, false), 10, headless),
		"pull-failed":      showing(pullFailed, 11, guided),
		"install":          showing(golden.Installing(), 50, guided),
		"install-headless": showing(golden.Installing(), 50, headless),
		"install-log":      showing(golden.Installing(), 50, guided, "down", "l"),
		"install-overdue":  showing(overdueScript(), 171, guided),
		"install-failed":   showing(golden.Failed(), 170, guided),
		"install-stopping": showing(overdueScript(), 171, guided, "q"),
		"done":             showing(golden.Installed(), 60, guided),
		"replay-paused":    paused,
		"replay-cut":       cut,
	} {
		t.Run(name, func(t *testing.T) { golden.Frames(t, name, p.View) })
	}
}

func TestSummaries(t *testing.T) {
	for name, script := range map[string]golden.Script{"done": golden.Installed(), "failed": golden.Failed(), "refused": refusedScript()} {
		golden.Text(t, "summary-"+name, summary(&showing(script, 200, guided).run, small.Width))
	}
}

func TestUnknownSizesShowNoPercentage(t *testing.T) {
	oneUnsized := event.Pull{Node: "worker-1", Image: golden.Images[6], State: event.PullDownloading, Bytes: 5}
	for _, script := range []golden.Script{golden.Pulling(3, false), golden.Pulling(3, true).At(10, oneUnsized)} {
		if frame := showing(script, 10, guided).View(small); strings.Contains(frame, "%") {
			t.Errorf("a percentage is shown without known sizes:\n%s", frame)
		}
	}
}

func TestOnlyARunningStepsClockTicks(t *testing.T) {
	frame := ansi.Strip(showing(golden.Installing(), 79, guided).View(small))
	for _, want := range []string{"31.0s / 2m", " 1.0s / 2m", " 4.2s"} {
		if !strings.Contains(frame, want) {
			t.Errorf("no %q in:\n%s", want, frame)
		}
	}
}

// Any stream, even an invalid one, must give frames that fit and that hold no escape code of its own.
func TestRandomStreamsGiveValidFrames(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	words := []string{"", "etcd", "pull", "check", "running", "done", "failed", "downloading", "节点一", "a\nb\tc", "\x1b[2J\a\r\u009b", strings.Repeat("long", 60)}
	word := func() string { return words[random.IntN(len(words))] }
	number := func() int64 { return []int64{0, -5, 1, 1e7, 1 << 62}[random.IntN(5)] }
	body := func() event.Body {
		problem := []*event.Error{nil, {Step: word(), Cause: word(), Hint: word()}}[random.IntN(2)]
		return []event.Body{
			event.Run{Command: word(), Target: word(), Phases: []string{word()}, Steps: []event.StepInfo{{ID: word(), Title: word(), Needs: []string{word()}}}},
			event.Phase{Name: word()},
			event.Pull{Node: word(), Image: word(), Route: word(), State: event.PullState(word()), Bytes: number(), Total: number(), NodeTotal: number(), Detail: word()},
			event.Step{ID: word(), State: event.StepState(word()), ElapsedSeconds: float64(number()), Desired: int(number()), Detail: word(), Overdue: problem},
			event.Notice{Level: event.Level(word()), Text: word(), Hint: word()},
			event.Result{OK: number() > 0, Summary: word(), Outputs: map[string]string{word(): word()}, Next: []string{word()}, Error: problem},
		}[[]int{0, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 4, 5}[random.IntN(14)]]
	}
	for range 600 {
		var script golden.Script
		for second := range 1 + random.IntN(14) {
			script = script.At(float64(second), body())
		}
		p := showing(script, 20, guided, "down", "enter", "down")
		size := theme.Size{Width: 1 + random.IntN(130), Height: 1 + random.IntN(40)}
		golden.Fits(t, p.View(size), size)
		if left := summary(&p.run, size.Width); strings.ContainsAny(left, "\a\r\u009b") {
			t.Fatalf("the summary holds a control character: %q", left)
		}
	}
}

func BenchmarkPullFrameOf100Nodes(b *testing.B) {
	p := showing(golden.Pulling(100, true), 10, guided, "enter")
	for b.Loop() {
		p.View(theme.Size{Width: 120, Height: 40})
	}
}

package plain

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/tui/internal/golden"
)

func TestLines(t *testing.T) {
	for name, script := range map[string]golden.Script{"done": golden.Installed(), "failed": golden.Failed(), "cut": golden.Pulling(3, false)} {
		var out strings.Builder
		Print(&out, slices.Values(script))
		golden.Text(t, name, out.String())
	}
}

func TestTextFromAClusterCannotImitateALine(t *testing.T) {
	var out strings.Builder
	Print(&out, slices.Values(golden.Checking().At(1, event.Notice{Level: event.LevelInfo, Text: "x\n==> Verify\x1b[2J"})))
	if strings.Contains(out.String(), "\n==> Verify") || strings.Contains(out.String(), "\x1b") {
		t.Errorf("got %q", out.String())
	}
}

// linesWith prints a script, and returns the lines that contain a text.
func linesWith(script golden.Script, text string) []string {
	var out strings.Builder
	Print(&out, slices.Values(script))
	return slices.DeleteFunc(strings.Split(out.String(), "\n"), func(line string) bool { return !strings.Contains(line, text) })
}

func TestWhichEventsGetALine(t *testing.T) {
	started := golden.Checking().At(1, event.Phase{Name: event.PhaseInstall}, golden.Running("webhook", 0, ""))
	crashing := func(detail string) event.Step {
		step := golden.Running("webhook", 1, detail)
		step.Hint = "Read the log of the webhook."
		return step
	}
	pulling := golden.Checking().At(1, event.Phase{Name: event.PhasePull})
	on := func(node string, state event.PullState) event.Pull {
		return event.Pull{Node: node, Image: "webhook:v1", State: state}
	}
	notice := event.Notice{Level: event.LevelInfo, Text: "the webhook moves"}
	for name, c := range map[string]struct {
		script golden.Script
		want   []string
	}{
		"a healthy step has only its result": {
			started.At(2, golden.Running("webhook", 1, "starting"), golden.Running("webhook", 1, "not ready yet")).At(3, golden.Done("webhook", 2)),
			[]string{"  done     karmada-webhook (1/1 ready, 2.0s)"},
		},
		"an abnormal wait is printed at once, and once for each hint": {
			started.At(2, crashing("1 restart"), golden.Running("webhook", 1, "starting"), crashing("2 restarts")),
			[]string{"  waiting  karmada-webhook: 1 restart", "           Read the log of the webhook."},
		},
		"a long wait is printed at intervals": {
			started.At(17, golden.Running("webhook", 16, "a")).At(18, golden.Running("webhook", 17, "b")).At(33, golden.Running("webhook", 32, "c")),
			[]string{"  running  karmada-webhook: a (0/1 ready, 16.0s)", "  running  karmada-webhook: c (0/1 ready, 32.0s)"},
		},
		"a cached image has one line": {
			pulling.At(2, on("a", event.PullCached), on("b", event.PullCached)),
			[]string{"  cached   webhook:v1 (2 nodes)"},
		},
		"a pulled image has one line": {
			pulling.At(2, on("a", event.PullCached), on("b", event.PullQueued), on("b", event.PullDownloading), on("b", event.PullDone)),
			[]string{"  done     webhook:v1 (2 nodes)"},
		},
		"a stalled image has one line": {
			pulling.At(2, on("a", event.PullStalled), on("a", event.PullStalled)),
			[]string{"  stalled  webhook:v1 on a"},
		},
		"a notice is not repeated": {started.At(2, notice, notice), []string{"  info     the webhook moves"}},
	} {
		if got := linesWith(c.script, "webhook"); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestLongWorkIsReportedWithoutEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		script := golden.Checking().At(1, event.Phase{Name: event.PhasePull}, golden.Running("crds", 0, "downloading"),
			event.Pull{Node: "a", Image: "etcd", State: event.PullDownloading})
		var out strings.Builder
		Print(&out, func(yield func(event.Event) bool) {
			slices.Values(script)(yield)
			time.Sleep(40 * time.Second)
		})
		for _, want := range []string{"0 of 1 pulls done (15.0s)", "0 of 1 pulls done (30.0s)", "Karmada CRDs: downloading (0/1 ready, 30.0s)"} {
			if strings.Count(out.String(), want) != 1 {
				t.Errorf("want %q once in:\n%s", want, &out)
			}
		}
	})
}

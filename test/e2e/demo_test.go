//go:build e2e && linux

package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode"

	"github.com/karmada-install/karmada-install/assets"
)

// withoutCluster prepares the installer for a user who has no kubeconfig. It needs no lab.
func withoutCluster(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	binary, err := buildInstaller()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), binary, args...)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"HOME=" + cmd.Dir}
	return cmd
}

func TestCoreDemoNeedsNoCluster(t *testing.T) {
	cmd := withoutCluster(t, "demo", "--speed", "1000")
	term := newTerminal(t, cmd).sees("RECORDING", "Which cluster").press(keyDown, keyUp, keyEnter)
	term.sees("What is this Karmada for?").press(strings.Repeat(keyEnter, 6)).sees("Enter: Play").press(keyEnter)
	term.sees("RECORDING", "running and verified", "longest of").resize(120, 50).sees("Certificates", "Controllers have a leader")
	term.press(keyEnter).sees("eu-1 has joined", "play a migration").press(keyEnter).sees("promote", "play a move").press(keyEnter).sees("on us-1", "finish")
	term.press(keyEnter).exits(0).sees("That was a recording")
	if written, _ := os.ReadDir(cmd.Dir); len(written) > 0 {
		t.Errorf("the demo wrote %v", written)
	}
}

func TestCoreSmallWindowTakesNoAnswer(t *testing.T) {
	term := newTerminal(t, withoutCluster(t, "demo", "--speed", "1000")).sees("Which cluster").press(keyDown, keyUp)
	term.resize(20, 5).sees("Window too small").press(keyEnter, keyEnter)
	time.Sleep(200 * time.Millisecond) // an ignored key leaves nothing to wait for
	term.resize(40, 14).sees("Which cluster").press(keyCtrlC).exits(130)
}

func TestDemoRunsWithoutKeys(t *testing.T) {
	newTerminal(t, withoutCluster(t, "demo", "--yes", "--speed", "1000")).exits(0).sees("That was a recording")
}

func TestCoreTerminalIsNeverQueried(t *testing.T) {
	term := newTerminal(t, withoutCluster(t)).sees("A new kind cluster").signal(syscall.SIGTERM).exits(130).sees("Nothing was changed")
	if query := regexp.MustCompile(`\x1b\]1[01];\?|\x1b\[6n`).FindString(term.raw.String()); query != "" {
		t.Errorf("sent %q, which a silent terminal leaves unanswered for seconds", query)
	}
	if !strings.Contains(term.raw.String(), "38;5;") {
		t.Error("the frames have no colour, so TERM was not restored")
	}
}

func TestTerminalWithoutColourOrUnicode(t *testing.T) {
	term := newTerminal(t, withoutCluster(t, "demo", "--speed", "1000"), "NO_COLOR=1", "LC_ALL=C")
	raw := term.sees("+ Done", "play a join").press("q").exits(0).raw.String()
	if strings.ContainsFunc(raw, func(r rune) bool { return r > unicode.MaxASCII }) || regexp.MustCompile(`\x1b\[[0-9;]*\b[349][0-8]\b[0-9;]*m`).MatchString(raw) {
		t.Errorf("Unicode or colour in %q", raw)
	}
}

func TestReplayOfInvalidFiles(t *testing.T) {
	write := func(content []byte) string {
		path := filepath.Join(t.TempDir(), "run.jsonl")
		must(t, os.WriteFile(path, content, 0o600))
		return path
	}
	cut := write(assets.DemoRecording[:len(assets.DemoRecording)/2])
	newTerminal(t, withoutCluster(t, "replay", cut, "--speed", "1000")).sees("The recording ends here").press("q").exits(0)
	newTerminal(t, withoutCluster(t, "replay", cut, "--speed", "0.1")).sees("RECORDING").press(" ").sees("paused").press(keyCtrlC).exits(130)

	huge := write(nil)
	must(t, os.Truncate(huge, 1<<40))
	for want, args := range map[string][]string{
		"not a recording":   {write([]byte("kind: Config\n"))},
		"line 2 is damaged": {write(bytes.Replace(assets.DemoRecording, []byte("\n"), []byte("\noops\n"), 1))},
		"larger than":       {huge},
		"no such file":      {"missing.jsonl"},
		"is a directory":    {"."},
		"--speed":           {cut, "--speed", "NaN"},
	} {
		cmd := withoutCluster(t, append([]string{"replay"}, args...)...)
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(out), want) {
			t.Errorf("%q: exit code %d and %q, want 2 and %q", args, cmd.ProcessState.ExitCode(), out, want)
		}
	}
}

// BenchmarkFirstFrame runs from exec to the wizard's first screen, on a terminal that answers nothing.
func BenchmarkFirstFrame(b *testing.B) {
	withoutCluster(b)
	for b.Loop() {
		term := newTerminal(b, withoutCluster(b)).sees("Which cluster")
		b.StopTimer()
		term.press("q").exits(130)
		b.StartTimer()
	}
}

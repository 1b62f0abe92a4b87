//go:build unix

package theme

import (
	"math/rand/v2"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"
	"github.com/charmbracelet/x/ansi"
)

func TestAWrappedCommandGivesTheShellTheSameWords(t *testing.T) {
	t.Setenv("HOME", "/home/someone")
	random := rand.New(rand.NewPCG(5, 6))
	pieces := []string{" ", "'", `"`, `\`, "$x", "#", "~", "节点", "--flag", "/home/someone/", strings.Repeat("/directory", 5)}
	var script, want strings.Builder
	for range 300 {
		words := make([]string, 1+random.IntN(5))
		for i := range words {
			for range 1 + random.IntN(3) {
				words[i] += pieces[random.IntN(len(pieces))]
			}
		}
		window := Size{Width: 30 + random.IntN(60), Height: 100}
		screen := Frame{}.Draw(window, func(room Size) []string {
			return Command(`printf '[%s]\n' `+shellescape.QuoteCommand(words), random.IntN(10), room.Width)
		})
		lines := strings.Split(ansi.Strip(screen), "\n")
		script.WriteString(strings.Join(lines[2:len(lines)-2], "\n") + "\n")
		want.WriteString("[" + strings.Join(words, "]\n[") + "]\n")
	}
	shell := exec.Command("sh")
	shell.Stdin = strings.NewReader(script.String())
	got, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, got)
	}
	gotLines := strings.Split(string(got), "\n")
	for i, line := range strings.Split(want.String(), "\n") {
		if gotLines[i] != line {
			t.Fatalf("got %s, want %s", gotLines[i], line)
		}
	}
}

func TestPowerShellContinuesOnlyBetweenWords(t *testing.T) {
	const path = `C:\Users\ada\.karmada\prod\karmada-system\karmada-apiserver.config`
	lines := ansi.Strip(strings.Join(wrapCommand(true, "kubectl --kubeconfig "+path+" get clusters", 2, 40), "\n"))
	if want := "kubectl --kubeconfig `|" + path + " `|get clusters"; regexp.MustCompile(`\n *`).ReplaceAllString(strings.TrimSpace(lines), "|") != want {
		t.Errorf("got %s", lines)
	}
}

package theme

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestAdapt(t *testing.T) {
	frame := Good.Bold(true).Render("✓")
	for environ, want := range map[string]string{
		"TERM=xterm-256color LANG=en_US.UTF-8":              frame,
		"TERM=xterm-256color LANG=en_US.UTF-8 NO_COLOR=yes": "\x1b[1m✓\x1b[m",
		"TERM=xterm-256color LANG=en_US.UTF-8 LC_ALL=C":     strings.Replace(frame, "✓", "+", 1),
		"TERM=xterm LANG=C.utf8":                            "\x1b[1;32m✓\x1b[m",
		"TERM=dumb":                                         "+",
	} {
		if got := TerminalOf(strings.Fields(environ)).Adapt(frame); got != want {
			t.Errorf("%s: got %q, want %q", environ, got, want)
		}
	}
}

func TestWrappingFitsAndLosesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pieces := []string{" ", "  ", "a", "--karmada-version", "节点", strings.Repeat("x", 50)}
	for range 500 {
		text, width := "", 8+random.IntN(40)
		for range random.IntN(12) {
			text += pieces[random.IntN(len(pieces))]
		}
		lines := wrapWords(text, width)
		if squeeze := strings.NewReplacer(" ", "").Replace; squeeze(strings.Join(lines, "")) != squeeze(text) {
			t.Fatalf("%q became %q", text, lines)
		}
		if widest := Widest(lines, func(l string) string { return strings.TrimRight(l, " ") }); widest > width {
			t.Fatalf("%q is wider than %d", lines, width)
		}
	}
}

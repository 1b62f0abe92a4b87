// Package golden compares the frames that a test draws with the files in its testdata directory.
package golden

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
	"github.com/google/go-cmp/cmp"

	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

var (
	update  = flag.Bool("update", false, "rewrite the golden files")
	colored = flag.String("frames", "", "also write each frame, in colour, into this `directory`")
)

// Frames checks a view at the two standard sizes, and that it keeps within a window of any size.
func Frames(t *testing.T, name string, view func(theme.Size) string) {
	t.Helper()
	for _, size := range []theme.Size{{Width: 80, Height: 24}, {Width: 120, Height: 40}} {
		frame := view(size)
		Text(t, fmt.Sprintf("%s.%dx%d", name, size.Width, size.Height), frame)
		bare := theme.Terminal{Colors: colorprofile.NoTTY}.Adapt(frame)
		if i := strings.IndexFunc(bare, func(r rune) bool { return r > unicode.MaxASCII }); i >= 0 {
			t.Errorf("%s: %q has no ASCII stand-in", name, []rune(bare[i:])[0])
		}
	}
	for _, width := range []int{1, 9, 40, 79, 200} {
		for _, height := range []int{1, 5, 6, 8, 12, 23, 70} {
			size := theme.Size{Width: width, Height: height}
			Fits(t, view(size), size)
		}
	}
}

// Fits checks that a frame fills its window exactly, and holds no escape code but those of colour.
func Fits(t *testing.T, frame string, size theme.Size) {
	t.Helper()
	lines := strings.Split(frame, "\n")
	if len(lines) != size.Height {
		t.Fatalf("%d lines in a window of %v:\n%s", len(lines), size, frame)
	}
	for _, line := range lines {
		if lipgloss.Width(line) > size.Width || strings.ContainsFunc(colorCode.ReplaceAllString(line, ""), unicode.IsControl) {
			t.Fatalf("in a window of %v, this line is too wide or holds a control character: %q", size, line)
		}
	}
}

var colorCode = regexp.MustCompile("\x1b\\[[0-9;]*m")

// Text compares one text, without its colours.
func Text(t *testing.T, name, text string) {
	t.Helper()
	path, got := filepath.Join("testdata", name+".txt"), ansi.Strip(text)+"\n"
	if *colored != "" {
		write(t, filepath.Join(*colored, name+".ans"), text)
	}
	if *update {
		write(t, path, got)
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.Split(string(want), "\n"), strings.Split(got, "\n")); diff != "" {
		t.Errorf("%s differs (-want +got); -update rewrites it:\n%s", path, diff)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

package prompt

import (
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/huh"

	"github.com/karmada-install/karmada-install/tui/internal/golden"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

func TestALongPickerKeepsItsTitleAndKeys(t *testing.T) {
	p := newPage(huh.NewMultiSelect[string]().Title("Which?").Options(huh.NewOptions(strings.Fields(strings.Repeat("row ", 60))...)...))
	p.Init()
	p.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
	lines := strings.Split(p.View(theme.Size{}), "\n")
	if len(lines) > 24 || !strings.Contains(lines[0], "Which?") || !strings.Contains(lines[len(lines)-1], "space") {
		t.Errorf("got %d lines:\n%s", len(lines), strings.Join(lines, "\n"))
	}
}

func TestEscEndsAFilterBeforeItLeaves(t *testing.T) {
	p := newPage(huh.NewSelect[string]().Options(huh.NewOptions("a", "b")...))
	p.Init()
	for _, key := range []string{"/", "b", "esc", "esc"} {
		if p.Update(golden.Key(key)); p.interrupted {
			t.Fatalf("%s left the question", key)
		}
	}
	if p.Update(golden.Key("esc")); !p.interrupted {
		t.Error("esc with no filter must leave")
	}
}

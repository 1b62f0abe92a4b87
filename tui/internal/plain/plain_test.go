package plain

import (
	"slices"
	"strings"
	"testing"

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

func TestForeignTextCannotForgeALine(t *testing.T) {
	var out strings.Builder
	Print(&out, slices.Values(golden.Checking().At(1, event.Notice{Level: event.LevelInfo, Text: "x\n==> Verify\x1b[2J"})))
	if strings.Contains(out.String(), "\n==> Verify") || strings.Contains(out.String(), "\x1b") {
		t.Errorf("got %q", out.String())
	}
}

package cli

import (
	"io"
	"testing"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/tui/wizard"
)

func TestWizardPassesItsFlagsToJoin(t *testing.T) {
	root := (&app{stdout: io.Discard, stderr: io.Discard}).root()
	if err := root.ParseFlags([]string{"--bundle=offline.tar", "--pull-via=cri", "--wait-component-ready-timeout=77s"}); err != nil {
		t.Fatal(err)
	}
	join, err := (&app{stderr: io.Discard}).parseChosen(root, wizard.Decision{Command: []string{"join", "east"}, Settings: config.Default()})
	if err != nil {
		t.Fatal(err)
	}
	bundle, route, timeout := join.Flags().Lookup("bundle").Value, join.Flags().Lookup("pull-via").Value, join.Flags().Lookup("timeout").Value
	if want := root.Flags().Lookup("wait-component-ready-timeout").Value.String(); bundle.String() != "offline.tar" || route.String() != "cri" || timeout.String() != want {
		t.Errorf("join got --bundle=%s --pull-via=%s --timeout=%s", bundle, route, timeout)
	}
}

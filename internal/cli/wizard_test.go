package cli

import (
	"io"
	"testing"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/tui"
)

func TestWizardPassesItsFlagsToJoin(t *testing.T) {
	root := (&app{stdout: io.Discard, stderr: io.Discard}).root()
	if err := root.ParseFlags([]string{"--bundle=offline.tar", "--pull-via=cri", "--wait-component-ready-timeout=77s"}); err != nil {
		t.Fatal(err)
	}
	join, _, err := root.Find([]string{"join"})
	if err != nil {
		t.Fatal(err)
	}
	// The command reads the variables behind the flags that it defined.
	bundle, route, timeout := join.Flags().Lookup("bundle").Value, join.Flags().Lookup("pull-via").Value, join.Flags().Lookup("timeout").Value
	join.RunE = func(*cobra.Command, []string) error { return nil }
	if err := new(app).runChosen(root, tui.Decision{Command: []string{"join", "east"}, Settings: config.Default()}); err != nil {
		t.Fatal(err)
	}
	if want := root.Flags().Lookup("wait-component-ready-timeout").Value.String(); bundle.String() != "offline.tar" || route.String() != "cri" || timeout.String() != want {
		t.Errorf("join got --bundle=%s --pull-via=%s --timeout=%s", bundle, route, timeout)
	}
}

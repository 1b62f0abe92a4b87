package preflight

import (
	"fmt"
	"strings"
	"testing"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

func TestEtcdChangesThatCannotStartAreRefused(t *testing.T) {
	for _, c := range []struct {
		running, to    string
		changesMembers bool
		want           string
	}{
		{"", "3.5.10-0", false, "has no /readyz"},
		{"", "3.5.11-0", false, ""},
		{"", "latest", true, ""},
		{"3.5.16", "3.5.16-0", false, ""},
		{"3.5.16", "3.5.16-0", true, "etcd:3.5.26-0"},
		{"3.5.16", "3.6.8-0", false, "etcd:3.5.26-0"},
		{"3.5.26", "3.6.8-0", false, ""},
		{"3.5.26", "3.5.26-0", true, ""},
		{"3.6.3", "3.6.3-0", false, ""},
		{"3.6.3", "3.6.3-0", true, "etcd:3.6.8-0"},
		{"3.6.4", "3.6.4-0", true, ""},
		{"3.6.8", "3.5.26-0", false, "cannot start on their data"},
		{"3.6.8 3.5.26", "3.5.26-0", false, ""},
		{"3.6.8", "3.6.6-0", false, ""},
	} {
		got := ""
		if err := (EtcdChange{strings.Fields(c.running), c.to, c.changesMembers}).Check(cmdline.Target{}); err != nil {
			got = err.Error() + fault.From(err).Hint
		}
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestEveryDefaultEtcdMayChangeItsMembers(t *testing.T) {
	for minor := 15; minor <= 20; minor++ {
		c := config.Default()
		c.KarmadaVersion = fmt.Sprintf("v1.%d.0", minor)
		tag := state.VersionsOf(&c).Etcd
		if err := (EtcdChange{[]string{tag}, tag, true}).Check(cmdline.Target{}); err != nil {
			t.Errorf("%s: %v", c.KarmadaVersion, err)
		}
	}
}

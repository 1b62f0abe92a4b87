package preflight

import (
	"strings"
	"testing"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// wantRefusal takes "" for none.
func wantRefusal(t *testing.T, of state.Versions, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") {
		t.Errorf("%v: got %v, want %q", of, err, want)
	} else if err != nil {
		if f := fault.From(err); f.Kind != fault.Refused || !strings.Contains(f.Cause+f.Hint, want) {
			t.Errorf("%v: got %#v, want %q", of, f, want)
		}
	}
}

func TestUpgradeRules(t *testing.T) {
	verified := state.Versions{Karmada: "v1.17.2", Kubernetes: "v1.34.3", Etcd: "3.6.6-0"}
	for wanted, want := range map[state.Versions]string{
		verified:                    "",
		{Karmada: "v1.17.10"}:       "",
		{Karmada: "v1.18.0-rc.0"}:   "",
		{Karmada: "v1.17.1"}:        "downgrade",
		{Karmada: "v1.17.2-rc.0"}:   "downgrade",
		{Karmada: "v1.19.0-beta.1"}: "Go to 1.18 first",
		{Karmada: "v2.0.0"}:         "skips",
		{Kubernetes: "v1.36.0"}:     "Kubernetes v1.34.3 to v1.36.0 skips",
		{Kubernetes: "latest"}:      "",
		{Etcd: "3.6.6"}:             "",
		{Etcd: "3.5.16-0"}:          "etcd 3.6.6-0 to 3.5.16-0 is a downgrade",
	} {
		wantRefusal(t, wanted, CheckUpgrade(verified, wanted), want)
		wantRefusal(t, wanted, CheckUpgrade(state.Versions{}, wanted), "")
	}
}

func TestInstallMovesOnlyVersionsThatWereNeverVerified(t *testing.T) {
	stored := &state.State{Config: config.Default()}
	stored.Config.KarmadaVersion = "v1.18.2"
	other := state.Versions{Karmada: "v1.16.0"}
	wantRefusal(t, other, CheckSameVersions(nil, other, cmdline.Target{}), "")
	wantRefusal(t, other, CheckSameVersions(stored, other, cmdline.Target{}), "")

	stored.Verified.Karmada = "v1.17.0" // an upgrade is under way: it may be finished or left
	for version, want := range map[string]string{"v1.17.0": "", "v1.18.2": "", "v1.18.3": "upgrade --karmada-version v1.18.3"} {
		wanted := state.Versions{Karmada: version}
		wantRefusal(t, wanted, CheckSameVersions(stored, wanted, cmdline.Target{}), want)
	}
}

package wizard

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/report"
	"github.com/karmada-install/karmada-install/tui/internal/golden"
)

type fakeMonitor struct{}

func (fakeMonitor) Follow(_ context.Context, _ config.Config, show func(report.Status, error)) {
	show(fleetOf(2), nil)
}

func (fakeMonitor) Inspect(_ context.Context, _ config.Config, component string) (event.Inspection, error) {
	return event.Inspection{Events: []string{"Started container " + component}, Log: []string{"ready to serve \x1b[2J"}}, nil
}

func (fakeMonitor) Contexts(string) ([]Context, error) {
	return []Context{{"production", "https://192.0.2.1:6443"}, {"eu-9", "https://192.0.2.9:6443"}, {"kind-edge", "https://127.0.0.1:40123"}}, nil
}

func fleetOf(members int) report.Status {
	o := report.Status{
		Healthy: true, Version: "v1.18.0", API: report.API{Address: "https://192.0.2.1:32443"}, LastBackup: golden.Time(0).Add(-3 * time.Hour),
		Certificates: []report.Certificate{{Name: "admin", DaysLeft: 364}, {Name: "etcd", DaysLeft: 364}, {Name: "ca", DaysLeft: 3649}},
	}
	for _, name := range new(config.Default()).Enabled() {
		o.Components = append(o.Components, report.Component{Name: string(name), Ready: 1, Desired: 1, Version: "v1.18.0", Healthy: true})
	}
	for n := range members {
		o.Members = append(o.Members, report.Member{Name: fmt.Sprintf("eu-%d", n+1), Mode: "Push", Version: "v1.35.2", Ready: true})
	}
	return o
}

func troubled() report.Status {
	o := fleetOf(2)
	o.Healthy, o.Members[1].Ready, o.Members[1].Mode = false, false, "Pull"
	o.Components[6] = report.Component{Name: o.Components[6].Name, Ready: 0, Desired: 1, Restarts: 3}
	o.Findings = []*report.Finding{
		{Text: o.Components[6].Name + ": it exits with \"unknown flag: --no-such-flag\" \x1b[2J", Hint: "Correct its extra arguments.", Fix: []string{"install"}},
		{Text: "member eu-2 is not ready: its agent is silent", IsWarning: true, Fix: []string{"join", "eu-2"}},
		{Text: "the certificate admin expires on 2027-01-02", IsWarning: true, Fix: []string{"certs", "renew"}},
	}
	return o
}

func atHome(t *testing.T, status report.Status) *session {
	s := start(t, newFakeHost(), "production", contexts...)
	s.now = golden.Time(0)
	s.top().(*home).show(status, nil)
	return s
}

func TestHomeFrames(t *testing.T) {
	returned := atHome(t, fleetOf(2))
	returned.top().(*home).outcome = event.Notice{Level: event.LevelInfo, Text: "eu-2 has joined in push mode, and is Ready."}
	unreadable := atHome(t, report.Status{})
	unreadable.top().(*home).show(report.Status{}, errors.New("cannot reach the cluster production"))
	for name, s := range map[string]*session{
		"home":            returned,
		"home-first":      start(t, newFakeHost(), "unfinished", contexts...),
		"home-problems":   atHome(t, troubled()),
		"home-unreadable": unreadable,
		"home-large":      atHome(t, fleetOf(200)).press("pgdown", "pgdown", "pgdown"),
		"home-filtered":   atHome(t, fleetOf(200)).press("/", "eu-19"),
		"home-keys":       atHome(t, fleetOf(2)).press("?"),
		"home-log":        atHome(t, fleetOf(2)).press("enter"),
		"home-join":       atHome(t, fleetOf(2)).press("a", "enter"),
		"home-backup":     atHome(t, fleetOf(2)).press("b", "enter"),
		"home-uninstall":  atHome(t, fleetOf(2)).press("X"),
	} {
		t.Run(name, func(t *testing.T) { golden.Frames(t, name, s.View) })
	}
}

func TestEachKeyOfTheHomeScreenDecidesOnItsCommand(t *testing.T) {
	for keys, want := range map[string]string{
		"a enter enter enter enter eu enter down enter":             "join eu-9 --cluster-context=eu-9 --mode=push --cluster-region=eu --estimator=true",
		"a enter down enter enter down enter a:1 enter enter enter": "join edge --cluster-context=kind-edge --mode=pull --cluster-endpoint=a:1",
		"/ eu-2 enter down x enter down enter":                      "unjoin eu-2 --remove-workloads=true",
		"p enter":                                                   "promote -C eu-1",
		"d":                                                         "demote",
		"u enter":                                                   "upgrade --karmada-version=" + config.DefaultVersion,
		"b ctrl+u -b enter down enter age1x enter":                  "backup ./-b --recipient=age1x",
		"R wizard.g tab enter enter":                                "restore wizard.go",
		"c":                                                         "certs renew",
		"? end up up enter":                                         "certs rotate-ca",
		"X down enter":                                              "uninstall --purge-data",
		"enter enter":                                               "",
		"down enter enter enter":                                    "join eu-2 --cluster-context=eu-9 --mode=pull",
		"down down enter":                                           "certs renew",
	} {
		decision := atHome(t, troubled()).press(strings.Fields(keys)...).decided()
		if got := strings.Join(decision.Command, " "); got != want || !decision.FromHome {
			t.Errorf("%s: got %q, want %q", keys, got, want)
		}
	}
}

func TestTheCursorStaysOnItsRowAsOthersAppear(t *testing.T) {
	s := atHome(t, fleetOf(2)).press("down").shows("› ✓ karmada-apiserver")
	s.top().(*home).show(troubled(), nil)
	s.shows("› ✓ karmada-apiserver")
}

func TestAnInstallOpensByItselfOnlyBeforeAnyKey(t *testing.T) {
	s := &session{wizard: newWizard(t.Context(), newFakeHost(), Start{Selected: "production", Contexts: []Context{{Name: "production"}}}), t: t}
	probe := s.top().(*clusters).probe(s.top().(*clusters).all[0])
	s.press("down").Update(probe())
	s.shows("Which cluster")
}

func TestTabCompletesAPath(t *testing.T) {
	directory := t.TempDir() + string(filepath.Separator)
	for _, name := range []string{"café.config", "cafè.config", "member.config", ".hidden"} {
		if err := os.WriteFile(directory+name, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	atHome(t, fleetOf(0)).press("R", directory+"c", "tab").shows("cafè.config  café.config").press("é", "tab", "enter").shows("its private key?")
	for typed, want := range map[string]string{"m": "member.config []", "c": "caf [cafè.config café.config]", "x": "x []", ".": ".hidden []"} {
		if completed, matches := completePath(directory + typed); fmt.Sprint(strings.TrimPrefix(completed, directory), " ", matches) != want {
			t.Errorf("%s: got %s, %v", typed, completed, matches)
		}
	}
}

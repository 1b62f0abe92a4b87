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
	"github.com/karmada-install/karmada-install/tui/internal/theme"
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

func (fakeMonitor) Trace(_ context.Context, _ config.Config, object report.Object) (*report.Trace, error) {
	var root report.Link
	fine := func(cause string) report.Verdict { return report.OK.Because("", "%s", cause) }
	root.Add(report.TemplateLink, "Template", fine("2 replicas, generation 3"))
	root.Add(report.PolicyLink, "PropagationPolicy shop/web", fine("has claimed it"))
	scheduler := root.Add(report.SchedulerLink, "Scheduler", fine("chose 1 of 20 members"))
	for n := 2; n <= 20; n++ {
		scheduler.Add(report.MemberLink, fmt.Sprint("eu-", n), report.Unused.Because(report.NotAllowed, "it is not in the policy's clusterNames"))
	}
	member := root.Add(report.MemberLink, "eu-1", report.Problem.Because("", "0/2 ready"))
	member.Add(report.WorkLink, "Work web-5d8f", fine("applied"))
	member.Add(report.ObjectLink, "Deployment web", overQuota).FirstBroken = true
	return &report.Trace{Object: object, NeedsAttention: true, Verdict: overQuota, Links: root.Links}, nil
}

var overQuota = report.Problem.Because(report.PodsRefused, "exceeded quota \"small\" \x1b[2J").WithFix("Raise it:\n  kubectl edit quota small")

func (fakeMonitor) Namespaces(context.Context, config.Config, string) ([]string, error) {
	return []string{"default", "shop"}, nil
}

func (fakeMonitor) Objects(context.Context, config.Config, string, string) ([]string, error) {
	return []string{"configmap/settings", "deployment.apps/api", "deployment.apps/web"}, nil
}

// fleetOf has as many workloads as members, each on the first two.
func fleetOf(members int) report.Status {
	s := report.Status{
		Healthy: true, Version: "v1.18.0", API: report.API{Address: "https://192.0.2.1:32443"}, LastBackup: golden.Time(0).Add(-3 * time.Hour),
		Certificates: []report.Certificate{{Name: "admin", DaysLeft: 364}, {Name: "etcd", DaysLeft: 364}, {Name: "ca", DaysLeft: 3649}}, Apps: &report.Apps{},
	}
	for _, name := range new(config.Default()).Enabled() {
		s.Components = append(s.Components, report.Component{Name: string(name), Ready: 1, Desired: 1, Version: "v1.18.0", Healthy: true})
	}
	for n := range members {
		s.Members = append(s.Members, report.Member{
			Name: fmt.Sprintf("eu-%d", n+1), Mode: "Push", Version: "v1.35.2", Ready: true, Region: "europe", Nodes: 3, ReadyNodes: 3,
			Capacity: []report.Capacity{{Resource: "cpu", Requested: 2.5, Allocatable: 12}, {Resource: "memory", Requested: 30 << 30, Allocatable: 32 << 30}},
		})
		w := report.Workload{Object: report.Object{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: fmt.Sprint("web-", n+1)}}
		w.State = report.OK
		for _, member := range []string{"eu-1", "eu-2"} {
			w.Copies = append(w.Copies, report.Copy{Member: member, Ready: new(int32(2)), Assigned: new(int32(2)), Verdict: w.Verdict})
		}
		s.Apps.Workloads = append(s.Apps.Workloads, w)
	}
	s.Applications = new(s.Apps.Summary())
	return s
}

// withTroubledFleet has a healthy control plane, a member that is down, and a workload that is over its quota.
func withTroubledFleet() report.Status {
	s := fleetOf(2)
	s.Members[1].Ready, s.Members[1].Mode, s.Members[1].Cause = false, "Pull", "its agent is silent"
	s.Members[1].Since, s.Members[1].Taints = golden.Time(0).Add(-5*time.Minute), []string{"cluster.karmada.io/not-ready:NoSchedule"}
	s.Findings = []*report.Finding{{Text: "member eu-2 is not ready: its agent is silent", IsWarning: true, Member: "eu-2"}}
	for i := range s.Apps.Workloads {
		w := &s.Apps.Workloads[i]
		w.State, w.Reason = report.Unknown, report.MemberDown
		w.Copies[1].Ready, w.Copies[1].Verdict = nil, w.Verdict
	}
	w := &s.Apps.Workloads[1]
	w.Copies[0].Ready, w.Copies[0].Verdict, w.Verdict = new(int32), overQuota, overQuota
	w.Cause = "eu-1 0/2: " + w.Cause
	s.Apps.Findings = []report.AppFinding{{Object: w.Object, Member: "eu-1", Verdict: w.Verdict}}
	s.Applications = new(s.Apps.Summary())
	return s
}

func troubled() report.Status {
	s := withTroubledFleet()
	s.Healthy = false
	s.Components[6] = report.Component{Name: s.Components[6].Name, Desired: 1, Restarts: 3}
	s.Findings = append(s.Findings,
		&report.Finding{Text: s.Components[6].Name + ": it exits with \"unknown flag: --no-such-flag\" \x1b[2J", Hint: "Correct its extra arguments.", Fix: []string{"install"}},
		&report.Finding{Text: "the certificate admin expires on 2027-01-02", IsWarning: true, Fix: []string{"certs", "renew"}})
	return s
}

func atHome(t *testing.T, status report.Status) *session {
	s := start(t, newFakeHost(), "production", contexts...)
	s.now = golden.Time(0)
	s.top().(*home).show(status, nil)
	s.View(theme.Size{Width: 120, Height: 40})
	return s
}

func TestHomeFrames(t *testing.T) {
	returned := atHome(t, fleetOf(2))
	returned.top().(*home).outcome = event.Notice{Level: event.LevelInfo, Text: "eu-2 has joined in push mode, and is Ready."}
	unreadable := atHome(t, report.Status{})
	unreadable.top().(*home).show(report.Status{}, errors.New("cannot reach the cluster production"))
	for name, s := range map[string]*session{
		"home":             returned,
		"home-first":       start(t, newFakeHost(), "unfinished", contexts...),
		"home-problems":    atHome(t, troubled()),
		"home-unreadable":  unreadable,
		"home-large":       atHome(t, fleetOf(200)).press("right", "up", "enter", "pgdown", "pgdown"),
		"home-fleet":       atHome(t, withTroubledFleet()),
		"home-many":        atHome(t, fleetOf(200)),
		"home-trace":       atHome(t, withTroubledFleet()).press("down", "enter"),
		"home-member":      atHome(t, fleetOf(2)).press("right", "enter"),
		"home-member-down": atHome(t, withTroubledFleet()).press("enter"),
		"home-picker":      atHome(t, fleetOf(2)).press("p", "enter", "down", "enter", "down", " "),
		"home-filtered":    atHome(t, fleetOf(200)).press("/", "eu-19"),
		"home-keys":        atHome(t, fleetOf(2)).press("?"),
		"home-log":         atHome(t, fleetOf(2)).press("end", "enter", "down", "enter"),
		"home-join":        atHome(t, fleetOf(2)).press("a", "enter"),
		"home-backup":      atHome(t, fleetOf(2)).press("b", "enter"),
		"home-uninstall":   atHome(t, fleetOf(2)).press("X"),
	} {
		t.Run(name, func(t *testing.T) { golden.Frames(t, name, s.View) })
	}
}

func TestEachKeyOfTheHomeScreenDecidesOnItsCommand(t *testing.T) {
	for keys, want := range map[string]string{
		"a enter enter enter enter eu enter down enter":             "join eu-9 --cluster-context=eu-9 --mode=push --cluster-region=eu --estimator=true",
		"a enter down enter enter down enter a:1 enter enter enter": "join edge --cluster-context=kind-edge --mode=pull --cluster-endpoint=a:1",
		"right right x enter down enter":                            "unjoin eu-2 --remove-workloads=true",
		"p enter sh enter enter":                                    "promote --all -n shop -C eu-1",
		"d end enter api enter":                                     "demote deployment.apps/api -d",
		"u enter":                                                   "upgrade --karmada-version=" + config.DefaultVersion,
		"b ctrl+u -b enter down enter age1x enter":                  "backup ./-b --recipient=age1x",
		"R wizard.g tab enter enter":                                "restore wizard.go",
		"c":                                                         "certs renew",
		"? end up up enter":                                         "certs rotate-ca",
		"X down enter":                                              "uninstall --purge-data",
		"enter enter":                                               "",
		"down enter a enter enter":                                  "join eu-2 --cluster-context=eu-9 --mode=pull",
		"down down down enter":                                      "certs renew",
	} {
		decision := atHome(t, troubled()).press(strings.Fields(keys)...).decided()
		if got := strings.Join(decision.Command, " "); got != want || !decision.FromHome {
			t.Errorf("%s: got %q, want %q", keys, got, want)
		}
	}
}

func TestTheCursorStaysOnItsRowAsOthersAppear(t *testing.T) {
	s := atHome(t, fleetOf(2)).press("right").shows("› ✓ eu-1")
	s.top().(*home).show(troubled(), nil)
	s.shows("› ✓ eu-1")
}

func TestTheHeadlineSaysHealthyOnlyIfAllIs(t *testing.T) {
	atHome(t, fleetOf(2)).shows("Karmada v1.18.0 is healthy")
	if frame := atHome(t, withTroubledFleet()).shows("1 member is down · 1 problem in applications").View(theme.Size{Width: 80, Height: 24}); strings.Contains(frame, "healthy") {
		t.Error(frame)
	}
}

func TestThePickerTakesAllThatIsMarked(t *testing.T) {
	decision := atHome(t, fleetOf(2)).press("d", "shop", "enter", "web", " ", "esc", "down", " ", "enter").decided()
	if got := strings.Join(decision.Command, " "); got != "demote configmap/settings deployment.apps/web -d -n shop" {
		t.Error(got)
	}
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

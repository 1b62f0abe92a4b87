package status

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/discover"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
	"github.com/karmada-install/karmada-install/internal/report"
)

type found = report.Status // state.State has a Status too

func TestJudge(t *testing.T) {
	type world struct {
		found
		state.State
		apiResults
	}
	for name, c := range map[string]struct {
		change           func(*world)
		problem, warning string
	}{
		"all is well":       {change: func(*world) {}},
		"a member is down":  {func(w *world) { w.Members = []report.Member{{Name: "m", Cause: "timeout"}} }, "", "member m is not ready: timeout"},
		"a closed port":     {func(w *world) { w.API.Reachable = false }, "", "this machine cannot reach"},
		"expiry is near":    {func(w *world) { w.Certificates[0].DaysLeft = 29 }, "", "certs renew"},
		"expiry is past":    {func(w *world) { w.Certificates[0].DaysLeft = -1 }, "has expired", ""},
		"a component fails": {func(w *world) { w.Components = []report.Component{{Name: "etcd", Cause: "OOMKilled"}} }, "etcd: OOMKilled", ""},
		"the API is down":   {func(w *world) { w.down, w.API.Reachable = errors.New("no pod"), false }, "does not answer: no pod", ""},
		"half an install":   {func(w *world) { w.Status = state.Unfinished }, "last run has not finished", ""},
		"half an upgrade":   {func(w *world) { w.Status, w.Verified.Karmada = state.Unfinished, "v1.18.0" }, "upgrade to " + config.DefaultVersion, ""},
		"a check fails":     {func(w *world) { w.failedChecks = []string{"no policy is admitted"} }, "no policy is admitted", ""},
		"half a demotion":   {func(w *world) { w.hidden = map[string][]string{karmadaapi.HiddenByDemotion: {"secrets a/b"}} }, "", "secrets a/b; run that demote again"},
		"etcd is full, and its other arguments stay": {func(w *world) {
			w.Config.Etcd.Local.ExtraArgs = []config.Arg{{Name: "quota-backend-bytes", Value: "8"}, {Name: "log-level", Value: "warn"}}
			w.Etcd = []report.EtcdMember{{NoSpace: true, DatabaseBytes: 7, QuotaBytes: 8}, {NoSpace: true, DatabaseBytes: 9, QuotaBytes: 8}}
		}, "--etcd-extra-args=--log-level=warn --etcd-extra-args=--quota-backend-bytes=18", ""},
		"the last backup is too old": {func(w *world) {
			w.Config.Backup.MaxAge.Duration, w.LastBackup = time.Hour, time.Now().Add(-2*time.Hour)
		}, "no backup has been taken for 120m", ""},
		"a new install has time for its first backup": {change: func(w *world) { w.Config.Backup.MaxAge.Duration, w.installed = time.Hour, time.Now() }},
		"only an older agent is behind": {func(w *world) {
			w.Members = []report.Member{
				{Name: "old", Ready: true, AgentVersion: "v1.18.2"}, {Name: "same", Ready: true, AgentVersion: config.DefaultVersion}, {Name: "unread", Ready: true},
			}
		}, "", "older than the control plane: old (v1.18.2); run"},
		"the data is lost, and nothing else is blamed": {func(w *world) {
			w.dataLost, w.down, w.Components = true, errors.New("not found"), []report.Component{{Name: "kube-controller-manager"}}
		}, "--etcd-start-empty", ""},
		"the CA expires, and its certificates with it": {func(w *world) {
			w.Certificates = []report.Certificate{{Name: "admin", DaysLeft: 3}, {Name: "ca", CA: true, DaysLeft: 3}}
		}, "", "certs rotate-ca"},
		"an external etcd's certificate has expired": {func(w *world) {
			w.Certificates = []report.Certificate{{Name: "external-etcd-client", DaysLeft: -1}}
		}, "--external-etcd-client-cert-path", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := world{
				found: report.Status{Version: config.DefaultVersion, API: report.API{Reachable: true}, Certificates: []report.Certificate{{Name: "admin", DaysLeft: 30}}},
				State: state.State{Status: state.Verified, Config: config.Default()},
			}
			c.change(&w)
			judgement{&w.found}.judge(discover.Own(&w.State, nil), w.apiResults, cmdline.Target{})
			holds := func(lines []string, want string) bool {
				return want == "" && len(lines) == 0 || want != "" && len(lines) == 1 && strings.Contains(lines[0], want)
			}
			if !holds(w.Problems, c.problem) || !holds(w.Warnings, c.warning) || w.Healthy != (c.problem == "") {
				t.Errorf("healthy: %t, problems: %q, warnings: %q", w.Healthy, w.Problems, w.Warnings)
			}
		})
	}
}

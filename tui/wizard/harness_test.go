package wizard

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/tui/internal/golden"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

const longName = "arn:aws:eks:eu-west-1:123456789012:cluster/payments"

// fakeHost has a cluster of each kind, known by its name.
type fakeHost struct {
	settings config.Config
	findings []event.Notice
	saved    map[string]config.Config
}

func newFakeHost() *fakeHost {
	settings := config.Default()
	settings.Etcd.Local.StorageMode, settings.Etcd.Local.StorageClass = config.PVC, "standard"
	return &fakeHost{settings: settings, saved: map[string]config.Config{}, findings: []event.Notice{
		{Level: event.LevelWarning, Text: "port 32443 is taken", Hint: "The cluster will choose another."},
	}}
}

func (h *fakeHost) Probe(_ context.Context, name string) (Facts, error) {
	facts := Facts{Version: "v1.35.2", Nodes: 3, Settings: h.settings, StorageClasses: []StorageClass{
		{Name: "fast", Provisioner: "ebs.csi.aws.com"}, {Name: "standard", Provisioner: "rancher.io/local-path", Default: true},
	}}
	install := Install{Namespace: config.DefaultNamespace, Version: "v1.18.0", Verified: true, Settings: h.settings}
	for _, component := range h.settings.Enabled() {
		install.Workloads = append(install.Workloads, Workload{Name: string(component), Ready: 1, Desired: 1})
	}
	switch name {
	case "dead":
		return Facts{}, errors.New("dial tcp 192.0.2.9:6443: connection refused \x1b[2J")
	case longName:
		return Facts{Version: "v1.34.4-eks-1a2b3c", Login: "aws"}, nil
	case "unfinished":
		install.Verified, install.Workloads = false, []Workload{{"etcd", 1, 1}, {"karmada-apiserver", 0, 1}}
		facts.Installs = []Install{install}
	case "production":
		facts.Installs = []Install{install}
	}
	return facts, nil
}

func (*fakeHost) SignIn(context.Context, string) error { return nil }

func (h *fakeHost) Review(context.Context, config.Config) Review {
	return Review{
		Findings: h.findings, Creates: []string{"5 Secrets", "4 Services"},
		Pull: "7 images, with no time limit.", Route: []string{"A short-lived pod on each node mounts the container runtime's socket."},
		Command: "karmada-install install --yes --context=staging --etcd-storage-mode=PVC --storage-classes-name=standard",
	}
}

func (h *fakeHost) Save(settings config.Config, path string) error {
	if _, there := h.saved[path]; there {
		return fmt.Errorf("%s exists already", path)
	}
	h.saved[path] = settings
	return nil
}

// session drives a wizard without a terminal. The probe of the context named "silent" is held back.
type session struct {
	*wizard
	t    *testing.T
	held tea.Cmd
}

var contexts = []string{"staging", "production", "unfinished", "dead", "silent", longName}

func start(t *testing.T, host Host, selected string, names ...string) *session {
	opening := Start{Selected: selected, Kind: config.Default(), Monitor: fakeMonitor{}}
	for _, name := range names {
		opening.Contexts = append(opening.Contexts, Context{Name: name, Server: "https://192.0.2.1:6443"})
	}
	s := &session{wizard: newWizard(t.Context(), host, opening), t: t}
	list := s.top().(*clusters)
	for _, c := range list.all {
		if probe := list.probe(c); c.Name == "silent" {
			s.held = probe
		} else if probe != nil {
			s.Update(probe())
		}
	}
	return s
}

// finish does a command's slow work at once.
func (s *session) finish(cmd tea.Cmd) {
	if cmd == nil {
		return
	}
	if msg, ok := cmd().(answer); ok {
		s.finish(s.Update(msg))
	}
}

// press skips the commands of a form, which only blink its cursor.
func (s *session) press(keys ...string) *session {
	for _, key := range keys {
		cmd := s.Update(golden.Key(key))
		switch s.top().(type) {
		case *review, *clusters, *inspection, *tracePage, *picker:
			s.finish(cmd)
		}
	}
	return s
}

func (s *session) enter(times int) *session {
	return s.press(strings.Fields(strings.Repeat("enter ", times))...)
}

func (s *session) shows(want string) *session {
	s.t.Helper()
	if frame := ansi.Strip(s.View(theme.Size{Width: 120, Height: 40})); !strings.Contains(frame, want) {
		s.t.Fatalf("no %q in:\n%s", want, frame)
	}
	return s
}

func (s *session) decided() Decision {
	s.t.Helper()
	if s.decision == nil {
		s.t.Fatalf("no decision at:\n%s", s.View(theme.Size{Width: 80, Height: 24}))
	}
	return *s.decision
}

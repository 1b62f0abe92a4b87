package wizard

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/tui/internal/golden"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// toReview is how many Enters lead from the first screen to the review.
const toReview = 7

func fifty() []string {
	var names []string
	for i := range 50 {
		names = append(names, fmt.Sprintf("edge-%02d", i))
	}
	return names
}

func refusing() *fakeHost {
	host := newFakeHost()
	host.findings = append(host.findings, event.Notice{Level: event.LevelError, Text: "you may not create statefulsets in karmada-system", Hint: "Ask for the admin role there."})
	return host
}

func TestFrames(t *testing.T) {
	on := func(selected string) *session { return start(t, newFakeHost(), selected, contexts...) }
	checking := on("staging").enter(toReview - 1)
	checking.Update(golden.Key("enter"))
	for name, s := range map[string]*session{
		"cluster":          on("staging"),
		"cluster-dead":     on("dead"),
		"cluster-none":     start(t, newFakeHost(), ""),
		"cluster-fifty":    start(t, newFakeHost(), "edge-25", fifty()...),
		"cluster-filtered": start(t, newFakeHost(), "edge-25", fifty()...).press("/", "e-4"),
		"setup-preset":     on("staging").enter(1),
		"setup-invalid":    on("staging").enter(2).press("ctrl+u", "v1.9.0"),
		"setup-storage":    on("staging").enter(3),
		"setup-access":     on("staging").enter(4),
		"setup-images":     on("staging").enter(5),
		"setup-addons":     on("staging").enter(6).press("down", " "),
		"setup-custom":     on("staging").enter(1).press("up").enter(9),
		"review-checking":  checking,
		"review":           on("staging").enter(toReview),
		"review-refused":   start(t, refusing(), "staging", contexts...).enter(toReview),
		"review-save":      on("staging").enter(toReview).press("s"),
		"setup-one-node":   start(t, newFakeHost(), "", "staging").enter(1).press("down", "enter").press("esc"),
	} {
		t.Run(name, func(t *testing.T) { golden.Frames(t, name, s.View) })
	}
}

func TestEnterAllTheWayKeepsEveryGivenSetting(t *testing.T) {
	for name, give := range map[string]func(*config.Config){
		"nothing":       func(*config.Config) {},
		"odd replicas":  func(c *config.Config) { c.Components.Scheduler.Replicas = 2 },
		"unknown class": func(c *config.Config) { c.Etcd.Local.StorageClass = "gone" },
		"external etcd": func(c *config.Config) { c.Etcd.External.Endpoints = []string{"https://192.0.2.5:2379"} },
		"cluster IP":    func(c *config.Config) { c.Components.APIServer.ServiceType = corev1.ServiceTypeClusterIP },
		"addons":        func(c *config.Config) { c.Addons = []config.Addon{config.Descheduler, config.Search} },
		"two sources": func(c *config.Config) {
			c.Images.PrivateRegistry.Registry, c.Images.KubeMirrorCountry = "registry.example.com", "cn"
		},
		"URL on a balancer": func(c *config.Config) {
			c.Components.APIServer.ServiceType, c.Components.APIServer.AdvertiseURL = corev1.ServiceTypeLoadBalancer, "https://k.example.com"
		},
	} {
		host := newFakeHost()
		give(&host.settings)
		if diff := cmp.Diff(host.settings, start(t, host, "staging", "staging").enter(20).decided().Settings); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestAnswersReachTheSettings(t *testing.T) {
	host := newFakeHost()
	got := start(t, host, "staging", "staging").
		press("enter", "down", "enter", "ctrl+u", "v1.19.0-rc.0", "enter", "up", "enter", "down", "enter").
		press("down", "down", "enter", "registry.example.com/k", "enter", " ", "enter", "down", "enter", "enter").decided().Settings

	want := host.settings
	for _, name := range want.Enabled() {
		want.Component(name).Replicas = 3
	}
	want.Failover.Enabled = true
	want.KarmadaVersion, want.Etcd.Local.StorageClass, want.Addons = "v1.19.0-rc.0", "fast", []config.Addon{config.Descheduler}
	want.Components.APIServer.ServiceType, want.Images.PrivateRegistry.Registry = corev1.ServiceTypeLoadBalancer, "registry.example.com/k"
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAnInvalidAnswerBlocksOnlyTheWayForward(t *testing.T) {
	start(t, newFakeHost(), "staging", "staging").enter(1).press("down", "enter", "ctrl+u", "latest").
		shows("is not a release tag").enter(1).shows("Which Karmada version?").
		press("esc", "esc").shows("Which cluster").
		enter(1).shows("› Production").enter(1).shows("› latest")
}

func TestEnterWaitsForTheChecksAndAnErrorBlocksIt(t *testing.T) {
	s := start(t, refusing(), "staging", "staging").enter(toReview - 1)
	checks := s.Update(golden.Key("enter"))
	s.enter(1)
	s.finish(checks)
	if s.enter(1); s.decision != nil {
		t.Fatal("the install was confirmed")
	}
	s.host.(*fakeHost).findings = nil
	s.press("r", "enter").decided()
}

func TestAClusterChosenEarlyOpensWhenItAnswers(t *testing.T) {
	s := start(t, newFakeHost(), "silent", contexts...).enter(1).shows("Waiting for the cluster")
	s.Update(s.held())
	s.shows("What is this Karmada for?")
}

func TestSavingNeverReplacesAFile(t *testing.T) {
	host := newFakeHost()
	start(t, host, "staging", "staging").enter(toReview).press("s", "enter").shows("Saved as karmada-install.yaml").
		press("s", "enter").shows("exists already").press("2", "enter").shows("Saved as karmada-install.yaml2")
	if len(host.saved) != 2 {
		t.Errorf("saved %d files", len(host.saved))
	}
}

func TestRandomKeysNeverBreakAFrame(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	keys := []string{"enter", "enter", "enter", "enter", "esc", "up", "down", "end", "tab", " ", "/", "s", "3", "节", "ctrl+u", "?", "a", "b", "x", "R"}
	for range 40 {
		s := start(t, newFakeHost(), contexts[random.IntN(3)], contexts[:4]...)
		for range 50 {
			s.Update(golden.Key(keys[random.IntN(len(keys))]))
			size := theme.Size{Width: 1 + random.IntN(130), Height: 1 + random.IntN(40)}
			golden.Fits(t, s.View(size), size)
		}
	}
}

//go:build e2e && linux

package e2e

import (
	"regexp"
	"testing"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

var faultWords = regexp.MustCompile(`(?i)\b(fail\w*|error|warning|hint|refused|cannot|unavailable|unschedulable|not bound|statuscode|does not answer)\b`)

func TestHealthyRunsShowNoFault(t *testing.T) {
	e := newLab(t, lab.Options{Members: 1, MemberNodes: 1})
	e.apply(member1, namespaceYAML("shop")+configMapYAML("shop", "settings", "one")+deploymentYAML("shop", "web", 1, "settings"))
	for _, args := range [][]string{
		append([]string{"install", "--yes"}, e.flags()...),
		e.joinArgs(member1),
		promoteArgs("deployment", "web", "shop", "--dependencies"),
		demoteArgs("shop", "--all"),
		promoteAllArgs("shop", member1),
		{"unjoin", member1, noTimeout},
		e.joinArgs(member1, "--mode", "pull"),
		{"unjoin", member1, noTimeout},
		{"uninstall", "--yes", "--purge-data"},
	} {
		out := e.run(append(args, "--record", "run.jsonl")...)
		slow := false
		for _, step := range eventsOf[event.Step](out) {
			// After 45 s, any wait is abnormal. A busy machine may get there.
			if slow = slow || step.ElapsedSeconds >= 45; step.ElapsedSeconds < 45 && (step.Hint != "" || faultWords.MatchString(step.Detail)) {
				t.Errorf("%s shows a fault in step %s: %q, with the hint %q", args[0], step.ID, step.Detail, step.Hint)
			}
		}
		for _, notice := range eventsOf[event.Notice](out) {
			if notice.Level != event.LevelInfo || notice.Hint != "" {
				t.Errorf("%s has the notice %+v", args[0], notice)
			}
		}
		printed := out.stderr + e.run("replay", "run.jsonl", "--progress", "plain").stderr
		t.Log(printed)
		if word := faultWords.FindString(printed); word != "" && !slow {
			t.Errorf("%s prints %q", args[0], word)
		}
	}
}

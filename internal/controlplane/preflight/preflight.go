// Package preflight finds what would make an install fail, all at once and without changing anything.
package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// Subject is an install as it is about to be made.
type Subject struct {
	Cluster *kube.Cluster
	Host    *Host
	// Plan has the keys that the host holds now.
	Plan manifests.Builder
	// KeysHidden is set if the user may not read those keys.
	KeysHidden bool
	// Stored is nil on a first install.
	Stored  *state.State
	DataDir string
}

func (s Subject) commands() cmdline.Target { return cmdline.On(s.Cluster, s.Plan.Config.Namespace()) }

// Finding is a problem and its remedy.
type Finding struct {
	Check           string
	Blocks          bool
	Problem, Remedy string
}

func blocker(format string, args ...any) Finding {
	return Finding{Blocks: true, Problem: fmt.Sprintf(format, args...)}
}

func warning(format string, args ...any) Finding {
	return Finding{Problem: fmt.Sprintf(format, args...)}
}

func (f Finding) remedy(format string, args ...any) []Finding {
	f.Remedy = fmt.Sprintf(format, args...)
	return []Finding{f}
}

// FromError makes a blocking finding of an error, and none of nil.
func FromError(check string, err error) []Finding {
	if err == nil {
		return nil
	}
	described := fault.From(err)
	if errors.Is(err, context.DeadlineExceeded) {
		described = fault.New("the cluster did not answer in time").Hintf("Run the same command again.")
	}
	return []Finding{{Check: check, Blocks: true, Problem: described.Cause, Remedy: described.Hint}}
}

type check struct {
	name string
	run  func(Subject, context.Context) []Finding
	// guardsData marks a check that cannot be ignored.
	guardsData bool
}

var checks = []check{
	{name: "version", run: Subject.version},
	{name: "permissions", run: Subject.permissions},
	{name: "namespace", run: Subject.namespace, guardsData: true},
	{name: "fixed-settings", run: Subject.fixedSettings, guardsData: true},
	{name: "old-data", run: Subject.oldData, guardsData: true},
	{name: "data", run: Subject.etcdNodes, guardsData: true},
	{name: "nodes", run: Subject.nodes},
	{name: "nodeport", run: Subject.nodePort},
	{name: "storage", run: Subject.storage},
	{name: "admission", run: Subject.admission},
	{name: "quota", run: Subject.quota},
	{name: "pull-secrets", run: Subject.pullSecrets},
	{name: "data-folder", run: Subject.dataFolder},
	{name: "image-tags", run: Subject.imageTags},
	{name: "production", run: Subject.production},
}

// CheckIgnorable refuses names that --ignore-checks cannot take.
func CheckIgnorable(names []string) error {
	var ignorable []string
	for _, c := range checks {
		if !c.guardsData {
			ignorable = append(ignorable, c.name)
		}
	}
	for _, name := range names {
		if !slices.Contains(ignorable, name) {
			return fault.Usagef("--ignore-checks: %q is not one of %s", name, strings.Join(ignorable, ", "))
		}
	}
	return nil
}

// Run makes every check, side by side.
func Run(ctx context.Context, s Subject) []Finding {
	ctx, cancel := context.WithTimeout(ctx, 2*kube.RequestTimeout)
	defer cancel()
	results := make([][]Finding, len(checks))
	var group sync.WaitGroup
	for i, c := range checks {
		group.Go(func() {
			for _, finding := range c.run(s, ctx) {
				finding.Check = c.name
				finding.Blocks = finding.Blocks && (c.guardsData || !slices.Contains(s.Plan.Config.IgnoreChecks, c.name))
				results[i] = append(results[i], finding)
			}
		})
	}
	group.Wait()
	findings := slices.Concat(results...)
	// Whatever is ignored, a run that cannot see the keys must not go on to replace them.
	if s.KeysHidden && !slices.ContainsFunc(findings, func(f Finding) bool { return f.Blocks }) {
		findings = append(findings, Finding{"old-data", true, "your login may not read the Secrets with the install's keys", "Ask for the permission to get Secrets there."})
	}
	return findings
}

// Report emits every finding, and returns the refusal if any of them blocks.
func Report(findings []Finding, emit event.Sink) error {
	var problems []string
	hint := "Mend each as it says above. Nothing was changed."
	for _, finding := range findings {
		level := event.LevelWarning
		if finding.Blocks {
			level = event.LevelError
			problems = append(problems, finding.Problem)
		}
		emit(event.Notice{Level: level, Text: finding.Check + ": " + finding.Problem, Hint: finding.Remedy})
	}
	switch len(problems) {
	case 0:
		return nil
	case 1:
		only := findings[slices.IndexFunc(findings, func(f Finding) bool { return f.Blocks })]
		return fault.Refusef("%s", only.Problem).Hintf("%s", only.Remedy)
	}
	return fault.Refusef("%d problems: %s", len(problems), strings.Join(problems, "; ")).Hintf("%s", hint)
}

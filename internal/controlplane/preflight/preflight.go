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
	// Manifests has the keys that the host holds now.
	Manifests manifests.Builder
	// KeysHidden is set if the user may not read those keys.
	KeysHidden bool
	// Stored is nil on a first install.
	Stored  *state.State
	DataDir string
}

func (s Subject) commands() cmdline.Target {
	return cmdline.On(s.Cluster, s.Manifests.Config.Namespace())
}

// problem is a finding that lacks its hint.
type problem fault.Finding

func blocker(format string, args ...any) problem {
	return problem(fault.Fatal.Findingf(format, args...))
}
func warning(format string, args ...any) problem {
	return problem(fault.Warning.Findingf(format, args...))
}

func (p problem) hint(format string, args ...any) []fault.Finding {
	return []fault.Finding{fault.Finding(p).WithHint(fmt.Sprintf(format, args...))}
}

// KeysHidden is the finding for a user who may not read the install's keys.
var KeysHidden = fault.Finding{
	Severity: fault.Fatal, Check: "old-data",
	Cause: "you may not read the Secrets with the install's keys", Hint: "Ask for the permission to get Secrets there.",
}

// FromError makes a fatal finding of an error, and none of nil.
func FromError(check string, err error) []fault.Finding {
	if err == nil {
		return nil
	}
	described := fault.From(err)
	if errors.Is(err, context.DeadlineExceeded) {
		described = fault.New("the cluster did not answer in time").Hintf("Run the same command again.")
	}
	return []fault.Finding{{Severity: fault.Fatal, Check: check, Cause: described.Cause, Hint: described.Hint}}
}

func isFatal(finding fault.Finding) bool { return finding.Severity == fault.Fatal }

type check struct {
	name string
	run  func(Subject, context.Context) []fault.Finding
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
	{name: "patches", run: Subject.patches, guardsData: true},
	{name: "files", run: Subject.files},
	{name: "probes", run: Subject.probes},
	{name: "stored-settings", run: Subject.storedSettings},
	{name: "load-balancer", run: Subject.balancerClass},
	{name: "nodes", run: Subject.nodes},
	{name: "nodeport", run: Subject.nodePort},
	{name: "storage", run: Subject.storage},
	{name: "admission", run: Subject.admission},
	{name: "quota", run: Subject.quota},
	{name: "pull-secrets", run: Subject.pullSecrets},
	{name: "data-folder", run: Subject.dataDirectories},
	{name: "image-tags", run: Subject.imageTags},
	{name: "production", run: Subject.production},
}

// More names that --ignore-checks takes.
const (
	// BackupCheck lets the automatic backup fail.
	BackupCheck = "backup"
	// SettingsCheck lets an adoption drop the settings that it cannot carry over, and OwnerCheck lets it leave an owner that it cannot detach.
	SettingsCheck, OwnerCheck = "settings", "owner"
)

// CheckIgnorable refuses names that --ignore-checks cannot take.
func CheckIgnorable(names []string) error {
	var ignorable []string
	for _, c := range checks {
		if !c.guardsData {
			ignorable = append(ignorable, c.name)
		}
	}
	ignorable = append(ignorable, BackupCheck, SettingsCheck, OwnerCheck)
	for _, name := range names {
		if !slices.Contains(ignorable, name) {
			return fault.Usagef("--ignore-checks: %q is not one of %s", name, strings.Join(ignorable, ", "))
		}
	}
	return nil
}

// Run makes every check, side by side.
func Run(ctx context.Context, s Subject) []fault.Finding {
	ctx, cancel := context.WithTimeout(ctx, 2*kube.RequestTimeout)
	defer cancel()
	results := make([][]fault.Finding, len(checks))
	var group sync.WaitGroup
	for i, c := range checks {
		group.Go(func() {
			for _, finding := range c.run(s, ctx) {
				finding.Check = c.name
				if !c.guardsData && slices.Contains(s.Manifests.Config.IgnoreChecks, c.name) {
					finding.Severity = fault.Warning
				}
				results[i] = append(results[i], finding)
			}
		})
	}
	group.Wait()
	findings := slices.Concat(results...)
	// Whatever is ignored, a run that cannot see the keys must not replace them.
	if s.KeysHidden && !slices.ContainsFunc(findings, isFatal) {
		findings = append(findings, KeysHidden)
	}
	return findings
}

// Report emits every finding, and returns the refusal if any of them is fatal.
func Report(findings []fault.Finding, emit event.Sink) error {
	var causes []string
	for _, finding := range findings {
		emit(finding.Notice())
		if isFatal(finding) {
			causes = append(causes, finding.Cause)
		}
	}
	switch len(causes) {
	case 0:
		return nil
	case 1:
		return findings[slices.IndexFunc(findings, isFatal)].Err().WithKind(fault.Refused)
	}
	return fault.Refusef("%d problems: %s", len(causes), strings.Join(causes, "; ")).Hintf("Fix each one as its hint above says. Nothing was changed.")
}

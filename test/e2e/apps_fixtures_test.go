//go:build e2e && linux

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/karmada-install/karmada-install/internal/report"
)

// reportOf runs a command with -o json. Its exit code must agree with the report.
func reportOf[R any](e *env, needsAttention func(R) bool, args ...string) (found R) {
	e.t.Helper()
	out := e.try(append(args, "-o", "json", "--progress=plain")...)
	if err := json.Unmarshal([]byte(out.stdout), &found); err != nil {
		e.t.Fatalf("%v\n%s", err, out)
	}
	out.wantCode(map[bool]int{false: 0, true: 1}[needsAttention(found)])
	return found
}

func (e *env) apps(args ...string) report.Apps {
	e.t.Helper()
	return reportOf(e, func(r report.Apps) bool { return r.NeedsAttention }, append([]string{"apps"}, args...)...)
}

func (e *env) trace(namespace, object string, args ...string) report.Trace {
	e.t.Helper()
	return reportOf(e, func(r report.Trace) bool { return r.NeedsAttention }, append([]string{"trace", object, "-n", namespace}, args...)...)
}

// figuresOf has one line for each workload, such as "shop/web ok member1=2/2".
func figuresOf(apps report.Apps) string {
	var lines []string
	for _, w := range apps.Workloads {
		line := fmt.Sprintf("%s/%s %s", w.Namespace, w.Name, w.State)
		for _, c := range w.Copies {
			line += " " + c.Member + "=" + cmp.Or(c.Figure(), string(c.State))
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

// awaitFigures waits until apps shows exactly these workloads, and no finding.
func (e *env) awaitFigures(want string, args ...string) {
	e.t.Helper()
	e.eventually("apps shows the workloads", func() error {
		if found := e.apps(args...); figuresOf(found) != strings.TrimSpace(want) || found.NeedsAttention {
			time.Sleep(2 * time.Second)
			return fmt.Errorf("it has\n%s\nand the findings %+v", figuresOf(found), found.Findings)
		}
		return nil
	})
}

// awaitOnlyFinding waits until apps shows exactly these workloads, and one finding with this reason.
func (e *env) awaitOnlyFinding(reason report.Reason, want string, args ...string) {
	e.t.Helper()
	e.eventually("apps has only the finding "+string(reason), func() error {
		found := e.apps(args...)
		if figures := figuresOf(found); figures != want || len(found.Findings) != 1 || found.Findings[0].Reason != reason {
			return fmt.Errorf("%s, with %+v", figures, found.Findings)
		}
		return nil
	})
}

// linksOf has one line for each link, such as "ok member member1: 2/2 ready".
func linksOf(links []*report.Link) (text string) {
	for _, link := range links {
		text += fmt.Sprintf("%s %s %s: %s\n", link.State, link.Type, link.Name, link.Cause) + linksOf(link.Links)
	}
	return text
}

func (e *env) wantLinks(trace report.Trace, parts ...string) {
	e.t.Helper()
	for _, part := range parts {
		if links := linksOf(trace.Links); !strings.Contains(links, part) {
			e.t.Errorf("the trace of %s has no %q:\n%s", trace.Object, part, links)
		}
	}
}

const (
	onFirst  = "placement: {clusterAffinity: {clusterNames: [member1]}}"
	onSecond = "placement: {clusterAffinity: {clusterNames: [member2]}}"
	onBoth   = "placement: {clusterAffinity: {clusterNames: [member1, member2]}}"
)

// ownPolicyYAML sends the Deployment of its own name. spec has its other fields.
func ownPolicyYAML(namespace, name, spec string) string {
	return fmt.Sprintf(`{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {namespace: %s, name: %s},
  spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: %[2]s}], %s}}
---
`, namespace, name, spec)
}

// ownOverrideYAML replaces one field of the Deployment of its own name, on member2.
func ownOverrideYAML(namespace, name, path, value string) string {
	return fmt.Sprintf(`{apiVersion: policy.karmada.io/v1alpha1, kind: OverridePolicy, metadata: {namespace: %s, name: %s}, spec: {
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: %[2]s}],
  overrideRules: [{targetCluster: {clusterNames: [member2]}, overriders: {plaintext: [{path: %s, operator: replace, value: %s}]}}]}}
---
`, namespace, name, path, value)
}

// withContainer adds fields to the container of a workload from deploymentYAML.
func withContainer(workload, fields string) string {
	return strings.Replace(workload, "name: main,", "name: main, "+fields+",", 1)
}

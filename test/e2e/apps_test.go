//go:build e2e && linux

package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/karmada-install/karmada-install/internal/report"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// The cases build on each other. member1 pulls, and member2 is pushed to.
func TestAppsAndTrace(t *testing.T) {
	shared := newFleet(t, lab.Options{})
	for _, c := range []struct {
		name string
		run  func(*env)
	}{
		{"a healthy fleet has no finding", showHealthyFleet},
		{"watching a healthy fleet sends no request for a workload", watchHealthyFleet},
		{"a rollout that fails behind a ready pod", nameFailedRollout},
		{"each mistake is named", nameMistakes},
		{"a view user sees the causes in the control plane", showToViewUser},
		{"a taint", nameTaint},
		{"bad input", refuseBadInput},
		{"a member is down", showMemberDown},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(shared.in(t)) })
	}
}

const healthyFigures = `
fleet/web ok member1=1/1 member2=1/1
kinds/agent ok member2=1/1
kinds/db ok member2=1/1
kinds/divided ok member1=1/1 member2=1/1
kinds/nightly ok member2=ok
kinds/once ok member2=ok
kinds/stopped ok member1=ok member2=ok
kinds/wider ok member2=2/2`

func showHealthyFleet(e *env) {
	job := strings.NewReplacer(`[sleep, "86400"]`, `["true"]`, "spec: {", "spec: {restartPolicy: Never, ").Replace(podTemplateYAML("job"))
	e.apply(karmada, namespaceYAML("kinds")+fmt.Sprintf(`
{apiVersion: policy.karmada.io/v1alpha1, kind: ClusterPropagationPolicy, metadata: {name: fallback}, spec: {%[1]s, resourceSelectors: [
  {apiVersion: apps/v1, kind: Deployment, namespace: kinds}, {apiVersion: apps/v1, kind: StatefulSet, namespace: kinds},
  {apiVersion: apps/v1, kind: DaemonSet, namespace: kinds}, {apiVersion: batch/v1, kind: Job, namespace: kinds}, {apiVersion: batch/v1, kind: CronJob, namespace: kinds}]}}
---
%[2]s{apiVersion: apps/v1, kind: StatefulSet, metadata: {namespace: kinds, name: db}, spec: {selector: {matchLabels: {app: db}}, template: %[3]s}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {namespace: kinds, name: agent}, spec: {selector: {matchLabels: {app: agent}}, template: %[4]s}}
---
{apiVersion: batch/v1, kind: Job, metadata: {namespace: kinds, name: once}, spec: {template: %[5]s}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {namespace: kinds, name: nightly}, spec: {suspend: true, schedule: "0 0 * * *", jobTemplate: {spec: {template: %[5]s}}}}
---
`, onSecond, ownPolicyYAML("kinds", "divided", "placement: {replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Weighted}}")+
		ownPolicyYAML("kinds", "stopped", "placement: {replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Aggregated}}")+
		ownOverrideYAML("kinds", "wider", "/spec/replicas", "2"), podTemplateYAML("db"), podTemplateYAML("agent"), job))
	e.apply(karmada, deploymentYAML("kinds", "divided", 2)+deploymentYAML("kinds", "stopped", 0)+deploymentYAML("kinds", "wider", 1))
	e.awaitFigures(healthyFigures)
	e.awaitFigures(healthyFigures, "--kubeconfig", e.kubeconfig(karmada))
	e.awaitFigures("fleet/web ok member1=1/1\nkinds/divided ok member1=1/1\nkinds/stopped ok member1=ok", "-C", member1)
	if status := e.wantHealthy(); len(status.Warnings) > 0 || status.Applications.Workloads != 8 {
		e.t.Errorf("status counts %+v, and warns: %q", status.Applications, status.Warnings)
	}

	for namespace, objects := range map[string][]string{
		"fleet": {"deploy/web", "configmap/settings", "namespace/fleet", "propagationpolicy/all"},
		"kinds": {"sts/db", "ds/agent", "job/once", "cronjob/nightly", "deployment.apps/stopped"},
	} {
		for _, object := range objects {
			if trace := e.trace(namespace, object); trace.State != report.OK {
				e.t.Errorf("%s is %+v:\n%s", object, trace.Verdict, linksOf(trace.Links))
			}
		}
	}
	e.wantLinks(e.trace("fleet", "deploy/web"), "ok member member1: 1/1 ready", "ok dependency ConfigMap settings: sent by Karmada", "ok work Work web-", "ready on node member1-node")
	e.wantLinks(e.trace("kinds", "deploy/wider"), "ok override OverridePolicy kinds/wider", "unused member member1: it is not in the policy's clusterNames")
	e.wantLinks(e.trace("kinds", "deploy/divided"), "ok policy PropagationPolicy kinds/divided", "unused policy ClusterPropagationPolicy fallback: lost: a PropagationPolicy comes before")

	// This rollout lasts until the file exists.
	e.kubectl(karmada, "-n", "fleet", "patch", "deployment/web", "-p",
		`{"spec":{"template":{"spec":{"containers":[{"name":"main","readinessProbe":{"periodSeconds":1,"exec":{"command":["cat","/no-such-file"]}}}]}}}}`)
	for _, member := range []string{member1, member2} {
		e.eventuallyShows("Readiness probe failed", member, "-n", "fleet", "get", "events")
	}
	time.Sleep(15 * time.Second) // longer than a real fault stays hidden
	e.wantSame("the figures of a rollout", "fleet/web progressing member1=1/1 member2=1/1", figuresOf(e.apps("-n", "fleet")))
	if found, trace := e.apps(), e.trace("fleet", "deploy/web"); found.NeedsAttention || trace.State != report.Progressing {
		e.t.Errorf("a rollout has the findings %+v, and its trace is %+v", found.Findings, trace.Verdict)
	}
	e.kubectl(karmada, "-n", "fleet", "patch", "deployment/web", "--type=json", "-p", `[{"op":"remove","path":"/spec/template/spec/containers/0/readinessProbe"}]`)
	e.awaitFigures(healthyFigures)
}

func watchHealthyFleet(e *env) {
	var mu sync.Mutex
	var reads, writes []string
	kubeconfig := e.behindProxy(karmada, func(api http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			if reads = append(reads, r.URL.Path); r.Method != http.MethodGet {
				writes = append(writes, r.Method+" "+r.URL.Path)
			}
			mu.Unlock()
			api.ServeHTTP(w, r)
		})
	})
	since := func(from int, parts ...string) []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.DeleteFunc(slices.Clone(reads[from:]), func(path string) bool {
			return !slices.ContainsFunc(parts, func(part string) bool { return strings.HasSuffix(path, part) })
		})
	}
	watch := e.start("apps", "--watch", "-o", "json", "--progress=plain", "--kubeconfig", kubeconfig)
	awaitChecks := func(count int) {
		from := len(since(0, ""))
		e.eventually("the watch has checked its connection", func() error {
			if seen := len(since(from, "/leases")); seen < count {
				return fmt.Errorf("%d times", seen)
			}
			return nil
		})
	}
	awaitChecks(2)
	from := len(since(0, ""))
	awaitChecks(3)
	e.wantSame("the requests", "", strings.Join(slices.DeleteFunc(since(from, ""), func(path string) bool {
		return path == "/version" || strings.HasSuffix(path, "/clusters") || strings.HasSuffix(path, "/leases")
	}), " "))
	e.wantSame("the pods that were read", "", strings.Join(since(0, "/pods"), " "))
	e.wantSame("the number of reports", "1", fmt.Sprint(strings.Count(watch.soFar().stdout, "\n")))

	e.apply(karmada, deploymentYAML("default", "forgotten", 1))
	e.eventually("the watch shows a new mistake", func() error {
		if out := watch.soFar(); !strings.Contains(out.stdout, string(report.NoPolicy)) {
			return fmt.Errorf("%s", out)
		}
		return nil
	})
	watch.signal(os.Interrupt)
	watch.wait().wantCode(130)
	e.kubectl(karmada, "-n", "default", "delete", "deployment/forgotten")
	e.trace("fleet", "deploy/web", "--kubeconfig", kubeconfig)
	mu.Lock()
	defer mu.Unlock()
	e.wantSame("the writes", "", strings.Join(writes, " "))
}

// A mistake is staged on a Deployment that has its name, unless object says otherwise.
type mistake struct {
	name, object string
	// inKarmada and onMember are applied to the control plane and to member2.
	inKarmada, onMember string
	// reason is that of apps, and also of trace unless traced is set. cause is a part of both their causes.
	reason, traced report.Reason
	cause          string
	// needsMember is set if the control plane has no evidence.
	needsMember bool
}

const wrong = "wrong"

func (m mistake) argument() string { return cmp.Or(m.object, "deployment") + "/" + m.name }

func mistakes() []mistake {
	plain := func(name, policy string) string {
		return ownPolicyYAML(wrong, name, policy) + deploymentYAML(wrong, name, 1)
	}
	changed := func(name, policy, container string) string { return withContainer(plain(name, policy), container) }
	const tooLarge = "resources: {requests: {cpu: 500}}"
	return []mistake{
		{name: "typo", inKarmada: plain("typo", "placement: {clusterAffinity: {clusterNames: [membr2]}}"),
			reason: report.UnknownMember, cause: `"membr2", which does not exist; the nearest is member2`},
		{name: "labels", inKarmada: plain("labels", "placement: {clusterAffinity: {labelSelector: {matchLabels: {tier: gold}}}}"),
			reason: report.NoMemberFits, cause: "matches no member"},
		{name: "unselected", inKarmada: ownPolicyYAML(wrong, "unselectd", onBoth) + deploymentYAML(wrong, "unselected", 1),
			reason: report.NoPolicy, cause: "no policy selects it"},
		{name: "gadget", object: "widget.example.com", inKarmada: `{apiVersion: example.com/v1, kind: Widget, metadata: {name: gadget}}
---
{apiVersion: policy.karmada.io/v1alpha1, kind: ClusterPropagationPolicy, metadata: {name: widgets}, spec: {resourceSelectors: [{apiVersion: example.com/v1, kind: Widget}], ` + onBoth + "}}\n---\n",
			reason: report.MissingAPI, cause: "member1, member2: it does not serve example.com/v1 Widget"},
		{name: "packed", inKarmada: changed("packed", "placement: {replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Aggregated}}", tooLarge),
			reason: report.TooFewResources, cause: "no room for its 1 replica"},
		{name: "large", inKarmada: changed("large", onSecond, tooLarge), reason: report.PodUnschedulable, cause: "Insufficient cpu", needsMember: true},
		{name: "three", inKarmada: plain("three", "placement: {spreadConstraints: [{spreadByField: cluster, minGroups: 3, maxGroups: 3}]}"),
			reason: report.SpreadConstraint, cause: "at least 3 clusters"},
		{name: "regions", inKarmada: plain("regions", "placement: {spreadConstraints: [{spreadByField: region, minGroups: 2, maxGroups: 2}, {spreadByField: cluster, maxGroups: 2}]}"),
			reason: report.SpreadConstraint, cause: "it has no region"},
		{name: "variables", inKarmada: configMapYAML(wrong, "unsent", "one") + changed("variables", onFirst, "envFrom: [{configMapRef: {name: unsent}}]"),
			reason: report.MissingDependency, cause: "unsent", needsMember: true},
		{name: "volume", inKarmada: ownPolicyYAML(wrong, "volume", onSecond) + deploymentYAML(wrong, "volume", 1, "absent"),
			reason: report.MissingDependency, cause: "absent", needsMember: true},
		{name: "quota", inKarmada: changed("quota", onSecond, "resources: {requests: {hugepages-2Mi: 2Mi, memory: 1Mi}, limits: {hugepages-2Mi: 2Mi}}"),
			onMember: "{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: wrong, name: small}, spec: {hard: {hugepages-2Mi: 0}}}\n---\n",
			reason:   report.PodsRefused, cause: `exceeded quota "small"`, needsMember: true},
		{name: "image", inKarmada: strings.Replace(plain("image", onFirst), lab.AlpineImage, "docker.io/library/no-such-image:1", 1),
			reason: report.ImagePullFailed, cause: "cannot pull docker.io/library/no-such-image:1", needsMember: true},
		{name: "crash", inKarmada: strings.Replace(changed("crash", onSecond, `readinessProbe: {exec: {command: ["false"]}}`), `[sleep, "86400"]`, `[sh, -c, "echo no database; exit 3"]`, 1),
			reason: report.PodCrashed, cause: "exited with code 3", needsMember: true},
		{name: "taken", inKarmada: plain("taken", onSecond), onMember: deploymentYAML(wrong, "taken", 0), reason: report.Conflict, cause: "already has a Deployment of that name"},
		{name: "override", inKarmada: ownOverrideYAML(wrong, "override", "/spec/no/such", "1") + plain("override", onSecond), reason: report.OverrideFailed, cause: "/spec/no/such"},
		{name: "paused", inKarmada: plain("paused", onSecond+", suspension: {dispatching: true}"), reason: report.Suspended, cause: "dispatching is suspended"},
		{name: "orphan", onMember: strings.Replace(deploymentYAML(wrong, "orphan", 0), "name: orphan}",
			`name: orphan, labels: {karmada.io/managed: "true"}, annotations: {work.karmada.io/name: orphan-1, work.karmada.io/namespace: karmada-es-member2}}`, 1),
			reason: report.Orphaned, cause: "with no Work", needsMember: true},
		// nameMistakes stages these two in several steps.
		{name: "later", reason: report.OverrideFailed, cause: "/spec/no/such"},
		{name: "preserved", reason: report.PreservedUnmanaged, cause: "Karmada no longer manages it", needsMember: true},
	}
}

// awaitFindings waits until apps has a finding with each object's reason and cause.
func (e *env) awaitFindings(wanted []mistake, args ...string) {
	e.t.Helper()
	e.eventually("apps names each mistake", func() (err error) {
		found := e.apps(args...).Findings
		for _, m := range wanted {
			own := slices.DeleteFunc(slices.Clone(found), func(f report.AppFinding) bool { return f.Argument() != m.argument() })
			if len(own) != 1 || own[0].Reason != m.reason || !strings.Contains(own[0].Cause, m.cause) || own[0].Fix == "" {
				err = errors.Join(err, fmt.Errorf("%s has %+v", m.argument(), own))
			}
		}
		if err != nil {
			time.Sleep(3 * time.Second)
		}
		return err
	})
}

func (e *env) awaitTrace(m mistake, args ...string) (trace report.Trace) {
	e.t.Helper()
	e.eventually("trace names the mistake of "+m.name, func() error {
		if trace = e.trace(wrong, m.argument(), args...); trace.Reason != cmp.Or(m.traced, m.reason) || !strings.Contains(trace.Cause, m.cause) || trace.Fix == "" || !trace.NeedsAttention {
			return fmt.Errorf("it has %+v:\n%s", trace.Verdict, linksOf(trace.Links))
		}
		return nil
	})
	return trace
}

// The old pod stays ready, so Karmada goes on calling the Deployment healthy.
func nameFailedRollout(e *env) {
	image := e.fieldOf(karmada, "fleet", "deployment/web", "{.spec.template.spec.containers[0].image}")
	e.kubectl(karmada, "-n", "fleet", "set", "image", "deployment/web", "main=no-such-image:1")
	e.awaitOnlyFinding(report.ImagePullFailed, "fleet/web problem member1=1/1 member2=1/1", "-n", "fleet")
	e.kubectl(karmada, "-n", "fleet", "set", "image", "deployment/web", "main="+image)
	e.awaitFigures(healthyFigures)
}

func nameMistakes(e *env) {
	e.addCRD(karmada, "example.com", "v1", "Widget", "widgets")
	e.apply(karmada, namespaceYAML(wrong)+ownPolicyYAML(wrong, "later", onSecond)+deploymentYAML(wrong, "later", 0)+deploymentYAML(wrong, "preserved", 1)+
		ownPolicyYAML(wrong, "half", "placement: {clusterAffinity: {clusterNames: [member1, memberr2]}}")+deploymentYAML(wrong, "half", 1)+
		ownPolicyYAML(wrong, "preserved", onSecond+", preserveResourcesOnDeletion: true"))
	e.kubectl(karmada, "-n", wrong, "scale", "deployment/later", "--replicas=1")
	for _, name := range []string{"later", "preserved"} {
		e.awaitField(karmada, wrong, "deployment/"+name, "{.status.readyReplicas}", "1")
	}
	e.apply(karmada, ownOverrideYAML(wrong, "later", "/spec/no/such", "1"))
	e.kubectl(karmada, "-n", wrong, "delete", "deployment/preserved")
	var inKarmada, onMember string
	for _, m := range mistakes() {
		inKarmada, onMember = inKarmada+m.inKarmada, onMember+m.onMember
	}
	e.apply(member2, onMember)
	e.awaitField(member2, wrong, "resourcequota/small", "{.status.used.hugepages-2Mi}", "0")
	e.apply(karmada, inKarmada)

	e.awaitFindings(append(mistakes(),
		mistake{name: "half", object: "propagationpolicy.policy.karmada.io", reason: report.UnknownMember, cause: `"memberr2", which does not exist; the nearest is member2`},
		mistake{name: "unselectd", object: "propagationpolicy.policy.karmada.io", reason: report.SelectsNothing, cause: `no Deployment is named "unselectd"; the nearest is unselected`}))
	traces := map[string]report.Trace{}
	for _, m := range append(mistakes(), mistake{name: "half", reason: report.UnknownMember, cause: "memberr2"}) {
		traces[m.name] = e.awaitTrace(m)
	}
	e.wantLinks(traces["labels"], "member1: its labels do not match tier=gold")
	e.wantLinks(traces["variables"], "problem dependency ConfigMap unsent: ConfigMap unsent is missing on member1: Karmada does not send it there")
	e.wantLinks(traces["volume"], "it is not in Karmada", "event FailedMount")
	e.wantLinks(traces["large"], "event FailedScheduling")
	e.wantLinks(traces["later"], "problem override OverridePolicy wrong/later")

	text := e.try("apps", "--progress=plain").wantCode(1).wantText(`Deployment wrong/quota: member2 0/1: exceeded quota "small"`)
	e.paste(text.stdout[strings.LastIndex(text.stdout, ":\n  ")+len(":\n  "):]).wantCode(1).wantText("first broken link", "Cause:", "Fix:")
	if status := e.wantHealthy(); len(status.Warnings) != 6 || status.Applications.Findings < len(mistakes()) {
		e.t.Errorf("status counts %+v, and warns: %q", status.Applications, status.Warnings)
	}
	e.awaitFigures("fleet/web ok member1=1/1 member2=1/1", "-n", "fleet")
}

func showToViewUser(e *env) {
	asUser := func(name string, flags ...string) []string {
		issued := e.run(append([]string{"kubeconfig", "--progress=plain", "--user", name, "--role", "view"}, flags...)...)
		return []string{"--kubeconfig", e.writeFile(name+".config", issued.stdout)}
	}
	viewer := asUser("viewer")
	all := slices.DeleteFunc(mistakes(), func(m mistake) bool { return m.needsMember && m.inKarmada == "" }) // those are only on the member
	for i, m := range all {
		if m.needsMember {
			all[i].reason, all[i].cause = report.NotReady, "its pods cannot be read"
		}
	}
	e.awaitFindings(all, viewer...)
	for _, m := range all {
		switch m.name {
		case "gadget": // the role covers no custom resource
		case "variables", "volume":
			m.traced, m.cause = report.MissingDependency, "may be missing"
			fallthrough
		default:
			e.awaitTrace(m, viewer...)
		}
	}
	e.try(append([]string{"trace", "deploy/web", "-n", "fleet", "--progress=plain"}, viewer...)...).wantCode(0).wantText("You may not read member1, member2", "You may not read Works")

	// With the member's own kubeconfig, the pods can be read.
	e.awaitTrace(mistake{name: "quota", reason: report.PodsRefused, cause: "small"}, append(viewer, "--cluster-kubeconfig", e.kubeconfig(member2))...)

	e.run(slices.Concat([]string{"trace", "namespace/fleet", "--cluster-kubeconfig", e.kubeconfig(member2)}, viewer)...) // with no Work in sight, it is still no leftover

	e.kubectl(karmada, "delete", "clusterpropagationpolicy/widgets", "widget/gadget") // it is in no namespace, so every user sees it
	narrow := asUser("developer", "--namespaces", "fleet,kinds")
	e.awaitFigures(healthyFigures, append(narrow, "-C", member1+","+member2)...)
	e.try(append([]string{"apps", "-n", wrong, "--progress=plain"}, narrow...)...).wantCode(1).wantText("forbidden", "a namespace that your role covers")
}

func nameTaint(e *env) {
	e.karmadactl(karmada, "taint", "clusters", member2, "maintenance=true:NoSchedule")
	e.apply(karmada, ownPolicyYAML(wrong, "tainted", onSecond)+deploymentYAML(wrong, "tainted", 1)+ownPolicyYAML(wrong, "partly", onBoth)+deploymentYAML(wrong, "partly", 1))
	wanted := []mistake{
		{name: "tainted", reason: report.Tainted, cause: "member2: it has the taint maintenance=true:NoSchedule"},
		{name: "partly", reason: report.Tainted, cause: "member2 is named, but it has the taint"},
	}
	e.awaitFindings(wanted, "-n", wrong)
	for _, m := range wanted {
		e.awaitTrace(m)
	}
	e.karmadactl(karmada, "taint", "clusters", member2, "maintenance-")
}

func refuseBadInput(e *env) {
	for command, want := range map[string]struct {
		code int
		text string
	}{
		"apps -n flet":                {1, `no namespace "flet"; the nearest is fleet`},
		"apps -n Fleet":               {2, "not a valid namespace name"},
		"apps -C membr1":              {1, `no member named "membr1"; the nearest is member1`},
		"apps -o yaml":                {2, "not one of text, json"},
		"trace":                       {2, "trace needs one object"},
		"trace web":                   {2, "is not KIND NAME or KIND/NAME"},
		"trace deplyment/web":         {2, `no kind "deplyment"`},
		"trace deploy wbe -n fleet":   {1, "no Deployment fleet/wbe; the nearest is web"},
		"trace deploy/a,b=c -n fleet": {1, "no Deployment fleet/a,b=c"},
	} {
		e.try(append(strings.Fields(command), "--progress=plain")...).wantCode(want.code).wantText(want.text)
	}
}

func showMemberDown(e *env) {
	term := e.onTerminal().sees("problems in applications", "itself is fine")
	term.press("/", "wrong/quota", keyEnter).sees("exceeded quota", "enter trace").press(keyEnter).sees("first broken link", "Fix:", "Raise ResourceQuota small")
	term.press("q").sees("all keys").press("/", "\x15", "member2 is", keyEnter)

	e.stop(lab.APIServerService(member2))
	e.awaitOnlyFinding(report.MemberDown, "fleet/web unknown member1=1/1 member2=?/1", "-n", "fleet")
	e.wantSame("what kubectl says", "2", e.fieldOf(karmada, "fleet", "deployment/web", "{.status.readyReplicas}"))
	if trace := e.trace("fleet", "deploy/web"); trace.Reason != report.MemberDown || !trace.NeedsAttention {
		e.t.Errorf("the trace has %+v", trace.Verdict)
	}
	e.wantHealthy()
	term.sees("1 member is down", "member member2 is not ready").press(keyEnter).sees("member2 went down", "not reachable", "Workloads (", "?/1")
}

//go:build e2e && linux

package e2e

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"

	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// bothMembers are a pull member and a push member.
var bothMembers = []string{member1, member2}

// newFleet is an install with two members that run pods, and the application of fleetYAML in namespace fleet.
func newFleet(t *testing.T, options lab.Options, installArgs ...string) *env {
	t.Helper()
	options.Members = max(options.Members, len(bothMembers))
	options.MemberNodes = options.Members
	e := newLab(t, options)
	e.install(append(installArgs, unhurried)...)
	e.run(e.joinArgs(member1, "--mode", "pull")...)
	e.run(e.joinArgs(member2)...)
	e.apply(karmada, fleetYAML("fleet")+configMapYAML("fleet", "settings", "one")+deploymentYAML("fleet", "web", 1, "settings"))
	e.onMembers("fleet", 1)
	return e
}

// fleetYAML is a Namespace whose Deployments, with their dependencies, and whose labelled ConfigMaps go to both members.
func fleetYAML(namespace string) string {
	return namespaceYAML(namespace) + fmt.Sprintf(`apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {namespace: %s, name: all}
spec:
  propagateDeps: true
  conflictResolution: Overwrite
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}, {apiVersion: v1, kind: ConfigMap, labelSelector: {matchLabels: {send: "yes"}}}]
  placement: {clusterAffinity: {clusterNames: [member1, member2]}}
---
`, namespace)
}

func sentConfigMapYAML(namespace, name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s, labels: {send: 'yes'}}, data: {key: %s}}\n---\n", namespace, name, value)
}

// onMembers waits until each member runs that many pods in a namespace, and returns them with all its objects.
func (e *env) onMembers(namespace string, pods int) (text string) {
	e.t.Helper()
	for _, member := range bothMembers {
		text += e.podsOf(member, namespace, pods) + e.contentOf(member, namespace)
	}
	return text
}

func (e *env) awaitOnMembers(namespace, object, path, want string) {
	e.t.Helper()
	for _, member := range bothMembers {
		e.awaitField(member, namespace, object, path, want)
	}
}

// wantFleetWorks sends a new object to both members, and waits until Karmada has applied everything else too.
func (e *env) wantFleetWorks() {
	e.t.Helper()
	value := strings.ToLower("v" + rand.Text()[:8])
	e.apply(karmada, fleetYAML("probe")+sentConfigMapYAML("probe", "probe", value))
	e.awaitOnMembers("probe", "configmap/probe", "{.data.key}", value)
	e.eventually("every Work is applied", func() error {
		const fields = `{.spec.suspendDispatching} {.status.conditions[?(@.type=="Dispatching")].status} applied={.status.conditions[?(@.type=="Applied")].status}`
		for line := range strings.Lines(e.listing(karmada, "works", "Work", fields)) {
			if strings.Contains(line, " true") || strings.Contains(line, " False") || !strings.Contains(line, "applied=True") {
				return errors.New(line)
			}
		}
		return nil
	})
	e.wantHealthy()
}

// wantNoRestarts is for the pods that a restore has just started.
func (e *env) wantNoRestarts() {
	e.t.Helper()
	for _, cluster := range []string{host, member1} {
		for _, pod := range e.pods(cluster, installNamespace) {
			if statuses := pod.Status.ContainerStatuses; len(statuses) > 0 && statuses[0].RestartCount > 0 && pod.DeletionTimestamp == nil {
				e.t.Errorf("%s has restarted:\n%s", pod.Name, e.tryKubectl(cluster, "-n", installNamespace, "logs", pod.Name, "--previous", "--tail=10").stdout)
			}
		}
	}
}

// backUp writes an unencrypted backup, and returns its path.
func (e *env) backUp(name string) string {
	e.t.Helper()
	return e.run("backup", name, "--no-encryption").result().Outputs["backup"]
}

func (o *outcome) wantState(want string) *outcome {
	o.t.Helper()
	if got := o.result().Outputs["state"]; got != want {
		o.t.Fatalf("the state is %q, not %q, after %s", got, want, o)
	}
	return o
}

// killAtEveryStep runs a command again and again, and kills each run one step later, shortly after that step has begun.
// It calls check after each kill, and returns the run that finished.
func (e *env) killAtEveryStep(args []string, check func(step string)) *outcome {
	e.t.Helper()
	var steps []event.StepInfo
	for n := 0; ; n++ {
		run := e.start(args...)
		if n == 0 {
			steps = waitEvent(run, func(event.Run) bool { return true }).Steps
		}
		if n == len(steps) {
			return run.wait().wantCode(0)
		}
		began := func(step event.Step) bool { return step.ID == steps[n].ID && step.State != event.StepWaiting }
		for !run.hasEnded() && !slices.ContainsFunc(eventsOf[event.Step](run.soFar()), began) {
			time.Sleep(20 * time.Millisecond)
		}
		// Long enough for its first writes, unless it is one of those that end at once.
		for limit := time.Now().Add(400 * time.Millisecond); time.Now().Before(limit) && !run.hasFinished(steps[n].ID); {
			time.Sleep(5 * time.Millisecond)
		}
		_ = run.cmd.Process.Kill()
		if out := run.wait(); out.code != -1 {
			if n < len(steps)-3 {
				e.t.Fatalf("the run ended before the kill in step %s: %s", steps[n].ID, out)
			}
			return out.wantCode(0)
		}
		// The wait for the lock of a killed run has a test of its own.
		e.kubectl(host, "-n", installNamespace, "delete", "lease", state.Name, "--ignore-not-found")
		if check(steps[n].ID); n == len(steps)-2 { // the last step may end before any kill, and then a rerun would start anew
			n++
		}
	}
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (p *process) hasFinished(id string) bool {
	return slices.ContainsFunc(eventsOf[event.Step](p.soFar()), func(step event.Step) bool {
		return step.ID == id && (step.State == event.StepDone || step.State == event.StepSkipped)
	})
}

// writeConstantly creates ConfigMaps in Karmada until the returned function is called, which fails if an acknowledged one is lost.
func (e *env) writeConstantly() (wantNoneLost func()) {
	config := e.restConfig(karmada)
	config.QPS = -1
	user := &steadyUser{client: kubernetes.NewForConfigOrDie(config)}
	stop := engine.InBackground(e.t.Context(), func(ctx context.Context) {
		for ctx.Err() == nil {
			_ = user.write(ctx)
			time.Sleep(100 * time.Millisecond)
		}
	})
	return func() {
		e.t.Helper()
		stop()
		present := sets.New(strings.Fields(e.kubectl(karmada, "-n", "default", "get", "configmaps", "-o", "jsonpath={.items[*].metadata.name}"))...)
		if lost := sets.New(user.acknowledged...).Difference(present); len(lost) > 0 || len(user.acknowledged) < 10 {
			e.t.Fatalf("of %d acknowledged writes, these are lost: %v", len(user.acknowledged), sets.List(lost))
		}
		e.t.Logf("%d acknowledged writes are all there", len(user.acknowledged))
	}
}

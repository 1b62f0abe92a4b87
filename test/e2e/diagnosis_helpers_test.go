//go:build e2e && linux

package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// scratchNamespace makes a namespace on the host that goes when the test ends.
func (e *env) scratchNamespace() string {
	e.t.Helper()
	name, client := "scratch-"+strings.ToLower(rand.Text()[:6]), e.client(host)
	e.kubectl(host, "create", "namespace", name)
	e.t.Cleanup(func() {
		if e.t.Failed() {
			e.dump()
		}
		ctx, now, all := context.Background(), *metav1.NewDeleteOptions(1), metav1.ListOptions{}
		must(e.t, client.CoreV1().Namespaces().Delete(ctx, name, metav1.DeleteOptions{}))
		must(e.t, client.CoreV1().Pods(name).DeleteCollection(ctx, now, all))
	})
	e.eventually("the namespace admits pods", func() error {
		_, err := client.CoreV1().ServiceAccounts(name).Get(e.t.Context(), "default", metav1.GetOptions{})
		return err
	})
	return name
}

// kubectlSays returns an error unless kubectl prints just that about the host.
func (e *env) kubectlSays(want string, args ...string) error {
	if out := e.tryKubectl(host, args...); out.code != 0 || strings.TrimSpace(out.stdout) != want {
		return fmt.Errorf("want %q from %s", want, out)
	}
	return nil
}

// limit makes a ResourceQuota named limit, and returns once it is in force.
func (e *env) limit(namespace, hard string, more ...string) {
	e.t.Helper()
	e.kubectl(host, append([]string{"-n", namespace, "create", "quota", "limit", "--hard=" + hard}, more...)...)
	e.kubectl(host, "-n", namespace, "wait", "quota/limit", "--for=jsonpath={.status.used}", "--timeout="+patience.String())
}

func holdsAll(text string, parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

// wantFailure fails the test unless the run ended at a step, with a cause and a hint that hold all the texts.
func wantFailure(out *outcome, step string, texts ...string) {
	out.t.Helper()
	failure := out.result().Error
	if failure == nil || failure.Step != step || failure.Hint == "" || !holdsAll(failure.Cause+"\n"+failure.Hint, texts) ||
		strings.Contains(failure.Cause, "deadline exceeded") {
		out.t.Fatalf("want a failure of %s with %q from %s", step, texts, out)
	}
	out.t.Logf("%s\n%s", failure.Cause, failure.Hint)
}

// waitCause waits until a step that is still running shows a cause and a hint that hold all the texts.
func (p *process) waitCause(id string, texts ...string) {
	p.t.Helper()
	step := waitEvent(p, func(step event.Step) bool {
		return step.ID == id && step.State == event.StepRunning && step.Hint != "" && holdsAll(step.Detail+"\n"+step.Hint, texts)
	})
	p.t.Logf("%s\n%s", step.Detail, step.Hint)
}

// giveUp presses Ctrl+C.
func (p *process) giveUp() *outcome {
	p.t.Helper()
	p.signal(os.Interrupt)
	return p.wait().wantCode(130)
}

// A sighting is the moment that the host first showed a fault.
type sighting <-chan time.Time

func sight[T kube.Object](e *env, mirror *kube.WatchCache[T], shows func(T) bool) sighting {
	seen := make(chan time.Time, 1)
	go func() {
		if kube.Until(e.t.Context(), func() (bool, error) { return slices.ContainsFunc(mirror.Items(), shows), nil }, mirror) == nil {
			seen <- time.Now()
		}
	}()
	return seen
}

func (e *env) sightEvent(namespace, reason string) sighting {
	since := time.Now().Truncate(time.Second)
	events := kube.Watch[*corev1.Event](e.t.Context(), e.client(host).CoreV1().Events(namespace), kube.Selector{Fields: "reason=" + reason})
	return sight(e, events, func(event *corev1.Event) bool {
		return !event.CreationTimestamp.Time.Before(since) || !event.LastTimestamp.Time.Before(since)
	})
}

func (e *env) sightPod(namespace, component string, shows func(corev1.ContainerStatus) bool) sighting {
	pods := kube.Watch[*corev1.Pod](e.t.Context(), e.client(host).CoreV1().Pods(namespace), kube.Selector{Labels: "app=" + component})
	return sight(e, pods, func(pod *corev1.Pod) bool { return slices.ContainsFunc(pod.Status.ContainerStatuses, shows) })
}

func hasExited(status corev1.ContainerStatus) bool {
	return status.State.Terminated != nil || status.LastTerminationState.Terminated != nil
}

// logDelay measures how long after the sighting a run first said some text. Nothing is asserted of it.
func (s sighting) logDelay(out *outcome, text string) {
	out.t.Helper()
	for _, e := range out.events {
		if step, ok := e.Body.(event.Step); ok && strings.Contains(step.Detail, text) {
			select {
			case shown := <-s:
				out.t.Logf("measured: named %.2f s after the host showed it, %.1f s into the run", e.Time.Sub(shown).Seconds(), e.Time.Sub(out.events[0].Time).Seconds())
			case <-time.After(5 * time.Second):
				out.t.Log("measured: named before the host showed it")
			}
			return
		}
	}
}

//go:build e2e && linux

package e2e

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// noTimeout leaves it to the harness to tell a hang from a slow machine.
const noTimeout = "--timeout=0"

func (e *env) joinArgs(member string, more ...string) []string {
	return append([]string{"join", member, "--cluster-kubeconfig", e.kubeconfig(member), noTimeout}, more...)
}

func namespaceYAML(name string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Namespace\nmetadata: {name: %s}\n---\n", name)
}

func configMapYAML(namespace, name, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: %s, name: %s}\ndata: {key: %s}\n---\n", namespace, name, value)
}

// podTemplateYAML is one line: a pod that sleeps, and mounts the ConfigMaps.
func podTemplateYAML(app string, configMaps ...string) string {
	var volumes, mounts []string
	for _, name := range configMaps {
		volumes = append(volumes, fmt.Sprintf("{name: %[1]s, configMap: {name: %[1]s}}", name))
		mounts = append(mounts, fmt.Sprintf("{name: %[1]s, mountPath: /mnt/%[1]s}", name))
	}
	return fmt.Sprintf(`{metadata: {labels: {app: %s}}, spec: {terminationGracePeriodSeconds: 0, volumes: [%s], containers: [{name: main, image: %q, command: [sleep, "86400"], volumeMounts: [%s]}]}}`,
		app, strings.Join(volumes, ", "), lab.AlpineImage, strings.Join(mounts, ", "))
}

func deploymentYAML(namespace, name string, replicas int, configMaps ...string) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {namespace: %s, name: %s}
spec:
  replicas: %d
  selector: {matchLabels: {app: %[2]s}}
  template: %[4]s
---
`, namespace, name, replicas, podTemplateYAML(name, configMaps...))
}

// runningPods waits until a Deployment on member1 has rolled out, and returns its revision and its pods' UIDs and restarts.
func (e *env) runningPods(namespace, name string) string {
	e.t.Helper()
	e.kubectl(member1, "-n", namespace, "rollout", "status", "deployment", name)
	pods := e.kubectl(member1, "-n", namespace, "get", "pods", "-l", "app="+name, "-o", "jsonpath={range .items[*]}{.metadata.uid} {.status.containerStatuses[0].restartCount};{end}")
	if pods == "" {
		e.t.Fatalf("%s/%s has no pods", namespace, name)
	}
	return e.fieldOf(member1, namespace, "deployment/"+name, `{.metadata.uid} {.metadata.annotations.deployment\.kubernetes\.io/revision} `) + pods
}

func (e *env) fieldOf(cluster, namespace, object, path string) string {
	e.t.Helper()
	return e.kubectl(cluster, "-n", namespace, "get", object, "--ignore-not-found", "-o", "jsonpath="+path)
}

func (e *env) awaitField(cluster, namespace, object, path, want string) {
	e.t.Helper()
	e.eventually(fmt.Sprintf("%s of %s in %s is %q", path, object, cluster, want), func() error {
		if got := e.fieldOf(cluster, namespace, object, path); got != want {
			return fmt.Errorf("it is %q", got)
		}
		return nil
	})
}

// awaitEstablished tries again, because kubectl wait fails on a CRD that has no conditions yet.
func (e *env) awaitEstablished(cluster, crd string) {
	e.t.Helper()
	e.eventually(crd+" is established", func() error {
		if out := e.tryKubectl(cluster, "wait", "--for=condition=Established", "crd/"+crd); out.code != 0 {
			return fmt.Errorf("%s", out)
		}
		return nil
	})
}

func (e *env) awaitGone(cluster, namespace, object string) {
	e.t.Helper()
	e.awaitField(cluster, namespace, object, "{.metadata.name}", "")
}

// wantAlive fails unless each object exists and is not being deleted.
func (e *env) wantAlive(cluster, namespace string, objects ...string) {
	e.t.Helper()
	for _, object := range objects {
		_, name, _ := strings.Cut(object, "/")
		e.wantSame(object+" in "+cluster, name, e.fieldOf(cluster, namespace, object, "{.metadata.name}{.metadata.deletionTimestamp}"))
	}
}

func (e *env) wantSame(what, want, got string) {
	e.t.Helper()
	if got != want {
		e.t.Fatalf("%s:\nwant %s\n got %s", what, want, got)
	}
}

// listing has a line for each object of the kinds that mentions a word, with the given fields.
func (e *env) listing(cluster, kinds, word, fields string) string {
	e.t.Helper()
	all := e.kubectl(cluster, "get", kinds, "-A", "-o", `jsonpath={range .items[*]}{.kind} {.metadata.namespace}/{.metadata.name} `+fields+`{"\n"}{end}`)
	var lines []string
	for line := range strings.Lines(all) {
		if strings.Contains(line, word) {
			lines = append(lines, strings.TrimSpace(line)) // as the last line is, whichever that happens to be
		}
	}
	return strings.Join(lines, "\n")
}

// agentKubeconfig copies that of a member's agent to a file.
func (e *env) agentKubeconfig(member string) string {
	e.t.Helper()
	secret, err := e.client(member).CoreV1().Secrets(installNamespace).Get(e.t.Context(), "karmada-kubeconfig", metav1.GetOptions{})
	must(e.t, err)
	return e.writeFile("agent-"+string(secret.UID)+".config", string(secret.Data["karmada-kubeconfig"]))
}

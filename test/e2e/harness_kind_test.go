//go:build e2e && linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

const (
	controlPlaneNode = "karmada-control-plane"
	workerNode       = "karmada-worker"
)

// newKindLab is a machine with Docker, and a user with no kubeconfig.
func newKindLab(t *testing.T, options lab.Options) *env {
	t.Helper()
	options.Kind = true
	e := newLab(t, options)
	e.environ = append(e.environ, "KUBECONFIG=")
	return e
}

// kindFlags name the lab's node image, which is the default only on cgroup v1.
func kindFlags(more ...string) []string {
	return append([]string{"--kind", "--kind-image", lab.NodeImage, "--wait-component-ready-timeout=5m"}, more...)
}

// kindKubeconfig is where --kind puts the kubeconfig of host, member1 and so on.
func (e *env) kindKubeconfig(cluster string) string {
	return filepath.Join(e.home, ".karmada", "kind-karmada", cluster+".config")
}

// tool runs docker, podman or kind, and returns its trimmed stdout.
func (e *env) tool(name string, args ...string) string {
	e.t.Helper()
	return strings.TrimSpace(e.spawn(e.command(name, args...)).wait().wantCode(0).stdout)
}

func (e *env) docker(args ...string) string {
	e.t.Helper()
	return e.tool("docker", args...)
}

// containers lists an engine's containers in one line, sorted.
func (e *env) containers(engine string) string {
	e.t.Helper()
	return strings.Join(strings.Fields(e.tool("sh", "-c", engine+" ps --all --format '{{.Names}}' | sort")), " ")
}

func (e *env) wantContainers(want string) {
	e.t.Helper()
	if got := e.containers("docker"); got != want {
		e.t.Fatalf("Docker has %q, want %q", got, want)
	}
}

func (e *env) addressOf(node string) string {
	e.t.Helper()
	return e.docker("inspect", "--format={{.NetworkSettings.Networks.kind.IPAddress}}", node)
}

// createKindCluster creates the host with the kind command, as a user would, and makes it the current context.
func (e *env) createKindCluster(layout string) {
	e.t.Helper()
	must(e.t, os.MkdirAll(filepath.Dir(e.kindKubeconfig(host)), 0o700))
	e.environ = append(e.environ, "KUBECONFIG="+e.kindKubeconfig(host))
	e.tool("kind", "create", "cluster", "--name=karmada", "--image="+lab.NodeImage,
		"--config="+e.writeFile("kind.yaml", "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\n"+layout))
	e.kubectl(host, "wait", "--for=condition=Ready", "nodes", "--all", "--timeout=4m")
}

// paste runs a line that the installer printed, in a shell.
func (e *env) paste(line string) *outcome {
	e.t.Helper()
	return e.spawn(e.command("sh", "-c", line)).wait()
}

// commandIn is the command that ends a hint.
func commandIn(t *testing.T, hint string) string {
	t.Helper()
	_, command, found := strings.Cut(hint, ":\n  ")
	if !found {
		t.Fatalf("there is no command in %q", hint)
	}
	return strings.TrimSpace(command)
}

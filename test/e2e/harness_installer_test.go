//go:build e2e && linux

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

var buildInstaller = sync.OnceValues(lab.Installer)

// installerBinary is the path of the program under test. It needs no lab.
func installerBinary(t *testing.T) string {
	t.Helper()
	binary, err := buildInstaller()
	must(t, err)
	return binary
}

// start runs the installer in the background, with "--progress json" unless args
// choose a view.
func (e *env) start(args ...string) *process {
	e.t.Helper()
	p := e.spawn(e.command(e.readable(installerBinary(e.t)), withJSON(args)...))
	p.finished = func(out *outcome) {
		for _, result := range eventsOf[event.Result](out) {
			if path := result.Outputs["kubeconfig"]; path != "" {
				e.karmadaConfig = path
			}
		}
	}
	return p
}

// startOnNode is start as root on a node, which sees none of the user's files but
// the host's kubeconfig and the lab's CRDs.
func (e *env) startOnNode(node string, args ...string) *process {
	e.t.Helper()
	binary, err := os.ReadFile(installerBinary(e.t))
	must(e.t, err)
	must(e.t, os.WriteFile(e.NodePath(node, "/tmp/karmada-install"), binary, 0o755))
	cmd := e.NodeCommand(e.t.Context(), node, "/tmp/karmada-install", withJSON(args)...)
	cmd.Env = append(cmd.Env, "HOME=/tmp", "KUBECONFIG="+e.Kubeconfig(host))
	return e.spawn(cmd)
}

func withJSON(args []string) []string {
	if slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--progress") }) {
		return args
	}
	return append(slices.Clone(args), "--progress", "json")
}

// try runs the installer to its end, whatever that is.
func (e *env) try(args ...string) *outcome {
	e.t.Helper()
	return e.start(args...).wait()
}

// run runs the installer, which must succeed.
func (e *env) run(args ...string) *outcome {
	e.t.Helper()
	return e.try(args...).wantCode(0)
}

// flags match the lab's CRDs and images. Commands that take install's settings need them.
func (e *env) flags(more ...string) []string {
	flags := e.Flags()
	crds := slices.Index(flags, "--crds") + 1
	flags[crds] = e.readable(flags[crds])
	return append(flags, more...)
}

// startInstall starts "install --yes" with the lab's flags, which args override.
func (e *env) startInstall(args ...string) *process {
	e.t.Helper()
	return e.start(append([]string{"install", "--yes"}, e.flags(args...)...)...)
}

func (e *env) tryInstall(args ...string) *outcome {
	e.t.Helper()
	return e.startInstall(args...).wait()
}

// install must succeed. Afterwards the cluster named karmada can be used.
func (e *env) install(args ...string) *outcome {
	e.t.Helper()
	return e.tryInstall(args...).wantCode(0)
}

// previousRelease builds lab.PreviousVersion, which takes minutes the first time,
// and returns the install flags that select it.
func (e *env) previousRelease() []string {
	e.t.Helper()
	must(e.t, e.Cache.SetupPrevious(e.t.Context(), os.Stderr))
	return []string{"--karmada-version", lab.PreviousVersion, "--crds", e.Cache.CRDs(lab.PreviousVersion)}
}

// writeFile puts a file in the user's home and returns its path.
func (e *env) writeFile(name, content string) string {
	e.t.Helper()
	path := filepath.Join(e.home, name)
	must(e.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(e.t, os.WriteFile(path, []byte(content), 0o755))
	return path
}

// withoutRoot returns the same lab for a user with no privileges and another home.
func (e *env) withoutRoot() *env {
	e.t.Helper()
	const nobody = 65534
	user := *e
	user.home, user.asUser = filepath.Join(e.home, "nobody"), []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}
	must(e.t, os.Chmod(e.home, 0o755))
	must(e.t, os.MkdirAll(user.home, 0o755))
	must(e.t, os.Chown(user.home, nobody, nobody))
	user.environ = append(slices.Clone(e.environ), "KUBECONFIG="+user.readable(e.Kubeconfig(host)))
	return &user
}

// readable copies one of root's files to where a user without root can read it.
func (e *env) readable(path string) string {
	e.t.Helper()
	if e.asUser == nil {
		return path
	}
	name := filepath.Join("given", filepath.Base(path))
	if _, err := os.Stat(filepath.Join(e.home, name)); err == nil {
		return filepath.Join(e.home, name)
	}
	content, err := os.ReadFile(path)
	must(e.t, err)
	return e.writeFile(name, string(content))
}

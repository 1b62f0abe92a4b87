// Package kind finds and creates kind clusters, and runs commands in their nodes, under docker, podman or nerdctl.
package kind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"sigs.k8s.io/kind/pkg/cluster"
	kindexec "sigs.k8s.io/kind/pkg/exec"
)

// Engine is the command of a container engine.
type Engine string

// The engines, as a node's provider ID names them.
const (
	docker  Engine = "docker"
	podman  Engine = "podman"
	nerdctl Engine = "nerdctl"
)

// nerdctls are the commands that kind's nerdctl provider drives.
var nerdctls = []Engine{nerdctl, "finch", "nerdctl.lima"}

// engineVariable is the user's choice for the kind command, which kind's library does not read.
const engineVariable = "KIND_EXPERIMENTAL_PROVIDER"

var (
	allEngines  = slices.Concat([]Engine{docker}, nerdctls, []Engine{podman})
	errNoEngine = errors.New("none is installed")
)

// chosenEngine is "" unless the user has named a supported one.
func chosenEngine() Engine {
	if chosen := Engine(os.Getenv(engineVariable)); slices.Contains(allEngines, chosen) {
		return chosen
	}
	return ""
}

// engineNamed returns the command for the engine in a provider ID. Text from the cluster is never run as a program.
func engineNamed(name string) (Engine, bool) {
	switch engine := Engine(name); {
	case engine == docker || engine == podman:
		return engine, true
	case engine != nerdctl:
		return "", false
	case slices.Contains(nerdctls, chosenEngine()):
		return chosenEngine(), true
	default:
		return nerdctls[max(0, slices.IndexFunc(nerdctls, Engine.installed))], true
	}
}

// installedEngines lists them in kind's own order. One that is installed may not be running.
func installedEngines(ctx context.Context) []Engine {
	return slices.DeleteFunc(slices.Clone(allEngines), func(e Engine) bool {
		return !e.installed() || e == docker && chosenEngine() != docker && dockerIsAnAlias(ctx)
	})
}

// dockerIsAnAlias finds a docker command that runs another engine, as the podman-docker package installs.
// It can list containers, but kind's docker provider misreads its other answers.
func dockerIsAnAlias(ctx context.Context) bool {
	version, _ := docker.Command(ctx, "-v").Output()
	return len(version) > 0 && !strings.HasPrefix(string(version), "Docker version")
}

func (e Engine) installed() bool {
	_, err := exec.LookPath(string(e))
	return err == nil
}

func (e Engine) provider(options ...cluster.ProviderOption) *cluster.Provider {
	engine := cluster.ProviderWithNerdctl(string(e))
	switch e {
	case docker:
		engine = cluster.ProviderWithDocker()
	case podman:
		engine = cluster.ProviderWithPodman()
	}
	return cluster.NewProvider(append(options, engine)...)
}

// Command runs the engine.
func (e Engine) Command(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, string(e), args...)
}

// output runs the engine, and puts the end of its stderr into the error.
func (e Engine) output(ctx context.Context, args ...string) (string, error) {
	out, err := e.Command(ctx, args...).Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		err = fmt.Errorf("%s %s: %s", e, args[0], cmp.Or(lastLines(exit.Stderr), exit.Error()))
	}
	if err != nil {
		return "", err
	}
	return strings.TrimSpace(string(out)), nil
}

func (e Engine) kubeconfig(ctx context.Context, cluster string) (string, error) {
	return interruptible(ctx, func() (string, error) { return e.provider().KubeConfig(cluster, false) })
}

func interruptibly(ctx context.Context, call func() error) error {
	_, err := interruptible(ctx, func() (struct{}, error) { return struct{}{}, call() })
	return err
}

// interruptible stops waiting for a call into kind's library, which takes no context.
func interruptible[T any](ctx context.Context, call func() (T, error)) (T, error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return value, commandError(err)
	case <-ctx.Done():
		return *new(T), context.Cause(ctx)
	}
}

// commandError replaces kind's error for a failed command, a long command line, with the end of what it printed.
func commandError(err error) error {
	failed := kindexec.RunErrorForError(err)
	if failed == nil {
		return err
	}
	return fmt.Errorf("%s: %s", failed.Command[0], cmp.Or(lastLines(failed.Output), cmp.Or(failed.Inner, errors.New("failed")).Error()))
}

func lastLines(output []byte) string {
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	return strings.Join(lines[max(0, len(lines)-3):], " ")
}

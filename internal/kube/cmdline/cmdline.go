// Package cmdline builds every printed command, so that it acts on the same cluster and namespace when pasted.
package cmdline

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/kube"
)

const programName = "karmada-install"

var program = []string{programName}

// SetProgram makes printed commands start the way this process was started, which may be by a path or through kubectl.
func SetProgram(arg0 string) {
	started, _ := os.Stat(arg0)
	onPath, _ := exec.LookPath(programName)
	installed, _ := os.Stat(onPath)
	switch {
	case strings.HasPrefix(filepath.Base(arg0), "kubectl-"):
		program = []string{"kubectl", programName}
	case !os.SameFile(started, installed):
		program = []string{arg0}
	}
}

// Target is the cluster and the namespace that a command acts on. The zero value adds no flags.
type Target struct {
	Source    kube.Source
	Namespace string
}

// On is the target of a connection, which may be nil.
func On(cluster *kube.Cluster, namespace string) Target {
	if cluster == nil {
		return Target{Namespace: namespace}
	}
	return Target{cluster.Source, namespace}
}

// Installer is a command of karmada-install, such as Installer("unjoin", "eu-1").
func (t Target) Installer(command string, args ...string) string {
	words := slices.Concat(program, []string{command}, args)
	source := t.Source
	switch {
	// With --kind, uninstall would delete the whole cluster.
	case source.KindName == "" || command == "uninstall":
		words = withFlag(withFlag(words, "--kubeconfig", source.Kubeconfig, ""), "--context", source.Context, "")
	default:
		words = withFlag(append(words, "--kind"), "--kind-name", source.KindName, config.DefaultKindName)
	}
	if source.Server != "" { // no flag can name a server
		words = withFlag(words, "--config", source.ConfigFile, "")
	}
	if WorksOnAnyKarmada(command) && !slices.Contains(args, "undo") {
		words = withFlag(words, "--instance", source.Instance, "")
	}
	namespaceFlag := "--namespace"
	if slices.Contains([]string{"promote", "demote", "place", "apps", "trace"}, command) {
		namespaceFlag = "--karmada-namespace"
	}
	return quote(runtime.GOOS, withFlag(words, namespaceFlag, t.Namespace, config.DefaultNamespace))
}

// WorksOnAnyKarmada reports whether a command also works on an install that another tool has made.
func WorksOnAnyKarmada(command string) bool {
	return slices.Contains(strings.Fields("status kubeconfig backup apps trace join unjoin promote demote place drain uncordon adopt"), command)
}

// Kubectl is a kubectl command.
func (t Target) Kubectl(args ...string) string {
	words := withFlag([]string{"kubectl"}, "--kubeconfig", t.Source.Kubeconfig, "")
	words = withFlag(words, "--context", t.Source.Context, "")
	words = withFlag(words, "--server", t.Source.Server, "")
	return quote(runtime.GOOS, append(withFlag(words, "-n", t.Namespace, ""), args...))
}

func withFlag(words []string, flag, value, implied string) []string {
	if value == "" || value == implied {
		return words
	}
	return append(words, flag, value)
}

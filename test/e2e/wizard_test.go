//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// throughSetup takes every default, from the first question to the review.
func (term *terminal) throughSetup() *terminal {
	term.t.Helper()
	for _, question := range []string{"What is this Karmada for?", "Which Karmada version?", "Where does etcd keep", "How will you reach", "Where do the images", "Any addons?"} {
		term.sees(question).press(keyEnter)
	}
	return term.sees("Enter: Install")
}

// editKubeconfig gives the user a changed copy of the host's kubeconfig.
func (e *env) editKubeconfig(edit func(*clientcmdapi.Config)) {
	e.t.Helper()
	kubeconfig, err := clientcmd.LoadFromFile(e.Kubeconfig(host))
	must(e.t, err)
	edit(kubeconfig)
	path := filepath.Join(e.home, "edited.config")
	must(e.t, clientcmd.WriteToFile(*kubeconfig, path))
	e.environ = append(e.environ, "KUBECONFIG="+path)
}

func TestCoreWizardInstalls(t *testing.T) {
	e := newLab(t, lab.Options{})
	silent, err := e.Listen("127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	e.editKubeconfig(func(c *clientcmdapi.Config) {
		c.Clusters["silent"] = &clientcmdapi.Cluster{Server: "https://" + silent.Addr().String()}
		c.Contexts["a-silent-one"] = &clientcmdapi.Context{Cluster: "silent"}
	})

	term := e.onTerminal(e.flags("--record", "run.jsonl")...)
	term.sees("a-silent-one", "› ✓ host").press(keyEnter).throughSetup().sees("--context=host", "relay pod")
	term.press("s").sees("answers be saved to?").press(keyEnter).sees("Saved as karmada-install.yaml")
	if namespaces := e.kubectl(host, "get", "namespaces", "-o", "name"); strings.Contains(namespaces, "karmada") {
		t.Fatalf("the wizard made a namespace before it was confirmed:\n%s", namespaces)
	}

	term.press(keyEnter).sees("✓ Done", "running and verified", "Pull time", "Install time", "Timeline")
	term.press(keyEnter).exits(0).sees("running and verified", "get clusters")
	e.karmadaConfig = filepath.Join(e.home, ".karmada", host, "karmada-system", "karmada-apiserver.config")
	e.kubectl(karmada, "get", "clusters")

	t.Run("the saved answers change nothing", func(t *testing.T) {
		if out := e.in(t).run("check", "--config", "karmada-install.yaml"); strings.Contains(out.stdout, "Changing") {
			t.Error(out)
		}
	})
	t.Run("the recording replays", func(t *testing.T) {
		e.in(t).onTerminal("replay", "run.jsonl", "--speed", "1000").sees("RECORDING", "running and verified").press("q").exits(0)
	})
	t.Run("a second run finds the install and can remove it", func(t *testing.T) {
		term := e.in(t).onTerminal().sees(lab.KarmadaVersion + " is healthy")
		term.press("X").sees("What should happen to").press(keyEnter).sees("Yes", "No").press("y")
		term.sees("✓ Done").press(keyEnter).exits(0)
		if left := e.in(t).kubectl(host, "get", "deployments", "-n", "karmada-system", "-o", "name"); strings.TrimSpace(left) != "" {
			t.Errorf("still there:\n%s", left)
		}
	})
}

func TestWizardFailsRetriesAndResumes(t *testing.T) {
	e := newLab(t, lab.Options{})
	e.writeFile("bad-flag.yaml", `apiVersion: config.karmada.io/v1alpha1
kind: KarmadaInitConfig
spec:
  components:
    karmadaScheduler:
      extraArgs: [{name: no-such-flag}]
`)
	term := e.onTerminal(e.flags("--config", "bad-flag.yaml", "--record", "run.jsonl")...)
	term.sees("› ✓ host").press(keyEnter).throughSetup().press(keyEnter)
	term.sees(`Install failed at the step "Scheduler"`, "no-such-flag", "retry")
	term.press("l").sees("Events", "Log", "no-such-flag").press("l").sees("retry").press("r")
	e.awaitRecorded(`"type":"result"`, 2)
	term.sees(`Install failed at the step "Scheduler"`, "retry").press("q").exits(1).sees("Cause", "no-such-flag")

	term = e.onTerminal(e.flags("--karmada-scheduler-extra-args=--v=2")...)
	term.sees("is not healthy", "the last run has not finished", "enter run install again").press(keyEnter).sees("Enter: Apply").press(keyEnter)
	term.sees("running and verified", "finish").press(keyEnter).sees("is healthy").press("q").exits(0)
}

// awaitRecorded waits until run.jsonl has the wanted number of matches.
func (e *env) awaitRecorded(pattern string, want int) {
	e.t.Helper()
	e.eventually("the recording has "+pattern, func() error {
		text, err := os.ReadFile(filepath.Join(e.home, "run.jsonl"))
		if got := len(regexp.MustCompile(pattern).FindAll(text, -1)); err == nil && got < want {
			return fmt.Errorf("%d of %d so far", got, want)
		}
		return err
	})
}

func TestOverdueStepWaitsForTheUser(t *testing.T) {
	e := newLab(t, lab.Options{})
	resume := e.stop(lab.SchedulerService(host))
	term := e.onTerminal(e.flags("--wait-component-ready-timeout", "3", "--pull-via", "none", "--record", "run.jsonl")...)
	term.sees("› ✓ host").press(keyEnter).throughSetup().press(keyEnter)
	term.sees("Timeout exceeded", "wait longer", "/ 3s").press("w")
	e.awaitRecorded(`"type":"step".*"timeoutSeconds"`, 1)
	resume()
	// Steps that exceed their timeout keep waiting, so the run ends with no further key.
	term.sees("running and verified").press(keyEnter).exits(0)
}

func TestInterruptsRestoreTheTerminal(t *testing.T) {
	e := newLab(t, lab.Options{})
	e.throttle("1mbit")
	t.Run("Ctrl+C in the wizard's pull", func(t *testing.T) {
		term := e.in(t).onTerminal(e.flags()...).sees("› ✓ host").press(keyEnter).throughSetup().press(keyEnter)
		term.sees("no time limit", "Total").press(keyCtrlC).exits(130).sees("interrupted")
	})
	t.Run("SIGTERM with --yes", func(t *testing.T) {
		e.in(t).onTerminal(e.flags("--yes")...).sees("no time limit", "Total").signal(syscall.SIGTERM).exits(130).sees("interrupted")
	})
}

func TestWizardLetsACredentialPluginUseTheTerminal(t *testing.T) {
	e := newLab(t, lab.Options{})
	e.kubectl(host, "create", "serviceaccount", "visitor")
	e.kubectl(host, "create", "clusterrolebinding", "visitor", "--clusterrole=cluster-admin", "--serviceaccount=default:visitor")
	token := strings.TrimSpace(e.kubectl(host, "create", "token", "visitor"))
	plugin := e.writeFile("login", `#!/bin/sh
echo run >>"$HOME/logins"; printf 'Code: ' >&2; read code
echo '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"`+token+`"}}'
`)
	e.editKubeconfig(func(c *clientcmdapi.Config) {
		c.AuthInfos[host] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
			APIVersion: "client.authentication.k8s.io/v1", Command: plugin, InteractiveMode: clientcmdapi.AlwaysExecInteractiveMode,
		}}
	})
	term := e.onTerminal(e.flags()...).sees("signs in when chosen").press(keyEnter).sees("Code:").press("1234", keyEnter)
	term.throughSetup().press("q").exits(130)
	if logins, err := os.ReadFile(filepath.Join(e.home, "logins")); string(logins) != "run\n" {
		t.Errorf("the plugin must run once; its log is %q (%v)", logins, err)
	}
}

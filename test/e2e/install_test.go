//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestCoreInstall(t *testing.T) {
	e := newLab(t, lab.Options{Members: 1})
	recording := filepath.Join(e.home, "install.jsonl")
	out := e.install("--record", recording)

	t.Run("pulls with true bytes, and only then starts the clocks", func(t *testing.T) {
		var phases []string
		for _, phase := range eventsOf[event.Phase](out) {
			phases = append(phases, phase.Name)
		}
		if want := []string{"check", "pull", "install", "verify"}; !slices.Equal(phases, want) {
			t.Errorf("the phases are %v", phases)
		}
		if lastPull, firstStep := strings.LastIndex(out.stdout, `"type":"pull"`), strings.Index(out.stdout, `"type":"step"`); lastPull > firstStep {
			t.Error("a step began before the last pull ended")
		}
		pulled := map[string]bool{}
		for _, pull := range eventsOf[event.Pull](out) {
			pulled[pull.Image] = pull.State == event.PullDone && pull.Total > 0 && pull.Bytes == pull.Total
		}
		for image := range strings.FieldsSeq(e.in(t).run(append([]string{"images", "list"}, e.flags()...)...).stdout) {
			if !pulled[image] {
				t.Errorf("%s was not pulled to its last byte", image)
			}
		}
		if result := out.result(); result.PullSeconds <= 0 || result.InstallSeconds <= 0 {
			t.Errorf("the result has no separate times: %+v", result)
		}
	})

	t.Run("writes a private kubeconfig, and a recording without secrets", func(t *testing.T) {
		path := filepath.Join(e.home, ".karmada", host, installNamespace, config.KubeconfigName)
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 || path != e.karmadaConfig {
			t.Errorf("the kubeconfig is %s; want %s with mode 0600 (%v)", e.karmadaConfig, path, err)
		}
		recorded, err := os.ReadFile(recording)
		must(t, err)
		if string(recorded) != out.stdout {
			t.Error("the recording differs from the stream")
		}
		if strings.Contains(out.stdout, "PRIVATE KEY") || strings.Contains(out.stdout, "LS0tLS1CRUdJTi") {
			t.Error("an event holds key material")
		}
	})

	t.Run("restarts no pod", func(t *testing.T) {
		identities := e.in(t).podIdentities()
		if len(identities) != 7 {
			t.Errorf("the components are %v", identities)
		}
		for _, pods := range identities {
			if !strings.HasSuffix(pods, "restarts=0; ") {
				t.Error(pods)
			}
		}
	})

	t.Run("propagates to a member that karmadactl joined", func(t *testing.T) {
		e := e.in(t)
		e.stockJoin()
		e.propagateSample(1)
	})

	t.Run("a rerun changes nothing, from any machine", func(t *testing.T) {
		e := e.in(t)
		versions := func() string {
			const columns = "custom-columns=KIND:.kind,NAME:.metadata.name,VERSION:.metadata.resourceVersion"
			return e.kubectl(host, "-n", installNamespace, "get", "deployments,statefulsets,services,secrets,configmaps", "-o", columns) +
				e.kubectl(karmada, "get", "crds,validatingwebhookconfigurations,mutatingwebhookconfigurations,clusterrolebindings", "-o", columns)
		}
		pods, before := e.podIdentities(), versions()
		e.install()
		e.withoutRoot().run("--yes") // another home, and no flags: all comes from the host
		if after := versions(); after != before {
			t.Errorf("objects changed.\nbefore:\n%s\nafter:\n%s", before, after)
		}
		e.wantRolled(pods)
	})

	t.Run("a config file may be a pipe", func(t *testing.T) {
		e := e.in(t)
		check := e.command(installerBinary(t), append([]string{"check", "--config", "/dev/stdin"}, e.flags()...)...)
		check.Stdin = strings.NewReader("{apiVersion: config.karmada.io/v1alpha1, kind: KarmadaInitConfig, spec: {addons: [search]}}")
		e.spawn(check).wait().wantCode(0).wantText("Changing addons")
	})

	t.Run("completes contexts, namespaces and members", func(t *testing.T) {
		e := e.in(t)
		e.apply(member1, namespaceYAML("only-on-the-member"))
		for line, want := range map[string]string{
			"status --context": host, "status --namespace": installNamespace, "unjoin": member1,
			"promote --karmada-namespace": installNamespace, "promote -C": member1, "promote -C member1 -n": "only-on-the-member",
			"join x --cluster-kubeconfig " + e.kubeconfig(member1) + " --cluster-context": member1,
		} {
			// A completion gives up after three seconds, which a busy machine may need.
			e.eventually(line+" completes to "+want, func() error {
				offered := e.spawn(e.command(installerBinary(t), slices.Concat([]string{"__complete"}, strings.Fields(line), []string{""})...)).wait().stdout
				if !slices.Contains(strings.Fields(offered), want) {
					return fmt.Errorf("it offers %q", offered)
				}
				return nil
			})
		}
	})

	t.Run("status and kubeconfig", func(t *testing.T) {
		e := e.in(t)
		report := e.wantHealthy()
		if len(report.Components) != 7 || !report.API.Reachable || len(report.Members) != 1 || !report.Members[0].Ready || report.Certificates[0].DaysLeft != 364 {
			t.Errorf("the report is %+v", report)
		}
		written, err := os.ReadFile(e.karmadaConfig)
		must(t, err)
		if e.run("kubeconfig").stdout != string(written) {
			t.Error("the recovered kubeconfig differs from the one that install wrote")
		}
	})
}

func TestInstallWaitsForASlowRegistry(t *testing.T) {
	const timeout = 40
	e := newLab(t, lab.Options{})
	e.throttle("8mbit") // the images are over 130 MB, so at least 130 s
	if result := e.install("--wait-component-ready-timeout", "40").result(); result.PullSeconds < 3*timeout {
		t.Errorf("the pull took only %.0f s, which proves nothing", result.PullSeconds)
	}
}

func TestInstallTakesVersionsVerbatim(t *testing.T) {
	const version = "v1.19.0-alpha.1"
	e := newLab(t, lab.Options{})
	wantNoComponent := func() {
		t.Helper()
		if found := e.kubectl(host, "-n", installNamespace, "get", "deployments,statefulsets,services", "-o", "name"); found != "" {
			t.Errorf("a failed pull left %s", found)
		}
	}

	e.tryInstall("--karmada-version", "v1.14.3").wantCode(2).wantText("v1.15")

	out := e.tryInstall("--karmada-version", version).wantCode(1).wantText(":" + version)
	if step := out.result().Error.Step; step != event.PhasePull {
		t.Errorf("a missing image failed in %s", step)
	}
	wantNoComponent()

	programs := []string{"aggregated-apiserver", "controller-manager", "scheduler", "webhook"}
	for _, program := range programs {
		e.retag("docker.io/karmada/karmada-"+program+":"+config.DefaultVersion, "docker.io/karmada/karmada-"+program+":"+version)
	}
	out = e.tryInstall("--karmada-version", version, "--crds=").wantCode(1)
	if failure := out.result().Error; failure.Step != event.PhasePull || !strings.Contains(failure.Cause, "/releases/download/"+version+"/crds.tar.gz") {
		t.Errorf("a missing release failed with %+v", failure)
	}
	wantNoComponent()

	// Nothing was verified yet, so the mistake binds nobody.
	e.install("--karmada-version", version, "--wait-component-ready-timeout", "0")
	images := e.kubectl(host, "-n", installNamespace, "get", "pods", "-o", "jsonpath={..spec.containers[*].image}")
	for _, program := range programs {
		if !strings.Contains(images, "karmada-"+program+":"+version) {
			t.Errorf("no pod runs %s at %s: %s", program, version, images)
		}
	}
}

//go:build e2e

package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// stockInit installs with karmadactl, and returns the admin kubeconfig that it wrote.
func (e *env) stockInit(version string, more ...string) string {
	e.t.Helper()
	directory := filepath.Join(e.home, "karmadactl")
	args := append([]string{"init", "--karmada-data", directory, "--karmada-pki", filepath.Join(directory, "pki"), "--wait-component-ready-timeout=600"}, e.Flags()...)
	for _, program := range []string{"karmada-controller-manager", "karmada-scheduler", "karmada-webhook", "karmada-aggregated-apiserver"} {
		args = append(args, stockImage(program, version))
	}
	e.karmadactl(host, slices.Concat(args, []string{"--crds", e.Cache.CRDs(version)}, more)...)
	e.karmadaConfig = filepath.Join(directory, "karmada-apiserver.config")
	return e.karmadaConfig
}

func stockImage(program, version string) string {
	return "--" + program + "-image=docker.io/karmada/" + program + ":" + version
}

func (e *env) adoptArgs(version string) []string {
	return []string{"adopt", "--yes", "--crds", e.Cache.CRDs(version), unhurried}
}

// TestCoreAdoption is the part that could destroy data: etcd's files change hands, in a run that is killed there.
func TestCoreAdoption(t *testing.T) {
	e := newLab(t, lab.Options{})
	theirs := e.stockInit(lab.KarmadaVersion)
	e.kubectl(karmada, "create", "configmap", "precious")
	e.tryInstall().wantCode(3).wantText("karmadactl init made it", "adopt")
	e.try("status").wantCode(1).wantText("adopt")

	run := e.start(e.adoptArgs(lab.KarmadaVersion)...)
	run.waitStep("stop", event.StepRunning)
	run.signal(syscall.SIGKILL)
	run.wait()
	e.kubectl(host, "-n", installNamespace, "delete", "lease", state.Name, "--ignore-not-found")
	for _, other := range [][]string{{"uninstall", "--yes", "--purge-data"}, {"install", "--yes"}} {
		e.try(other...).wantCode(3).wantText("the adoption of this install has not finished")
	}
	e.run(e.adoptArgs(lab.KarmadaVersion)...)
	e.kubectl(karmada, "get", "configmap", "precious", "--kubeconfig", theirs)
	e.wantHealthy()
	e.tryDiff().wantCode(0)
}

func TestAdoption(t *testing.T) {
	e := newLab(t, lab.Options{Nodes: 3, Members: 2, MemberNodes: 2})
	e.previousRelease()
	theirs := e.stockInit(lab.PreviousVersion, "--cert-external-dns=karmada.example.com", "--karmada-scheduler-extra-args=--v=3", "--port=31443")
	_, register, _ := strings.Cut(e.karmadactl(karmada, "token", "create", "--print-register-command"), "karmadactl ")
	e.karmadactl(member1, append(strings.Fields(register), "--cluster-name", member1, stockImage("karmada-agent", lab.KarmadaVersion))...)
	e.karmadactl(karmada, "join", member2, "--cluster-kubeconfig", e.kubeconfig(member2))
	e.karmadactl(host, "addons", "enable", "karmada-search", stockImage("karmada-search", lab.KarmadaVersion), "--karmada-kubeconfig", theirs, "--pod-timeout=300", "--apiservice-timeout=120")
	e.kubectl(karmada, "wait", "--for=condition=Ready", "clusters", "--all", "--timeout=4m")
	e.apply(karmada, fleetYAML("fleet")+deploymentYAML("fleet", "web", 1))
	pods := e.onMembers("fleet", 1)
	e.kubectl(karmada, "create", "serviceaccount", "robot")
	token := strings.TrimSpace(e.kubectl(karmada, "create", "token", "robot", "--duration=24h"))
	wantAllKept := func() {
		t.Helper()
		e.kubectl(karmada, "get", "--raw", "/apis/search.karmada.io/v1alpha1/resourceregistries", "--kubeconfig", theirs)
		must(t, e.tryToken(token))
		e.wantFleetWorks()
		e.wantSame("the members' pods", pods, e.onMembers("fleet", 1))
	}

	before := e.hostFingerprint(installNamespace)
	plan := e.run("adopt", "--dry-run").wantText("pauses for about a minute", "karmada.example.com", "31443", "search")
	if strings.Contains(plan.stdout, "ffinity") || strings.Count(plan.stdout, "extraArgs") != 1 {
		t.Errorf("some of karmadactl's defaults became settings: %s", plan)
	}
	e.wantSame("the host after a dry run", before, e.hostFingerprint(installNamespace))

	adoption := e.adoptArgs(lab.PreviousVersion)
	for _, step := range []string{"try-directory", "stop", "take-objects", "etcd", "crds"} {
		run := e.start(adoption...)
		run.waitStep(step, event.StepRunning)
		run.signal(syscall.SIGKILL)
		run.wait()
		e.kubectl(host, "-n", installNamespace, "delete", "lease", state.Name, "--ignore-not-found")
	}
	e.run(adoption...)
	wantAllKept()
	e.eventuallyShows("--v=3", host, "-n", installNamespace, "get", "deployment/karmada-scheduler", "-o", "yaml")
	must(t, e.servedCertificate().VerifyHostname("karmada.example.com"))
	e.wantSame("the CA's key in the shared Secret", "", e.fieldOf(host, installNamespace, "secret/karmada-cert", `{.data.ca\.key}`))
	e.run(adoption...).wantText("already manages")

	e.run("upgrade", "--yes", "--karmada-version", lab.KarmadaVersion, "--crds", e.Cache.CRDs(lab.KarmadaVersion))
	e.wantVersion(lab.KarmadaVersion)
	wantAllKept()

	e.run("install", "--yes", "--etcd-replicas=3")
	e.wantEtcdMembers(3)
	backups, err := filepath.Glob(filepath.Join(e.home, ".karmada", "*", "*", "backups", "*-before-adoption.backup"))
	if len(backups) != 1 {
		t.Fatalf("backups from before the adoption: %v, %v", backups, err)
	}
	e.run("restore", backups[0], "--dry-run").wantText("member1", "member2")
}

func TestAdoptionOfOtherStorage(t *testing.T) {
	e := newLab(t, lab.Options{})
	adopt := func() {
		t.Helper()
		theirs := e.karmadaConfig
		e.kubectl(karmada, "create", "configmap", "precious")
		t.Logf("the adoption's steps took %.0f s", e.run(e.adoptArgs(lab.KarmadaVersion)...).result().InstallSeconds)
		e.kubectl(karmada, "get", "configmap", "precious", "--kubeconfig", theirs)
		e.wantHealthy()
		e.run("uninstall", "--yes", "--purge-data")
		e.kubectl(host, "delete", "namespace", installNamespace, "--ignore-not-found")
	}
	e.stockInit(lab.KarmadaVersion, "--etcd-storage-mode=emptyDir")
	e.try(e.adoptArgs(lab.KarmadaVersion)...).wantCode(3).wantText("emptyDir", "Nothing was changed")
	e.kubectl(host, "-n", installNamespace, "label", "deployment/karmada-aggregated-apiserver", "app.kubernetes.io/managed-by=karmada-operator")
	e.try(e.adoptArgs(lab.KarmadaVersion)...).wantCode(3).wantText("Karmada's operator")
	e.kubectl(host, "delete", "namespace", installNamespace)

	e.addHostPathVolume("local", "adopted")
	e.stockInit(lab.KarmadaVersion, "--etcd-storage-mode=PVC", "--storage-classes-name=local", "--etcd-pvc-size=1Gi")
	adopt()
	e.stockInit(lab.KarmadaVersion, append(e.startOwnEtcd(e.newOwnCA("own root", newCurveKey(t), nil)), "--external-etcd-key-prefix=/one")...)
	adopt()
}

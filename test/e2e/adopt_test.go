//go:build e2e && linux

package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// stockInit installs with karmadactl, and returns the admin kubeconfig that it wrote.
func (e *env) stockInit(version string, more ...string) string {
	e.t.Helper()
	e.startStockInit(version, more...).wait().wantCode(0)
	return e.karmadaConfig
}

func (e *env) startStockInit(version string, more ...string) *process {
	e.t.Helper()
	directory := filepath.Join(e.home, "karmadactl")
	args := append([]string{"init", "--karmada-data", directory, "--karmada-pki", filepath.Join(directory, "pki"), "--wait-component-ready-timeout=600"}, e.Flags()...)
	for _, program := range []string{"karmada-controller-manager", "karmada-scheduler", "karmada-webhook", "karmada-aggregated-apiserver"} {
		args = append(args, stockImage(program, version))
	}
	e.karmadaConfig = filepath.Join(directory, "karmada-apiserver.config")
	return e.spawn(e.command("karmadactl", slices.Concat(args, []string{"--crds", e.Cache.CRDs(version), "--kubeconfig", e.kubeconfig(host)}, more)...))
}

// letStockEtcdMembersMeet does what a user must do for karmadactl init with several members.
// Its first one is not ready without a quorum, and until then the others neither start nor find it.
func (e *env) letStockEtcdMembersMeet() {
	e.t.Helper()
	e.awaitField(host, installNamespace, "pod/etcd-0", "{.metadata.name}", "etcd-0")
	e.kubectl(host, "-n", installNamespace, "patch", "service/etcd", "-p", `{"spec":{"publishNotReadyAddresses":true}}`)
	ordered := e.kubectl(host, "-n", installNamespace, "get", "statefulset/etcd", "-o", "yaml")
	e.kubectl(host, "replace", "--force", "--cascade=orphan", "-f", e.writeFile("etcd.yaml", strings.Replace(ordered, "OrderedReady", "Parallel", 1)))
}

func stockImage(program, version string) string {
	return "--" + program + "-image=docker.io/karmada/" + program + ":" + version
}

func (e *env) adoptArgs(version string) []string {
	return []string{"adopt", "--yes", "--crds", e.Cache.CRDs(version), unhurried}
}

// TestCoreAdoption is the part that could destroy data: its only copy is in a pod, through a run that is killed, undone and killed again.
func TestCoreAdoption(t *testing.T) {
	e := newLab(t, lab.Options{})
	theirs, adoption := e.stockInit(lab.KarmadaVersion, "--etcd-storage-mode=emptyDir"), e.adoptArgs(lab.KarmadaVersion)
	e.kubectl(karmada, "create", "configmap", "precious")
	e.tryInstall().wantCode(3).wantText("another tool's Karmada", "adopt")
	e.run("status").wantText("karmadactl init", "emptyDir", "adopt")

	e.killAt("load", adoption...)
	for _, other := range [][]string{{"uninstall", "--yes", "--purge-data"}, {"install", "--yes"}} {
		e.try(other...).wantCode(3).wantText("the adoption of this install has not finished", "adopt undo")
	}
	e.run("adopt", "undo", "--yes", unhurried)
	e.kubectl(karmada, "get", "configmap", "precious", "--kubeconfig", theirs)

	e.killAt("load", adoption...)
	e.run(adoption...)
	e.kubectl(karmada, "get", "configmap", "precious", "--kubeconfig", theirs)
	e.wantHealthy()
	e.tryDiff().wantCode(0)
	e.wantSame("the StatefulSets", "statefulset.apps/karmada-etcd", e.kubectl(host, "-n", installNamespace, "get", "statefulsets", "-o", "name"))
	e.try("adopt", "undo", "--yes").wantCode(3).wantText("no unfinished adoption")
}

func TestAdoptionOfKarmadactl(t *testing.T) {
	e := newLab(t, lab.Options{Nodes: 3, Members: 2, MemberNodes: 2})
	e.previousRelease()
	e.kubectl(host, "label", "nodes", "--all", "karmada.io/etcd=")
	installing := e.startStockInit(lab.PreviousVersion, "--cert-external-dns=karmada.example.com", "--karmada-scheduler-extra-args=--v=3", "--port=31443",
		"--etcd-replicas=3", "--etcd-storage-mode=emptyDir")
	e.letStockEtcdMembersMeet()
	installing.wait().wantCode(0)
	_, register, _ := strings.Cut(e.karmadactl(karmada, "token", "create", "--print-register-command"), "karmadactl ")
	e.karmadactl(member1, append(strings.Fields(register), "--cluster-name", member1, stockImage("karmada-agent", lab.KarmadaVersion))...)
	e.karmadactl(karmada, "join", member2, "--cluster-kubeconfig", e.kubeconfig(member2))
	e.karmadactl(host, "addons", "enable", "karmada-search", stockImage("karmada-search", lab.KarmadaVersion), "--karmada-kubeconfig", e.karmadaConfig, "--pod-timeout=300", "--apiservice-timeout=120")
	e.kubectl(karmada, "wait", "--for=condition=Ready", "clusters", "--all", "--timeout=4m")
	e.apply(karmada, fleetYAML("fleet")+deploymentYAML("fleet", "web", 1))
	fleet := e.recordForeignFleet()
	fleet.wantRead("karmadactl init", "etcd-2")
	plan := e.run("adopt", "--dry-run").wantText("karmada.example.com", "31443", "search", "3 members on hostPath")
	if strings.Contains(plan.stdout, "ffinity") || strings.Count(plan.stdout, "extraArgs") != 1 {
		t.Errorf("some of karmadactl's defaults became settings: %s", plan)
	}

	adoption := e.adoptArgs(lab.PreviousVersion)
	e.killAtEveryStep(adoption, func(string) {})
	fleet.wantKept()
	e.wantEtcdMembers(3)
	e.kubectl(karmada, "get", "--raw", "/apis/search.karmada.io/v1alpha1/resourceregistries")
	e.eventuallyShows("--v=3", host, "-n", installNamespace, "get", "deployment/karmada-scheduler", "-o", "yaml")
	must(t, e.servedCertificate().VerifyHostname("karmada.example.com"))
	e.wantSame("the CA's key in the shared Secret", "", e.fieldOf(host, installNamespace, "secret/karmada-cert", `{.data.ca\.key}`))
	e.run(adoption...).wantText("already manages")

	e.run("upgrade", "--yes", "--karmada-version", lab.KarmadaVersion, "--crds", e.Cache.CRDs(lab.KarmadaVersion))
	e.wantVersion(lab.KarmadaVersion)
	e.run("etcd", "replace", "karmada-etcd-1", "--yes")
	e.run("install", "--yes", "--etcd-replicas=1")
	fleet.wantKept()
	backups, err := filepath.Glob(filepath.Join(e.home, ".karmada", "*", "*", "backups", "*-before-adoption.backup"))
	if len(backups) != 1 {
		t.Fatalf("backups from before the adoption: %v, %v", backups, err)
	}
	e.run("restore", backups[0], "--dry-run").wantText("member1", "member2")
}

const chartEncryption = `apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources: [{resources: [secrets], providers: [{aescbc: {keys: [{name: one, secret: MDEyMzQ1Njc4OWFiY2RlZg==}]}}, {identity: {}}]}]`

func TestAdoptionOfTheChart(t *testing.T) {
	e := newLab(t, lab.Options{Members: 2, MemberNodes: 2})
	e.apply(host, namespaceYAML(installNamespace))
	e.kubectl(host, "-n", installNamespace, "create", "secret", "generic", "at-rest", "--from-literal=config="+chartEncryption)
	e.installChart("karmada", "apiServer.encryptionAtRest.enabled=true", "apiServer.encryptionAtRest.existingSecret.name=at-rest",
		"apiServer.encryptionAtRest.existingSecret.key=config")
	fleet := e.newForeignFleet()
	fleet.wantRead("Helm release karmada", "tied to no node")
	adoption := e.adoptArgs(lab.KarmadaVersion)

	e.kubectl(host, "-n", installNamespace, "label", "deployment/karmada-apiserver", "helm.toolkit.fluxcd.io/name=fleet")
	e.try(adoption...).wantCode(3).wantText("Flux HelmRelease fleet", "suspend")
	e.kubectl(host, "-n", installNamespace, "label", "deployment/karmada-apiserver", "helm.toolkit.fluxcd.io/name-")

	e.killAt("settle", adoption...)
	e.run("adopt", "undo", "--yes", unhurried)
	e.helm("status", "karmada").wantCode(0)
	fleet.wantKept()

	e.killAt("load", adoption...)
	e.helm("uninstall", "karmada").wantCode(1).wantText("not found")
	e.run(adoption...).wantState("resumed")
	e.helm("uninstall", "karmada").wantCode(1).wantText("not found")
	fleet.wantKept()
	e.run("config", "export").wantText("PropagateDeps: false", "encryptSecrets: true", "max-requests-inflight")
	e.tryKubectl(host, "get", "clusterrole/karmada-hook-job").wantCode(1)
	e.tryDiff().wantCode(0)
}

func TestAdoptionOfTheOperator(t *testing.T) {
	e := newLab(t, lab.Options{Members: 2, MemberNodes: 2})
	e.installOperator("fleet")
	fleet := e.newForeignFleet()
	e.apply(member2, namespaceYAML("shop")+deploymentYAML("shop", "cart", 1))
	e.run("promote", "--all", "-n", "shop", "-C", member2, "--yes")
	e.run("place", "--all", "-n", "shop", "-C", member1, "--yes", "--timeout=4m")
	e.run("demote", "--all", "-n", "shop", "--yes")
	e.run("kubeconfig", "--user", "ada", "--role", "view")
	fleet.members.awaitQuiet()
	fleet.members.forget()
	backup := fleet.wantRead("the operator's Karmada resource fleet", "emptyDir")

	adoption := e.adoptArgs(lab.KarmadaVersion)
	e.killAt("load", adoption...)
	e.kubectl(host, "-n", installNamespace, "delete", "karmada/fleet", "--wait=false")
	e.run(adoption...).wantState("resumed")
	e.kubectl(host, "-n", installNamespace, "wait", "--for=delete", "karmada/fleet", "statefulset/fleet-karmada-etcd", "--timeout=2m")
	e.tryDiff().wantCode(0)
	fleet.wantKept()
	e.run("config", "export").wantText("metrics-adapter", "MultiClusterService: true", "NodeRestriction", "storageMode: hostPath")
	e.run("kubeconfig", "--list").wantText("ada")

	// The backup of the operator's install is also its disaster recovery.
	e.run("uninstall", "--yes", "--purge-data")
	e.run("restore", backup, "--yes", "--crds", e.Cache.CRDs(lab.KarmadaVersion), unhurried)
	e.run("resume", "--yes", "--keep-members")
	fleet.wantKept()

	e.apply(karmada, "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.gone.example.com}, "+
		"spec: {group: gone.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: default, name: gone}}}")
	e.kubectl(karmada, "wait", "--for=condition=Available=false", "apiservice/v1.gone.example.com")
	e.try("status").wantCode(1).wantText("APIService v1.gone.example.com is not available")
}

func TestAdoptionOfOtherStorage(t *testing.T) {
	e := newLab(t, lab.Options{})
	adopt := func(oldData string) {
		t.Helper()
		theirs := e.karmadaConfig
		e.kubectl(karmada, "create", "configmap", "precious")
		t.Logf("the adoption's steps took %.0f s", e.run(e.adoptArgs(lab.KarmadaVersion)...).wantText(oldData).result().InstallSeconds)
		e.kubectl(karmada, "get", "configmap", "precious", "--kubeconfig", theirs)
		e.wantHealthy()
		e.run("uninstall", "--yes", "--purge-data")
		e.kubectl(host, "delete", "namespace", installNamespace, "--ignore-not-found")
	}
	e.addHostPathVolume("local", "old")
	e.stockInit(lab.KarmadaVersion, "--etcd-storage-mode=PVC", "--storage-classes-name=local", "--etcd-pvc-size=1Gi")
	e.addHostPathVolume("local", "adopted")
	adopt("in the claims etcd-data-etcd-")

	e.stockInit(lab.KarmadaVersion, append(e.startOwnEtcd(e.newOwnCA("own root", newCurveKey(t), nil)), "--external-etcd-key-prefix=/one")...)
	e.try(append(e.adoptArgs(lab.KarmadaVersion), "--external-etcd-key-prefix=/one")...).wantCode(3).wantText("the old data stays under /one/")
	adopt("under /one/")
}

// TestAdoptionThatAReleaseBeganIsFinished has the record of a run that gave karmadactl's own directory to a new etcd.
func TestAdoptionThatAReleaseBeganIsFinished(t *testing.T) {
	e := newLab(t, lab.Options{})
	theirs, adoption := e.stockInit(lab.KarmadaVersion), e.adoptArgs(lab.KarmadaVersion)
	e.kubectl(karmada, "create", "configmap", "precious")
	released, err := lab.BuildReleased(t.Context(), lab.SecondRelease, t.TempDir())
	must(t, err)
	run := e.spawn(e.command(released, withJSON(adoption)...))
	run.waitStep("stop", event.StepRunning)
	run.signal(syscall.SIGKILL)
	run.wait()

	e.try("adopt", "undo", "--yes").wantCode(3)
	e.run(adoption...)
	e.kubectl(karmada, "get", "configmap", "precious", "--kubeconfig", theirs)
	e.wantHealthy()
}

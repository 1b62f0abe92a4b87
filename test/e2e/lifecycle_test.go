//go:build e2e && linux

package e2e

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// earlierVersion is the lab's release under another tag, which saves building a second one.
const earlierVersion = "v1.19.1"

func (e *env) publishEarlierVersion() {
	e.t.Helper()
	for _, program := range append(slices.Clone(karmadaPrograms), "karmada-agent", "karmada-scheduler-estimator") {
		image := "docker.io/karmada/" + string(program) + ":"
		e.retag(image+lab.KarmadaVersion, image+earlierVersion)
	}
}

// One install goes through all that could lose its data. Each stage starts from where the one before ended.
func TestCoreLifecycle(t *testing.T) {
	e := newLab(t, lab.Options{})
	e.karmadaConfig = filepath.Join(e.home, ".karmada", host, installNamespace, config.KubeconfigName)
	for _, stage := range []labCase{
		{"installs from a bundle, and continues after a kill", installFromBundleWithKill},
		{"status finds a webhook that cannot be reached", statusOfBrokenWebhook},
		{"a failed upgrade can be rolled back", upgradeAndGoBack},
		{"a killed upgrade is finished", upgradeWithKill},
		{"renewal keeps the data", renewAndKeepData},
		{"uninstall keeps the data, and data without keys waits for the user", uninstallAndLoseKeys},
		{"lost data is named, and accepted only when told", loseData},
		{"purge deletes data that etcd made after a loss", purgeAfterLoss},
		{"a rerun never replaces etcd on emptyDir", rerunOnEmptyDir},
	} {
		if !t.Run(stage.name, func(t *testing.T) { stage.run(e.in(t)) }) {
			return
		}
	}
}

func (e *env) wantDataKept() {
	e.t.Helper()
	e.wantAlive(karmada, "default", "configmap/precious")
}

func installFromBundleWithKill(e *env) {
	e.publishEarlierVersion()
	e.run(append([]string{"images", "save", "karmada.tar"}, e.flags("--karmada-version", earlierVersion)...)...)
	must(e.t, e.Preload(e.t.Context(), "node1", lab.PauseImage, lab.BusyBoxImage))
	e.stop(lab.RegistryService)
	install := []string{"install", "--yes", "--bundle", "karmada.tar", "--relay-image", lab.BusyBoxImage,
		"--kube-image-tag", lab.KubeVersion, "--etcd-image", lab.EtcdImage, "--karmada-webhook-replicas=2"}

	killed := e.start(install...)
	killed.waitStep("crds", event.StepRunning)
	killed.signal(syscall.SIGKILL)
	killed.wait()
	e.try("status").wantCode(1).wantText("has not finished")
	e.run(install...)
	e.wantVersion(earlierVersion)
	e.kubectl(karmada, "create", "configmap", "precious")
}

func statusOfBrokenWebhook(e *env) {
	e.kubectl(host, "-n", installNamespace, "patch", "service/karmada-webhook", "-p", `{"spec": {"selector": {"app": "nothing"}}}`)
	e.kubectl(host, "-n", installNamespace, "delete", "pods", "-l", "app=karmada-webhook") // to end the connections that are open
	e.kubectl(host, "-n", installNamespace, "rollout", "status", "deployment/karmada-webhook")
	e.eventually("status names the webhook", func() error {
		if problems := strings.Join(e.status().Problems, "\n"); !strings.Contains(problems, "a valid policy is not admitted") {
			return errors.New(problems)
		}
		return nil
	})
	e.run("install", "--yes")
	e.wantHealthy()
}

func upgradeAndGoBack(e *env) {
	e.retag(lab.BusyBoxImage, "docker.io/karmada/broken:v1")
	out := e.try("upgrade", "--yes", "--karmada-version", lab.KarmadaVersion, "--karmada-aggregated-apiserver-image", "docker.io/karmada/broken:v1")
	wantFailure(out.wantCode(1), string(config.NameAggregatedAPIServer))

	generations := func() string {
		return e.kubectl(host, "-n", installNamespace, "get", "deployments", "-o", "jsonpath={..generation}")
	}
	before := generations()
	for _, command := range []string{"install --yes", "certs renew --yes"} {
		e.try(strings.Fields(command)...).wantCode(3).wantText("has not finished", "upgrade --karmada-version "+earlierVersion)
	}
	e.wantSame("the Deployments' generations", before, generations())

	e.run("upgrade", "--yes", "--karmada-version", earlierVersion)
	e.wantVersion(earlierVersion)
	e.wantDataKept()
}

func upgradeWithKill(e *env) {
	killed := e.start("upgrade", "--yes", "--karmada-version", lab.KarmadaVersion)
	killed.waitStep(string(config.NameWebhook), event.StepRunning)
	killed.signal(syscall.SIGKILL)
	killed.wait()
	e.try("status").wantCode(1).wantText("upgrade to " + lab.KarmadaVersion + " has not finished")
	e.run("upgrade", "--yes")
	e.wantVersion(lab.KarmadaVersion)
	e.wantDataKept()
}

func renewAndKeepData(e *env) {
	pods, certificate := e.podIdentities(), e.servedCertificate()
	e.run("certs", "renew", "--yes")
	e.wantRolled(pods, append(slices.Clone(karmadaPrograms), config.NameAPIServer, config.NameKubeControllerManager)...)
	if e.servedCertificate().Equal(certificate) {
		e.t.Error("the API server has its old certificate")
	}
	e.wantDataKept()
}

func uninstallAndLoseKeys(e *env) {
	e.run("uninstall", "--yes")
	e.kubectl(host, "-n", installNamespace, "delete", "secret", state.RootsSecret)
	wantFailure(e.try("install", "--yes").wantCode(1), "etcd-data", "keys are gone")
	e.run("install", "--yes", "--etcd-orphaned-data=reuse")
	e.wantDataKept()
	e.run("uninstall", "--yes")
	e.run("install", "--yes", "--etcd-orphaned-data=wipe") // with the keys in place, it wipes nothing
	e.wantDataKept()
}

const etcdDirectory = "/var/lib/karmada-etcd-" + installNamespace

// emptyEtcdDirectory does what a cloud does when it replaces a node's disk, and restarts etcd.
func (e *env) emptyEtcdDirectory() {
	e.t.Helper()
	node := e.nodeOfEtcd(0)
	e.kubectl(host, "-n", installNamespace, "scale", "statefulset/etcd", "--replicas=0")
	e.kubectl(host, "-n", installNamespace, "delete", "pod/etcd-0", "--grace-period=1", "--ignore-not-found")
	e.onNode(node, "find", etcdDirectory, "-mindepth", "1", "-delete")
	e.kubectl(host, "-n", installNamespace, "scale", "statefulset/etcd", "--replicas=1")
	e.kubectl(host, "-n", installNamespace, "rollout", "status", "statefulset/etcd")
}

func (e *env) wantLossNamed() {
	e.t.Helper()
	const loss = "etcd has lost this install's data"
	e.eventually("status names the loss", func() error {
		report := e.status()
		if report.Healthy {
			e.t.Fatal("status calls an empty Karmada healthy")
		}
		if problems := strings.Join(report.Problems, "\n"); !strings.Contains(problems, loss) {
			return errors.New(problems)
		}
		return nil
	})
	if out := e.try("install", "--yes").wantText(loss, "--etcd-start-empty"); out.code == 0 {
		e.t.Fatalf("install accepts the loss: %s", out)
	}
}

func loseData(e *env) {
	e.emptyEtcdDirectory()
	e.wantLossNamed()
	e.kubectl(host, "-n", installNamespace, "delete", "pods", "-l", "app=karmada-apiserver", "--grace-period=1")
	e.wantLossNamed()

	e.run("install", "--yes", "--etcd-start-empty").wantText("Karmada starts empty")
	e.wantHealthy()
	e.kubectl(karmada, "create", "configmap", "precious")
	pods := e.podIdentities()
	e.run("install", "--yes", "--etcd-start-empty") // left in a script, the flag does nothing
	e.wantRolled(pods)
	e.wantDataKept()
}

func purgeAfterLoss(e *env) {
	e.emptyEtcdDirectory()
	e.wantLossNamed() // the flag of the run before was not stored
	e.run("uninstall", "--yes", "--purge-data").wantText("with its data and keys")
	e.wantNoEtcdData()
}

func (e *env) wantNoEtcdData() {
	e.t.Helper()
	e.wantSame("what etcd's directory holds", "", e.onNode("node1", "ls", "-A", etcdDirectory))
}

func rerunOnEmptyDir(e *env) {
	e.install("--etcd-storage-mode=emptyDir")
	e.kubectl(karmada, "create", "configmap", "precious")
	etcd := func(path string) string { return e.fieldOf(host, installNamespace, "pod/etcd-0", path) }
	uid := etcd("{.metadata.uid}")

	e.kubectl(host, "-n", installNamespace, "set", "resources", "statefulset/etcd", "--requests=cpu=77m")
	e.install()
	e.wantSame("etcd's pod after an edit", uid, etcd("{.metadata.uid}"))

	e.eventually("etcd's container is in back-off", func() error {
		if state := etcd("{.status.containerStatuses[0].state}"); strings.Contains(state, "running") {
			_, id, _ := strings.Cut(etcd("{.status.containerStatuses[0].containerID}"), "://")
			e.tryOnNode("node1", "ctr", "-n", "k8s.io", "tasks", "kill", "--signal=KILL", id)
		}
		if etcd("{.status.containerStatuses[0].restartCount}") == "0" || strings.Contains(etcd("{.status.containerStatuses[0].state}"), "running") {
			return errors.New("not yet")
		}
		return nil
	})
	e.install("--wait-component-ready-timeout=0")
	e.wantSame("etcd's pod after its back-off", uid, etcd("{.metadata.uid}"))
	e.wantDataKept()
}

//go:build e2e && linux

package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// wantReached fails unless the address that the run printed works at once.
func (e *env) wantReached(out *outcome) {
	e.t.Helper()
	if strings.Contains(out.stdout+out.stderr, "cannot reach its address") {
		e.t.Fatalf("the run could not reach the address: %s", out)
	}
	e.kubectl(karmada, "get", "clusters")
}

func TestCoreKindRestartsAndDeletesOnlyItsOwn(t *testing.T) {
	e := newKindLab(t, lab.Options{})
	out := e.install(kindFlags("--addons=descheduler")...).wantText("MiB of")
	e.wantReached(out)
	e.kubectl(karmada, "create", "configmap", "kept")
	e.wantHealthy()
	if _, err := os.Stat(filepath.Join(e.home, ".kube")); err == nil {
		t.Error("~/.kube was touched")
	}

	t.Log("a stopped node is named, and the printed command starts it with the stored settings")
	e.docker("stop", controlPlaneNode)
	stopped := e.try("status").wantCode(1).wantText("the kind cluster karmada is stopped")
	healed := e.paste(commandIn(t, stopped.stderr) + " --progress json").wantCode(0)
	e.wantReached(healed)
	if !slices.ContainsFunc(eventsOf[event.Step](healed), func(s event.Step) bool { return s.ID == "karmada-descheduler" && s.State == event.StepDone }) ||
		strings.Contains(healed.stdout, "Changing") {
		t.Errorf("the stored settings were not followed: %s", healed)
	}

	t.Log("a run right after a restart does not trust the status from before it")
	e.docker("restart", controlPlaneNode)
	e.wantReached(e.run("--yes", "--kind"))
	e.kubectl(karmada, "get", "configmap", "kept")
	e.wantHealthy()

	t.Log("only the flag deletes a cluster")
	file := e.writeFile("kind.yaml", "apiVersion: config.karmada.io/v1alpha1\nkind: KarmadaInitConfig\nspec: {hostCluster: {kind: true}}\n")
	e.run("uninstall", "--kind", "--dry-run").wantText("Deleted, with all their data", controlPlaneNode)
	e.try("uninstall", "--kind").wantCode(2).wantText("--yes")
	e.run("uninstall", "--yes", "--config", file).wantText("are kept")
	e.run("uninstall", "--yes")
	e.wantContainers(controlPlaneNode)

	t.Log("and it deletes no cluster of the user's, whatever its name")
	theirs := func(cluster string) {
		e.docker("create", "--name", cluster+"-control-plane", "--label=io.x-k8s.kind.cluster="+cluster, "--label=io.x-k8s.kind.role=control-plane", lab.NodeImage)
	}
	theirs("karmada-member1")
	e.try("--yes", "--kind-members=1").wantCode(3).wantText("no record of creating it")
	record, err := os.ReadFile(filepath.Join(filepath.Dir(e.kindKubeconfig(host)), "clusters.json"))
	must(t, err)
	e.run("uninstall", "--yes", "--kind")
	e.wantContainers("karmada-member1-control-plane")
	if volumes := e.docker("volume", "ls", "--quiet"); volumes != "" {
		t.Errorf("the data is still there, in %s", volumes)
	}
	e.run("uninstall", "--yes", "--kind").wantText("no kind cluster karmada to delete")
	theirs("karmada")
	e.writeFile(".karmada/kind-karmada/clusters.json", string(record))
	e.try("uninstall", "--yes", "--kind").wantCode(3).wantText("no record of creating them")
	e.wantContainers(controlPlaneNode + " karmada-member1-control-plane")
}

func TestKindCreation(t *testing.T) {
	e := newKindLab(t, lab.Options{})

	t.Run("what cannot work is refused before anything is created", func(t *testing.T) {
		e := e.in(t)
		taken, err := e.Listen("127.0.0.1:31000")
		must(t, err)
		defer taken.Close()
		e.tryInstall(kindFlags("--port=31000")...).wantCode(3).wantText("port 31000 is taken")
		e.tryInstall("--kind", "--kind-image=kindest/node:absent").wantCode(1).wantText("cannot download the node image", "manifest unknown")
		e.try("status", "--kind").wantCode(1).wantText("has not been created yet")
		e.try("--yes", "--kind-name=../up").wantCode(2).wantText("--kind-name")
		e.wantContainers("")
	})

	t.Run("on cgroup v1 an image counts by its contents", func(t *testing.T) {
		e := e.in(t)
		if e.docker("info", "--format={{.CgroupVersion}}") != "1" {
			t.Skip("this machine has cgroup v2, on which every node image runs")
		}
		e.tryInstall("--kind", "--kind-image=kindest/node:v1.35.0").wantCode(3).wantText("does not support cgroup v1")
		e.docker("run", "--name=edit", "--entrypoint=sh", lab.NodeImage, "-c", "echo v1.35.1 >/kind/version")
		e.docker("commit", "edit", "kindest/node:v1.30.0")
		e.docker("rm", "--volumes", "edit")
		e.tryInstall("--kind", "--kind-image=kindest/node:v1.30.0").wantCode(3).wantText("has Kubernetes v1.35.1")
		e.wantContainers("")
	})

	flags := kindFlags("--kind-workers=1", "--port=31000")
	p := e.startInstall(flags...)
	waitEvent(p, func(step event.Step) bool { return step.Detail == "Starting control-plane" })
	e.tryInstall(flags...).wantCode(3).wantText("another run is working on the kind cluster")
	p.signal(os.Interrupt)
	p.wait().wantCode(130)

	out := e.install(flags...).wantText("removing the nodes of an interrupted run")
	e.wantContainers(controlPlaneNode + " " + workerNode)
	e.wantReached(out)
	if address := e.restConfig(karmada).Host; address != "https://127.0.0.1:31000" {
		t.Errorf("Karmada is at %s", address)
	}

	t.Run("a rerun restarts nothing, and refuses other workers or ports", func(t *testing.T) {
		e := e.in(t)
		before := e.podIdentities()
		e.run("--yes", "--kind")
		e.wantRolled(before)
		e.tryInstall("--kind", "--port=31001").wantCode(3).wantText("does not map port 31001")
		e.tryInstall("--kind-workers=2").wantCode(3).wantText("has 1 workers")
		e.tryInstall("--kind-name=second", "--port=31000").wantCode(3).wantText("the kind cluster karmada maps it")
	})

	t.Run("the control-plane node is skipped because of its taint", func(t *testing.T) {
		e.in(t).run("images", "pull", "--addons=search").wantText(controlPlaneNode + " has the taint node-role.kubernetes.io/control-plane")
	})

	t.Run("a node that stays NotReady is shown, and is the cause", func(t *testing.T) {
		e := e.in(t)
		e.docker("exec", workerNode, "systemctl", "disable", "pod-network")
		e.docker("exec", workerNode, "rm", "/etc/cni/net.d/10-lab.conflist")
		e.docker("stop", workerNode)
		p := e.start("--yes", "--kind", "--wait-component-ready-timeout=100s") // the cause is shown once the wait has taken 45 s
		waitEvent(p, func(step event.Step) bool {
			return step.State == event.StepRunning && strings.Contains(step.Detail, "cni plugin not initialized")
		})
		failure := p.wait().wantCode(1).wantText("Started "+workerNode, "node "+workerNode+" is not Ready").result().Error
		e.paste(commandIn(t, failure.Hint)).wantCode(0).wantText("kubelet")
	})
}

func TestKindInPodmanBesideDocker(t *testing.T) {
	e := newKindLab(t, lab.Options{})
	must(t, e.AddPodman())
	choosing := *e
	choosing.environ = append(slices.Clone(e.environ), "KIND_EXPERIMENTAL_PROVIDER=podman")
	choosing.install(kindFlags("--kind-members=1")...)

	e.wantReached(e.run("--yes", "--kind").wantText("Members that are Ready: member1"))
	choosing.environ = append(choosing.environ, "KIND_EXPERIMENTAL_PROVIDER=docker")
	choosing.try("--yes", "--kind").wantCode(3).wantText("is in podman")
	e.wantContainers("")
	e.wantHealthy()

	e.run("uninstall", "--yes", "--kind").wantText("from podman")
	if left := e.containers("podman") + e.tool("podman", "volume", "ls", "--quiet"); left != "" {
		t.Errorf("Podman still has %s", left)
	}
}

func TestKindWizard(t *testing.T) {
	e := newKindLab(t, lab.Options{})
	term := e.onTerminal(e.flags(kindFlags("--kind-name=dev")...)...)
	term.sees("A new kind cluster").press(keyEnter).sees("How many member clusters?").press(keyDown, keyEnter)
	term.throughSetup().sees("dev-member1 is created first", "--kind-members=1").press(keyEnter)
	term.sees("Node image", "Cluster dev-member1").sees("✓ Done", "member1", "apply -f").press(keyEnter).exits(0)
	e.run("status").wantText("kind-dev", "member1")

	t.Log("the wizard's uninstall keeps the clusters, although --kind was given")
	term = e.onTerminal("--kind", "--kind-name=dev").sees("kind-dev/karmada-system", "healthy")
	term.press("X").sees("What should happen to").press(keyEnter).sees("Yes", "No").press("y")
	term.sees("✓ Done").press(keyEnter).exits(0)
	e.wantContainers("dev-control-plane dev-member1-control-plane")
}

func TestKindEncryptsItsBackups(t *testing.T) {
	e := newKindLab(t, lab.Options{})
	identity, err := age.GenerateX25519Identity()
	must(t, err)
	flags := kindFlags("--kind-workers=3", "--recipient", identity.Recipient().String())
	e.install(flags...)
	// The backup comes first, so the resize need not finish.
	resize := e.startInstall(append(flags, "--etcd-replicas=3")...)
	taken := waitEvent(resize, func(notice event.Notice) bool { return strings.HasPrefix(notice.Text, "A backup is in ") })
	resize.signal(os.Interrupt)
	resize.wait()
	content, err := os.ReadFile(strings.TrimSuffix(strings.Fields(taken.Text)[4], "."))
	must(t, err)
	if _, err := age.Decrypt(bytes.NewReader(content), identity); err != nil {
		t.Errorf("the backup is not encrypted to the recipient: %v", err)
	}
}

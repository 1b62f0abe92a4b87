//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/karmada-io/karmada/pkg/util/names"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestCoreRestore(t *testing.T) {
	e := newFleet(t, lab.Options{})
	const namespace = "shop"
	identity, err := age.GenerateX25519Identity()
	must(t, err)
	key := []string{"--identity", e.writeFile("key.txt", identity.String()+"\n")}
	e.stageEveryDifference(namespace, func() { e.run("backup", "old.backup", "--recipient", identity.Recipient().String()) })
	restore := append([]string{"restore", "old.backup", "--yes"}, key...)
	before, marks := e.onMembers(namespace, podsAfterBackup), e.marksOf(member1, namespace)+e.marksOf(member2, namespace)

	pods := e.podIdentities()
	e.wantBadBackupsRefused("old.backup", key)
	e.wantRolled(pods)

	e.emptyEtcdDirectory()
	e.wantListed(namespace, e.run(restore...).wantState("held"))
	if report := e.status(); !report.Held || report.Healthy || !report.API.Serving || len(report.Problems) != 1 {
		t.Errorf("while held, status says %+v", report)
	}
	for _, args := range [][]string{{"install", "--yes"}, {"upgrade", "--yes"}, {"certs", "renew", "--yes"}, {"certs", "rotate-ca", "--yes"}, e.joinArgs(member2), promoteAllArgs(namespace, member2)} {
		e.try(args...).wantCode(3).wantText("is held after a restore")
	}
	for _, args := range [][]string{{"unjoin", member2}, demoteArgs(namespace, "--all"), promoteAllArgs(namespace, member2)} {
		e.try(append(args, "--kubeconfig", e.karmadaConfig)...).wantCode(3).wantText("is held after a restore")
	}
	e.wantListed(namespace, e.try("resume", "--yes").wantCode(3).wantText("--keep-members", "--overwrite"))
	e.wantAgentLockedOut()
	e.wantSame("the members while held", before+marks, e.onMembers(namespace, podsAfterBackup)+e.marksOf(member1, namespace)+e.marksOf(member2, namespace))

	// Karmada does not notice a Work that goes missing during the hold, so resume must have it written again.
	fleet := e.onMembers("fleet", 1)
	e.kubectl(karmada, "-n", "karmada-es-"+member2, "delete", "work", names.GenerateWorkName("Deployment", "web", "fleet"), "--wait=false")
	e.run("resume", "--yes", "--keep-members").wantState("resumed")
	e.wantSame("the application that lost a Work", fleet, e.onMembers("fleet", 1))
	e.wantFleetWorks()
	e.wantSame("the members", before, e.onMembers(namespace, podsAfterBackup))
	e.wantControlPlaneMatches(namespace)
	e.wantNoRestarts()
}

func TestRestore(t *testing.T) {
	shared := newFleet(t, lab.Options{})
	t.Run("a lost directory, killed at every step", func(t *testing.T) {
		e := shared.in(t)
		e.kubectl(karmada, "create", "serviceaccount", "robot")
		token, before := e.kubectl(karmada, "create", "token", "robot", "--duration=24h"), e.onMembers("fleet", 1)
		passphrase := []string{"--passphrase-file", e.writeFile("passphrase.txt", "correct horse\r\n")}
		e.run(append([]string{"backup", "new.backup"}, passphrase...)...)
		if e.status().LastBackup.IsZero() {
			t.Error("status shows no backup")
		}
		// etcd goes on running on the deleted files.
		e.onNode("node1", "find", etcdDirectory, "-mindepth", "1", "-delete")
		e.killAtEveryStep(append([]string{"restore", "new.backup", "--yes"}, passphrase...), func(step string) {
			e.wantSame("the members after a kill in step "+step, before, e.onMembers("fleet", 1))
		}).wantState("resumed")
		e.kubectl(host, "-n", installNamespace, "delete", "pod/etcd-0")
		e.kubectl(host, "-n", installNamespace, "rollout", "status", "statefulset/etcd")
		e.run("install", "--yes")
		e.wantFleetWorks()
		must(t, e.tryToken(token))
		e.wantSame("the members", before, e.onMembers("fleet", 1))
	})
	t.Run("an old backup, resumed both ways and killed at every step", func(t *testing.T) {
		e := shared.in(t)
		const namespace = "shop"
		var file string
		e.wantFleetWorks() // so that the backup has the probe
		e.stageEveryDifference(namespace, func() { file = e.backUp("old.backup") })
		before := e.onMembers(namespace, podsAfterBackup)
		unchanged := func(step string) {
			e.wantSame("the members after a kill in step "+step, before, e.onMembers(namespace, podsAfterBackup))
		}
		e.wantListed(namespace, e.run("restore", file, "--yes").wantState("held").wantText("A backup is in"))
		e.killAtEveryStep([]string{"resume", "--yes", "--keep-members"}, unchanged)
		e.wantFleetWorks()
		unchanged("none")
		e.wantControlPlaneMatches(namespace)

		// On each member: the two that were staged, and the probe that wantFleetWorks has changed since.
		e.run("restore", file, "--yes").wantState("held").wantText("6 objects rolled back, 2 objects taken over")
		e.run("resume", "--yes", "--overwrite").wantState("resumed")
		e.wantFleetWorks()
		e.awaitOnMembers(namespace, "configmap/changed", "{.data}", `{"key":"one"}`)
		e.awaitOnMembers(namespace, "deployment/scaled", "{.spec.replicas}", "1")
		e.awaitOnMembers(namespace, "configmap/demoted", "{.data.key}", "one")
		e.awaitOnMembers(namespace, "configmap/deleted", "{.data.key}", "one")
		for _, member := range bothMembers {
			e.wantAlive(member, namespace, "configmap/half-deleted", "deployment/unbound", "configmap/needed", "deployment/created", "configmap/new")
		}
	})
	t.Run("a member that is down holds it", func(t *testing.T) {
		e := shared.in(t)
		e.run("resume", "--yes").wantText("is not held")
		file := e.backUp("down.backup")
		start := e.stop(lab.APIServerService(member2))
		e.run("restore", file, "--yes").wantState("held").wantText("member member2 cannot be compared")
		e.try("resume", "--yes", "--overwrite").wantCode(3).wantText("--ignore-member member2")
		e.run("resume", "--yes", "--overwrite", "--ignore-member", member2).wantState("resumed")
		start()
		e.wantFleetWorks()
	})
}

func TestRestoreOnAnotherHost(t *testing.T) {
	const secondHost = "member3"
	e := newFleet(t, lab.Options{Members: 3})
	e.kubectl(karmada, "create", "serviceaccount", "robot")
	token, before := e.kubectl(karmada, "create", "token", "robot", "--duration=24h"), e.onMembers("fleet", 1)
	file, oldAddress := e.backUp("move.backup"), e.status().API.Address
	oldKubeconfig, err := os.ReadFile(e.karmadaConfig)
	must(t, err)
	e.apply(secondHost, `{apiVersion: v1, kind: PersistentVolume, metadata: {name: manual}, spec: {storageClassName: manual,
  capacity: {storage: 5Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /var/lib/manual, type: DirectoryOrCreate}}}`)

	moved := *e
	moved.environ = append(slices.Clone(e.environ), "KUBECONFIG="+e.kubeconfig(secondHost))
	out := moved.run("restore", file, "--yes", "--etcd-storage-mode=PVC", "--storage-classes-name=manual").wantState("held").wantText("Stop that one", oldAddress)
	address := out.result().Outputs["endpoint"]
	if address == oldAddress {
		t.Fatalf("the address is still %s", address)
	}
	e.run("uninstall", "--yes", "--purge-data")
	moved.run("resume", "--yes").wantState("resumed").wantText("Stop that one")
	moved.wantFleetWorks()
	e.wantSame("the members", before, e.onMembers("fleet", 1))
	must(t, moved.tryToken(token))
	moved.karmadaConfig = e.writeFile("old.config", string(oldKubeconfig))
	moved.kubectl(karmada, "--server", address, "get", "clusters")

	e.install(unhurried)
	e.try("restore", file, "--yes").wantCode(3).wantText("holds another install", "--purge-data")
}

func TestRestoreWithOtherStorage(t *testing.T) {
	e := newLab(t, lab.Options{})
	external := append(e.startOwnEtcd(e.newOwnCA("own root", newCurveKey(t), nil)), "--external-etcd-key-prefix=/one")
	e.install(unhurried, "--etcd-storage-mode=emptyDir", "--failover") // each restore then writes through a webhook that has just started
	e.kubectl(karmada, "create", "configmap", "precious")
	e.tryInstall("--etcd-replicas=3").wantCode(3).wantText("on emptyDir, which cannot change", "restore FILE")
	move := func(name string, flags ...string) {
		file := e.backUp(name)
		e.kubectl(karmada, "create", "configmap", "later")
		e.run("restore", file, "--yes").wantState("resumed")
		e.wantSame("what was written after the backup", "", e.fieldOf(karmada, "default", "configmap/later", "{.metadata.name}"))
		e.run("uninstall", "--yes", "--purge-data")
		e.run(append([]string{"restore", file, "--yes"}, flags...)...).wantState("resumed")
		e.wantHealthy()
		e.kubectl(karmada, "get", "configmap", "precious")
	}
	move("emptydir.backup", external...)
	move("external.backup", "--external-etcd-servers=", "--external-etcd-key-prefix=", "--etcd-storage-mode=hostPath")
}

// podsAfterBackup is how many each member runs after stageEveryDifference.
const podsAfterBackup = 5

// stageEveryDifference has a backup taken, and then changes objects in every way that a restore could undo.
func (e *env) stageEveryDifference(namespace string, backUp func()) {
	e.t.Helper()
	halfDeleted := sentConfigMapYAML(namespace, "half-deleted", "one") + configMapYAML(namespace, "needed", "one") + deploymentYAML(namespace, "unbound", 1, "needed")
	e.apply(karmada, fleetYAML(namespace)+halfDeleted+configMapYAML(namespace, "changed", "one")+deploymentYAML(namespace, "same", 1, "changed")+deploymentYAML(namespace, "scaled", 1)+
		sentConfigMapYAML(namespace, "demoted", "one")+sentConfigMapYAML(namespace, "deleted", "one"))
	e.onMembers(namespace, 3)
	for _, name := range []string{"half-deleted", "demoted", "deleted"} {
		e.awaitOnMembers(namespace, "configmap/"+name, "{.data.key}", "one")
	}

	// With nothing there to finish them, the backup catches one deletion at its Works, and one at its binding.
	scale := func(replicas int) {
		e.kubectl(host, "-n", installNamespace, "scale", "deployment/karmada-controller-manager", fmt.Sprint("--replicas=", replicas))
		e.kubectl(member1, "-n", installNamespace, "scale", "deployment/karmada-agent", fmt.Sprint("--replicas=", replicas))
	}
	scale(0)
	e.kubectl(host, "-n", installNamespace, "wait", "pods", "-l", "app=karmada-controller-manager", "--for=delete", "--timeout=4m")
	e.kubectl(member1, "-n", installNamespace, "wait", "pods", "-l", "app=karmada-agent", "--for=delete", "--timeout=4m")
	e.kubectl(karmada, "-n", namespace, "delete", "configmap/half-deleted", "deployment/unbound")
	for _, member := range bothMembers {
		e.kubectl(karmada, "-n", "karmada-es-"+member, "delete", "work", names.GenerateWorkName("ConfigMap", "half-deleted", namespace), "--wait=false")
	}
	backUp()
	scale(1)
	for _, object := range []string{"configmap/half-deleted", "deployment/unbound", "configmap/needed"} {
		e.awaitOnMembers(namespace, object, "{.metadata.name}", "")
	}

	e.apply(karmada, halfDeleted+deploymentYAML(namespace, "scaled", 2)+configMapYAML(namespace, "new", "one")+deploymentYAML(namespace, "created", 1, "new"))
	e.kubectl(karmada, "-n", namespace, "patch", "configmap/changed", "-p", `{"data":{"key":"two","more":"one"}}`)
	e.kubectl(karmada, "-n", namespace, "delete", "configmap/deleted")
	e.run(demoteArgs(namespace, "configmap", "demoted")...)
	for _, member := range bothMembers {
		e.kubectl(member, "-n", namespace, "patch", "configmap/demoted", "-p", `{"data":{"key":"local"}}`)
	}
	e.awaitOnMembers(namespace, "configmap/changed", "{.data.key}", "two")
	e.awaitOnMembers(namespace, "configmap/half-deleted", "{.data.key}", "one")
	e.awaitOnMembers(namespace, "configmap/deleted", "{.data.key}", "")
}

// wantListed fails unless the output names exactly the differences of stageEveryDifference, for each member.
func (e *env) wantListed(namespace string, out *outcome) {
	e.t.Helper()
	text := out.stdout + out.stderr
	for _, line := range []string{
		"ConfigMap %s/changed: rolled back in data.key, data.more", "Deployment %s/scaled: rolled back in spec.replicas",
		"ConfigMap %s/demoted: taken over and rolled back in data.key", "ConfigMap %s/deleted: created again",
		"ConfigMap %s/half-deleted: left unmanaged", "Deployment %s/unbound: left unmanaged", "ConfigMap %s/needed: left unmanaged",
		"Deployment %s/created: left unmanaged", "ConfigMap %s/new: left unmanaged",
	} {
		if line = fmt.Sprintf(line, namespace); strings.Count(text, line) != len(bothMembers) {
			e.t.Fatalf("want %q once for each member, from\n%s", line, text)
		}
	}
	out.wantText("4 objects rolled back, 2 objects taken over, 2 objects created again and 10 objects left unmanaged")
}

// wantAgentLockedOut asks with the agent's own credentials.
func (e *env) wantAgentLockedOut() {
	e.t.Helper()
	e.tryKubectl(karmada, "-n", "karmada-es-"+member1, "get", "works", "--kubeconfig", e.agentKubeconfig(member1)).wantCode(1).wantText("forbidden")
}

func (e *env) wantControlPlaneMatches(namespace string) {
	e.t.Helper()
	e.wantSame("the templates", "changed=two half-deleted=one needed=one new=one created=1 same=1 scaled=2 unbound=1",
		e.kubectl(karmada, "-n", namespace, "get", "configmaps,deployments", "-o", "jsonpath={range .items[*]}{.metadata.name}={.data.key}{.spec.replicas} {end}"))
	e.wantSame("the policy of a template that took its members' change", "all", e.fieldOf(karmada, namespace, "deployment/scaled", `{.metadata.annotations.propagationpolicy\.karmada\.io/name}`))
	e.wantSame("the number of Works", "18", strconv.Itoa(len(e.worksIn("", namespace))))
}

func (e *env) wantBadBackupsRefused(file string, key []string) {
	e.t.Helper()
	content, err := os.ReadFile(filepath.Join(e.home, file))
	must(e.t, err)
	other, err := age.GenerateX25519Identity()
	must(e.t, err)
	e.try("backup", "plain.backup").wantCode(2).wantText("--no-encryption")
	e.run(append([]string{"restore", file, "--dry-run"}, key...)...).wantText("its checksum is right", "members: member1, member2")
	e.try("restore", file, "--yes").wantCode(3).wantText("is encrypted", "--identity")
	e.try("restore", file, "--yes", "--identity", e.writeFile("other.txt", other.String())).wantCode(3).wantText("does not decrypt")
	e.try(append([]string{"restore", e.writeFile("cut.backup", string(content[:len(content)-1])), "--yes"}, key...)...).wantCode(3).wantText("is damaged")
	e.try(append([]string{"restore", file, "--yes", "-n", "other"}, key...)...).wantCode(3).wantText("is of namespace")
}

// tryToken logs in to Karmada with a service account's token.
func (e *env) tryToken(token string) error {
	robot := rest.AnonymousClientConfig(e.restConfig(karmada))
	robot.BearerToken = token
	return kubernetes.NewForConfigOrDie(robot).Discovery().RESTClient().Get().AbsPath("/api").Do(e.t.Context()).Error()
}

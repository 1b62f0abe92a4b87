//go:build e2e && linux

package e2e

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/report"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestCoreEtcdMembers(t *testing.T) {
	e := newLab(t, lab.Options{Nodes: 3})
	e.install(unhurried)
	e.try("etcd", "replace", "etcd-0", "--yes").wantCode(3).wantText("only where several", "restore FILE")
	e.try("install", "--yes", "--etcd-replicas=5").wantCode(3).wantText("5 etcd members need a node each")
	e.try("upgrade", "--yes", "--etcd-replicas=3").wantCode(3).wantText("upgrade does not change the number")
	wantNoneLost := e.writeConstantly()

	automatic := e.run("install", "--yes", "--etcd-replicas=3").wantText("A backup is in", "only you can read it").result().Outputs["backup"]
	if info, err := os.Stat(automatic); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the automatic backup is %v, %v", info, err)
	}
	e.wantEtcdMembers(3)

	e.loseEtcdDisk(1)
	e.try("etcd", "replace", "etcd-2", "--yes").wantCode(3).wantText("has no quorum", "etcd-1 is not healthy")
	e.try("install", "--yes", "--etcd-replicas=5", "--ignore-checks=nodes").wantCode(3).wantText("etcd-1 is not healthy")
	e.try("status", "--progress=plain").wantCode(1).wantText("etcd replace etcd-1")
	e.run("etcd", "replace", "etcd-1", "--yes")
	e.wantEtcdMembers(3)

	leaver := e.nodeOfEtcd(2)
	e.run("install", "--yes", "--etcd-replicas=1")
	e.wantEtcdMembers(1)
	e.wantSame("what a removed member leaves", "", e.onNode(leaver, "ls", "-A", etcdDirectory))
	wantNoneLost()
}

func TestEtcdMembersKilledAtEveryStep(t *testing.T) {
	e := newFleet(t, lab.Options{Nodes: 4})
	before, wantNoneLost := e.onMembers("fleet", 1), e.writeConstantly()
	e.killAtEveryStep([]string{"install", "--yes", "--etcd-replicas=3"}, func(step string) {
		if step == "etcd-add-2" {
			e.try("certs", "renew", "--yes").wantCode(3).wantText("the change to 3 etcd members has not finished")
		}
	})
	e.wantEtcdMembers(3)
	pods := e.podIdentities()
	e.run("install", "--yes")
	e.wantRolled(pods)

	e.loseEtcdDisk(0)
	e.killAtEveryStep([]string{"etcd", "replace", "etcd-0", "--yes"}, func(string) {})
	e.wantEtcdMembers(3)

	// The other pods leave the node first, or they would wait five minutes to be evicted.
	lost := e.nodeOfEtcd(2)
	e.kubectl(host, "drain", lost, "--pod-selector=app!=etcd", "--ignore-daemonsets", "--force", "--delete-emptydir-data")
	e.stop(lost)
	e.kubectl(host, "wait", "node/"+lost, "--for=condition=Ready=Unknown", "--timeout=4m")
	e.run("etcd", "replace", "etcd-2", "--yes").wantText("It moves from node " + lost)
	e.wantEtcdMembers(3)
	e.kubectl(host, "delete", "node", lost)
	wantNoneLost()

	// Two of three are lost, so only a restore helps.
	file := e.backUp("three.backup")
	e.loseEtcdDisk(1)
	e.loseEtcdDisk(2)
	e.try("etcd", "replace", "etcd-1", "--yes").wantCode(3).wantText("has no quorum", "restore FILE")
	e.run("restore", file, "--yes").wantState("resumed")
	e.wantEtcdMembers(3)

	wantNoneLost = e.writeConstantly()
	e.killAtEveryStep([]string{"install", "--yes", "--etcd-replicas=1"}, func(string) {})
	e.wantEtcdMembers(1)
	wantNoneLost()
	e.wantFleetWorks()
	e.wantSame("the members", before, e.onMembers("fleet", 1))
	e.run("uninstall", "--yes", "--purge-data").wantText("with its data and keys")
	e.wantSame("the volumes", "", e.kubectl(host, "get", "pv", "-o=name"))
}

func TestEtcdGrowsToFiveOnClaims(t *testing.T) {
	e := newLab(t, lab.Options{Nodes: 5})
	for n := 1; n <= 6; n++ { // the sixth is what a provisioner would make for the replacement
		e.apply(host, fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk%[1]d}, spec: {storageClassName: manual,
  capacity: {storage: %[2]dGi}, accessModes: [ReadWriteOnce], hostPath: {path: /var/lib/disk%[1]d, type: DirectoryOrCreate},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node%[3]d]}]}]}}}}`, n, 4+n, min(n, 5)))
	}
	e.install(unhurried, "--etcd-storage-mode=PVC", "--storage-classes-name=manual", "--etcd-replicas=3")
	wantNoneLost := e.writeConstantly()
	e.run("install", "--yes", "--etcd-replicas=5")
	e.wantEtcdMembers(5)
	e.run("etcd", "replace", "etcd-4", "--yes").wantText("Claim etcd-data-etcd-4 is deleted")
	e.run("install", "--yes", "--etcd-replicas=3")
	e.wantEtcdMembers(3)
	wantNoneLost()
}

func (e *env) nodeOfEtcd(member int) string {
	e.t.Helper()
	return e.fieldOf(host, installNamespace, "pod/"+manifests.Builder{}.EtcdMember(member), "{.spec.nodeName}")
}

// loseEtcdDisk leaves only a damaged log in a member's directory, and restarts its pod. With an empty one, a former leader may rejoin by itself.
func (e *env) loseEtcdDisk(member int) {
	e.t.Helper()
	e.onNode(e.nodeOfEtcd(member), "sh", "-c", `cd "$0" && find . -type f -delete && echo damaged >member/wal/0000000000000000-0000000000000000.wal`, etcdDirectory)
	e.kubectl(host, "-n", installNamespace, "delete", "pod/"+manifests.Builder{}.EtcdMember(member), "--grace-period=1")
	e.eventually("the member fails", func() error {
		if restarts := e.fieldOf(host, installNamespace, "pod/"+manifests.Builder{}.EtcdMember(member), "{.status.containerStatuses[0].restartCount}"); restarts == "" || restarts == "0" {
			return errors.New("it has not restarted")
		}
		return nil
	})
}

func (e *env) wantEtcdMembers(count int) {
	e.t.Helper()
	var found report.Status
	e.eventually("the install is healthy", func() error { // a controller may have lost its Lease in an election
		if found = e.status(); !found.Healthy {
			return errors.New(strings.Join(found.Problems, "; "))
		}
		return nil
	})
	nodes := sets.New[string]()
	for _, health := range found.Etcd {
		if nodes.Insert(e.fieldOf(host, installNamespace, "pod/"+health.Name, "{.spec.nodeName}")); health.DatabaseBytes == 0 || health.QuotaBytes != 2<<30 {
			e.t.Errorf("status says %+v", health)
		}
	}
	if claims := strings.Fields(e.kubectl(host, "-n", installNamespace, "get", "pvc", "-o=name")); len(nodes) != count || len(claims) != count {
		e.t.Fatalf("want %d members, but they are on %v with %v", count, sets.List(nodes), claims)
	}
}

func TestWizardTurnsATrialIntoProduction(t *testing.T) {
	e := newLab(t, lab.Options{Nodes: 3})
	e.install(unhurried)
	term := e.onTerminal().sees("is healthy").press("s")
	term.sees("What is this Karmada for?").press(keyDown).sees("› Production").press(keyEnter)
	for _, question := range []string{"How will you reach", "Where do the images", "Any addons?", "Should workloads move"} {
		term.sees(question).press(keyEnter)
	}
	term.sees("etcd goes from 1 to 3 members", "Enter: Apply").press(keyEnter).sees("running and verified", "finish").press(keyEnter).sees("all keys").press("q").exits(0)
	e.wantEtcdMembers(3)
}

//go:build e2e && linux

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestReleasedInstallKeepsWorking(t *testing.T) {
	binary, err := lab.BuildReleased(t.Context(), lab.FirstRelease, t.TempDir())
	must(t, err)
	e := newLab(t, lab.Options{Members: 1, MemberNodes: 1})
	released := func(args ...string) { e.spawn(e.command(binary, args...)).wait().wantCode(0) }
	released(append([]string{"install", "--yes"}, e.flags("--addons", "descheduler", "--karmada-version", lab.KarmadaVersion)...)...)
	join := e.joinArgs(member1, "--mode", "pull", "--estimator")
	released(join...)
	e.apply(member1, namespaceYAML("shop")+configMapYAML("shop", "settings", "one")+deploymentYAML("shop", "web", 1, "settings"))
	workload, promote := e.runningPods("shop", "web"), promoteArgs("deploy", "web", "shop", "-d")
	released(promote...)
	allPods := func() string {
		const identity = "{.metadata.uid} {.status.containerStatuses[0].restartCount}"
		return e.listing(host, "pods", "/karmada-", identity) + e.listing(host, "pods", "/etcd-0", identity) + e.runningPods(installNamespace, "karmada-agent")
	}
	e.wantHealthy()
	pods := allPods()

	e.run("install", "--yes")
	e.run(join...)
	e.wantSame("the pods", pods, allPods())
	policies := strings.Join(e.policiesFor(propagationKinds, "shop"), ", ")
	e.run(promote...).wantText("Deployment shop/web: skip, already promoted", "-deps: reuse")
	e.run(promoteAllArgs("shop", member1)...).wantText("Nothing was left to promote")
	e.wantSame("the released version's policies", policies, strings.Join(e.policiesFor(propagationKinds, "shop"), ", "))
	e.run(demoteArgs("shop", "--all")...)
	e.wantNothingInKarmada("shop")
	e.wantSame("the promoted pods", workload, e.runningPods("shop", "web"))

	limits := func() string {
		return fmt.Sprint(strings.Count(e.kubectl(host, "-n", installNamespace, "get", "deployments", "-o", "jsonpath={.items[*].spec.template.spec.containers[0].command}"), "--kube-api-qps"))
	}
	e.wantSame("the components with the newer request limits, before an upgrade", "0", limits())
	e.run("upgrade", "--yes").wantText("Defaults that change")
	e.wantSame("the same after it", "2", limits())
	e.apply(karmada, "{apiVersion: v1, kind: Service, metadata: {namespace: default, name: six}, spec: {ipFamilies: [IPv6], ports: [{port: 80}]}}")

	identity := e.fieldOf(karmada, "", "namespace/kube-system", "{.metadata.uid}")
	if record := e.fieldOf(host, installNamespace, "configmap/"+state.Name, "{.data}"); !strings.Contains(record, identity) {
		t.Errorf("the rerun did not record the data's identity, %s: %s", identity, record)
	}
	e.emptyEtcdDirectory()
	e.wantLossNamed()
}

// The second release has encrypted only the Secrets themselves, and given its roles every namespace.
func TestLeaksOfAReleasedInstallAreClosed(t *testing.T) {
	binary, err := lab.BuildReleased(t.Context(), lab.SecondRelease, t.TempDir())
	must(t, err)
	e := newLab(t, lab.Options{Members: 1})
	released := func(args ...string) string { return e.spawn(e.command(binary, args...)).wait().wantCode(0).stdout }
	settings := e.flags(append(e.previousRelease(), "--config", e.writeFile("karmada.yaml", encryptedSettings))...)
	released(append([]string{"install", "--yes"}, settings...)...)
	released(e.joinArgs(member1)...)
	e.karmadaConfig = e.writeFile("admin.config", released("kubeconfig"))
	editor := e.writeFile("ci.config", released("kubeconfig", "--user", "ci", "--role", "edit"))
	e.propagateSecret()
	e.eventuallyShows("yes", karmada, "auth", "can-i", "get", "secrets", "-n", "karmada-cluster", "--kubeconfig", editor)
	if len(e.plainInEtcd()) != 2 {
		t.Fatalf("the test sees only these in etcd's database: %v", e.plainInEtcd())
	}
	released("backup", "old.backup", "--no-encryption")

	wantClosed := func() {
		t.Helper()
		e.wantNothingPlainInEtcd()
		e.wantOutsideKarmadasNamespaces(editor)
		e.wantAllowed(editor, true, "create deployments -n default")
	}
	// The file names no version, so the install keeps its own.
	unversioned := []string{"--config", "karmada.yaml", "--etcd-image", lab.EtcdImage}
	if out := e.tryDiff(unversioned...).wantCode(1).wantText("RoleBinding default/karmada-install:user:ci"); strings.Contains(out.stdout, "Drift") {
		t.Errorf("what this release changes is called drift: %s", out)
	}
	e.run(append([]string{"install", "--yes"}, unversioned...)...).wantChanged(true).wantText("no longer reach Karmada's own namespaces")
	e.wantVersion(lab.PreviousVersion)
	wantClosed()
	e.run("install", "--yes").wantChanged(false)
	e.spawn(e.command(binary, "install", "--yes")).wait().wantCode(3).wantText("A newer karmada-install wrote it")

	e.run("restore", "old.backup", "--yes").wantState("resumed")
	wantClosed()
}

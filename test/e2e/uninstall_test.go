//go:build e2e && linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestUninstall(t *testing.T) {
	e := newLab(t, lab.Options{Members: 1})
	e.run("uninstall", "--yes").wantText("nothing made by karmada-install")

	e.install("--addons", "descheduler")
	e.stockJoin()
	e.kubectl(karmada, "create", "configmap", "precious")
	first, err := os.ReadFile(e.karmadaConfig)
	must(t, err)
	oldKubeconfig := e.writeFile("old.config", string(first))
	bystander := filepath.Join(filepath.Dir(e.karmadaConfig), "notes.txt")
	must(t, os.WriteFile(bystander, nil, 0o600))
	holds := func(kinds string) string { return e.kubectl(host, "-n", installNamespace, "get", kinds, "-o", "name") }

	pods := e.podIdentities()
	e.run("uninstall", "--dry-run").wantText("karmada-descheduler", "still joined: member1", "Kept", etcdDirectory)
	e.try("uninstall").wantCode(2).wantText("--yes")
	e.wantRolled(pods)

	t.Run("keeps data and keys, so the old kubeconfig finds the old objects", func(t *testing.T) {
		e := e.in(t)
		e.run("uninstall", "--yes").wantText("still joined: member1")
		if left := holds("all,leases,poddisruptionbudgets"); left != "" {
			t.Errorf("left behind: %s", left)
		}
		if secrets := holds("secrets"); strings.Count(secrets, "secret/") != 2 {
			t.Errorf("the Secrets left are %s", secrets)
		}
		e.try("status").wantCode(1)

		e.run("--yes")
		e.karmadaConfig = oldKubeconfig
		e.kubectl(karmada, "get", "configmap/precious", "cluster/member1")
		if addons := e.wantHealthy().Addons; len(addons) != 1 {
			t.Errorf("the addons are %v", addons)
		}
	})

	t.Run("purges, but leaves what is not ours", func(t *testing.T) {
		e := e.in(t)
		e.kubectl(host, "-n", installNamespace, "create", "configmap", "neighbour")
		e.run("uninstall", "--yes", "--purge-data").wantText("ConfigMap neighbour")
		if left := holds("all,secrets,leases,configmaps"); left != "configmap/kube-root-ca.crt\nconfigmap/neighbour" {
			t.Errorf("left behind: %s", left)
		}
		if entries, err := os.ReadDir(e.NodePath("node1", etcdDirectory)); err != nil || len(entries) > 0 {
			t.Errorf("etcd's directory holds %v (%v)", entries, err)
		}
		if entries, err := os.ReadDir(filepath.Dir(bystander)); err != nil || len(entries) != 1 || entries[0].Name() != "notes.txt" {
			t.Errorf("the data directory holds %v (%v)", entries, err)
		}
	})

	t.Run("installs empty afterwards, and then takes its own namespace along", func(t *testing.T) {
		e := e.in(t)
		e.install()
		if out := e.tryKubectl(karmada, "get", "configmap", "precious"); !strings.Contains(out.stderr, "NotFound") {
			t.Errorf("an old object survived the purge: %s", out)
		}
		e.kubectl(host, "-n", installNamespace, "delete", "configmap", "neighbour")
		e.run("uninstall", "--yes", "--purge-data")
		if out := e.tryKubectl(host, "get", "namespace", installNamespace); !strings.Contains(out.stderr, "NotFound") {
			t.Errorf("the namespace is still there: %s", out)
		}
	})
}

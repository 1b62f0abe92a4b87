//go:build e2e && linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// TestCoreScheduledBackup runs the manual's CronJob, and restores its file through a pipe.
func TestCoreScheduledBackup(t *testing.T) {
	e := newLab(t, lab.Options{Members: 1})
	identity, err := age.GenerateX25519Identity()
	must(t, err)
	key := e.writeFile("key.txt", identity.String())
	e.install("--backup-recipients", identity.Recipient().String(), "--backup-max-age=1s", unhurried)
	e.run(e.joinArgs(member1, "--estimator")...)
	e.try("status").wantCode(1).wantText("no backup has been taken")
	e.run("install", "--yes", "--backup-max-age=26h")
	e.try("backup", "plain.backup", "--no-encryption").wantCode(2).wantText("encrypts every backup")
	e.kubectl(karmada, "create", "configmap", "precious")

	manual, err := os.ReadFile(filepath.Join(lab.Checkout(), "docs", "recovery.md"))
	must(t, err)
	_, manifests, _ := strings.Cut(string(manual), "```yaml\n")
	manifests, _, _ = strings.Cut(manifests, "```")
	const image = "docker.io/lab/karmada-install:test"
	built, err := lab.InstallerImage(installerBinary(t))
	must(t, err)
	e.push(image, built)
	e.onNode("node1", "mkdir", "-p", "-m", "777", "/var/backups")
	e.apply(host, `{apiVersion: v1, kind: PersistentVolume, metadata: {name: backups}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /var/backups}}}`)
	e.apply(host, strings.NewReplacer("ghcr.io/karmada-install/karmada-install:latest", image, `"14"`, `"2"`, "karmada-install-certs]", "karmada-install-certs, member1-kubeconfig]").Replace(manifests))
	directory := e.Path("nodes", "node1", "var", "backups")
	const other = "karmada-00000000-20200101-000000.backup"
	must(t, os.WriteFile(filepath.Join(directory, other), nil, 0o600))
	for _, job := range []string{"one", "two", "three"} {
		e.kubectl(host, "-n", installNamespace, "create", "job", job, "--from=cronjob/karmada-backup")
		e.kubectl(host, "-n", installNamespace, "wait", "--for=condition=Complete", "job/"+job, "--timeout=4m")
	}
	files, err := filepath.Glob(filepath.Join(directory, "*"))
	if len(files) != 3 || filepath.Base(files[0]) != other || e.status().LastBackup.IsZero() {
		t.Fatalf("the directory has %v (%v), and status knows of a backup at %v", files, err, e.status().LastBackup)
	}
	shell := func(line string) *outcome {
		return e.spawn(e.command("sh", "-ec", line, installerBinary(t), key, files[2])).wait()
	}
	shell(`"$0" backup - | "$0" restore - --identity "$1" --dry-run`).wantCode(0).wantText("is a complete backup")

	e.run("uninstall", "--yes", "--purge-data")
	shell(`cat "$2" | "$0" restore - --identity "$1" --yes ` + unhurried).wantCode(0)
	e.karmadaConfig = e.run("resume", "--yes", unhurried).result().Outputs["kubeconfig"]
	e.kubectl(karmada, "get", "configmap", "precious")
	e.kubectl(host, "-n", installNamespace, "rollout", "status", "deployment/karmada-scheduler-estimator-member1", "--timeout=4m")
	e.wantHealthy()
}

//go:build e2e && linux

package e2e

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestEtcdAtItsQuota(t *testing.T) {
	e := newLab(t, lab.Options{})
	e.install(unhurried, "--etcd-extra-args=--quota-backend-bytes=25000000", "--etcd-extra-args=--log-level=warn")
	e.kubectl(karmada, "create", "configmap", "precious")

	e.fillEtcd()
	e.try("status", "--progress=plain").wantCode(1).wantText("in use", "has reached its quota", "etcd defrag", "--quota-backend-bytes=")
	e.try("install", "--yes").wantCode(3).wantText("etcd has reached its quota", "etcd defrag")
	e.kubectl(karmada, "delete", "configmaps", "-l", "filler", "--wait=false")
	backups := filepath.Join(filepath.Dir(e.karmadaConfig), "backups")
	must(t, os.MkdirAll(backups, 0o700))
	for day := range 5 {
		must(t, os.WriteFile(filepath.Join(backups, fmt.Sprintf("2020010%d-120000-before-defrag.backup", day+1)), nil, 0o600))
	}
	e.run("etcd", "defrag", "--yes").wantText("accepts writes")
	if kept, err := os.ReadDir(backups); err != nil || len(kept) != 5 {
		t.Errorf("%d automatic backups are kept, not 5: %v", len(kept), err)
	}
	e.kubectl(karmada, "create", "configmap", "after-defrag")
	if report := e.status(); report.Etcd[0].DatabaseBytes > 10<<20 || report.Etcd[0].InUseBytes == 0 || report.Etcd[0].NoSpace {
		t.Errorf("after the defragmentation, status says %+v", report.Etcd)
	}

	e.fillEtcd()
	_, raise, _ := strings.Cut(e.status().Problems[0], "to raise the quota, run: ")
	e.paste(raise).wantCode(0)
	e.kubectl(karmada, "create", "configmap", "after-raise")
	e.wantAlive(karmada, "default", "configmap/precious", "configmap/after-defrag")
	if command := e.fieldOf(host, installNamespace, "pod/etcd-0", "{.spec.containers[0].command}"); !strings.Contains(command, "--log-level=warn") {
		t.Errorf("etcd has lost an argument: %s", command)
	}
	e.eventually("the install is healthy", func() error { // the controllers could not renew their Leases
		if report := e.status(); !report.Healthy {
			return errors.New(strings.Join(report.Problems, "; "))
		}
		return nil
	})
}

func (e *env) fillEtcd() {
	e.t.Helper()
	configMaps, filler := e.client(karmada).CoreV1().ConfigMaps("default"), make([]byte, 900<<10)
	_, _ = rand.Read(filler)
	for range 100 {
		meta := metav1.ObjectMeta{GenerateName: "filler-", Labels: map[string]string{"filler": "yes"}}
		_, err := configMaps.Create(e.t.Context(), &corev1.ConfigMap{ObjectMeta: meta, BinaryData: map[string][]byte{"v": filler}}, metav1.CreateOptions{})
		if err != nil && strings.Contains(err.Error(), "database space exceeded") {
			return
		}
		must(e.t, err)
	}
	e.t.Fatal("etcd takes more than its quota")
}

package reconcile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/controlplanetest"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kube"
)

func installWithKeys(t *testing.T, directory string) *controlplane.Installation {
	t.Helper()
	request := controlplane.Request{Config: config.Default(), Host: &kube.Cluster{}}
	request.Config.DataPath, request.Config.PKIPath = directory, filepath.Join(directory, "pki")
	return controlplane.New("install", request, nil, controlplanetest.Keys(t))
}

func TestFilesOfAnotherInstallAreKeptAsBackups(t *testing.T) {
	directory := t.TempDir()
	write := func(in *controlplane.Installation) (backups []string) {
		if err := writeFiles(in, func(event.Body) {}); err != nil {
			t.Fatal(err)
		}
		backups, _ = filepath.Glob(filepath.Join(directory, "*.bak"))
		return backups
	}
	first := installWithKeys(t, directory)
	if backups := append(write(first), write(first)...); len(backups) > 0 {
		t.Errorf("an install made backups of its own files: %v", backups)
	}
	if keys, _ := filepath.Glob(filepath.Join(directory, "pki", "*ca.key")); len(keys) > 0 {
		t.Errorf("CA keys left the cluster: %v", keys)
	}

	backups := write(installWithKeys(t, directory))
	if len(backups) != 1 {
		t.Fatalf("the backups are %v", backups)
	}
	if kept, _ := os.ReadFile(backups[0]); string(kept) != string(first.Manifests().AdminKubeconfig()) {
		t.Error("the first install's kubeconfig is lost")
	}
	if cas, _ := filepath.Glob(filepath.Join(directory, "pki", "ca.crt.*.bak")); len(cas) != 1 {
		t.Error("the first install's CA certificate is lost")
	}
}

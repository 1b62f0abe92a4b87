package controlplane

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/event"
)

func reconcilerWithKeys(t *testing.T, directory string) *Reconciler {
	t.Helper()
	s := &Reconciler{Installation: Unopened("install", Request{Config: config.Default()})}
	s.DataDir, s.Config.PKIPath = directory, filepath.Join(directory, "pki")
	var err error
	if s.keys, err = s.keys.WithRoots(time.Hour, time.Now()); err != nil {
		t.Fatal(err)
	}
	if s.keys, err = s.keys.WithLeaves(s.Manifests().Leaves(), false, time.Hour, time.Now()); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestFilesOfAnotherInstallAreKeptAsBackups(t *testing.T) {
	directory := t.TempDir()
	write := func(s *Reconciler) (backups []string) {
		if err := s.writeFiles(func(event.Body) {}); err != nil {
			t.Fatal(err)
		}
		backups, _ = filepath.Glob(filepath.Join(directory, "*.bak"))
		return backups
	}
	first := reconcilerWithKeys(t, directory)
	if backups := append(write(first), write(first)...); len(backups) > 0 {
		t.Errorf("an install made backups of its own files: %v", backups)
	}
	if keys, _ := filepath.Glob(filepath.Join(directory, "pki", "*ca.key")); len(keys) > 0 {
		t.Errorf("CA keys left the cluster: %v", keys)
	}

	backups := write(reconcilerWithKeys(t, directory))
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

package steps

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/event"
)

func sessionWithKeys(t *testing.T, folder string) *session {
	t.Helper()
	s := newSession("install", Request{Config: config.Default()})
	s.dataDir, s.config.PKIPath = folder, filepath.Join(folder, "pki")
	var err error
	if s.keys, err = s.keys.WithRoots(time.Hour, time.Now()); err != nil {
		t.Fatal(err)
	}
	if s.keys, err = s.keys.WithLeaves(s.plan().Leaves(), false, time.Hour, time.Now()); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestFilesOfAnotherInstallAreSetAside(t *testing.T) {
	folder := t.TempDir()
	write := func(s *session) (backups []string) {
		if err := s.writeFiles(func(event.Body) {}); err != nil {
			t.Fatal(err)
		}
		backups, _ = filepath.Glob(filepath.Join(folder, "*.bak"))
		return backups
	}
	first := sessionWithKeys(t, folder)
	if backups := append(write(first), write(first)...); len(backups) > 0 {
		t.Errorf("an install set its own files aside: %v", backups)
	}
	if keys, _ := filepath.Glob(filepath.Join(folder, "pki", "*ca.key")); len(keys) > 0 {
		t.Errorf("CA keys left the cluster: %v", keys)
	}

	backups := write(sessionWithKeys(t, folder))
	if len(backups) != 1 {
		t.Fatalf("the backups are %v", backups)
	}
	if kept, _ := os.ReadFile(backups[0]); string(kept) != string(first.plan().AdminKubeconfig()) {
		t.Error("the first install's kubeconfig is lost")
	}
	if cas, _ := filepath.Glob(filepath.Join(folder, "pki", "ca.crt.*.bak")); len(cas) != 1 {
		t.Error("the first install's CA certificate is lost")
	}
}

package backup

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyOldAutomaticBackupsArePruned(t *testing.T) {
	directory, names := t.TempDir(), []string{"20200101-000000-before-upgrade.backup", "20200101-000001-before-resize.backup", "0-mine.backup"}
	for n := range keptBackups {
		names = append(names, fmt.Sprintf("20210101-00000%d-before-rotation-end.backup", n))
	}
	for _, name := range names {
		if err := os.WriteFile(filepath.Join(directory, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := prune(filepath.Join(directory, names[len(names)-1]), automaticBackupName, keptBackups); err != nil {
		t.Fatal(err)
	}
	for i, name := range names {
		if _, err := os.Stat(filepath.Join(directory, name)); (err == nil) != (i >= 2) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTheNewBackupStaysWhenTheClockHasGoneBack(t *testing.T) {
	directory := t.TempDir()
	newest, later := filepath.Join(directory, "20200101-000000-before-upgrade.backup"), filepath.Join(directory, "20990101-000000-before-upgrade.backup")
	if err := errors.Join(os.WriteFile(newest, nil, 0o600), os.WriteFile(later, nil, 0o600), prune(newest, automaticBackupName, 1)); err != nil {
		t.Fatal(err)
	}
	if left, _ := filepath.Glob(filepath.Join(directory, "*")); len(left) != 1 || left[0] != newest {
		t.Errorf("%v are left", left)
	}
}

func TestAFailedBackupLeavesTheEarlierOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "karmada.backup")
	if err := os.WriteFile(path, []byte("earlier"), 0o600); err != nil {
		t.Fatal(err)
	}
	err := toFile(path)(func(w io.Writer) error {
		_, err := io.WriteString(w, "half")
		return errors.Join(err, errors.New("etcd is gone"))
	})
	content, _ := os.ReadFile(path)
	if entries, _ := os.ReadDir(filepath.Dir(path)); err == nil || string(content) != "earlier" || len(entries) != 1 {
		t.Errorf("%v leaves %q among %v", err, content, entries)
	}
}

package backup

import (
	"fmt"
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
	pruneBackups(directory)
	for i, name := range names {
		if _, err := os.Stat(filepath.Join(directory, name)); (err == nil) != (i >= 2) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

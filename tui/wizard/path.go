package wizard

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/karmada-install/karmada-install/internal/config"
)

// completePath extends a path as far as all its matches agree, as a shell does. With several, it also returns their names.
func completePath(typed string) (completed string, matches []string) {
	directory, begun := filepath.Split(typed)
	entries, _ := os.ReadDir(cmp.Or(config.ExpandHome(directory), "."))
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, begun) || begun == "" && strings.HasPrefix(name, ".") {
			continue
		}
		if info, err := os.Stat(filepath.Join(config.ExpandHome(directory), name)); err == nil && info.IsDir() {
			name += string(filepath.Separator)
		}
		matches = append(matches, name)
	}
	if len(matches) == 0 {
		return typed, nil
	}
	shared := []rune(matches[0])
	for slices.ContainsFunc(matches, func(name string) bool { return !strings.HasPrefix(name, string(shared)) }) && len(shared) > 0 {
		shared = shared[:len(shared)-1]
	}
	if len(matches) == 1 {
		matches = nil
	}
	return directory + cmp.Or(string(shared), begun), matches
}

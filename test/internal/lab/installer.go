//go:build linux

package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Installer returns the binary under test: $KARMADA_INSTALL_BIN, or else a fresh
// build of this checkout.
func Installer() (string, error) {
	if given := os.Getenv("KARMADA_INSTALL_BIN"); given != "" {
		return filepath.Abs(given)
	}
	binary := filepath.Join(Checkout(), "bin", "karmada-install")
	build := exec.Command("go", "build", "-C", Checkout(), "-ldflags", "-s -w", "-o", binary, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	return binary, run(build)
}

// The commits of the releases, by the format of the state that they write.
const (
	FirstRelease  = "8ec1803"
	SecondRelease = "c2031b9"
)

// BuildReleased builds one of those in an empty directory, and returns the program's path.
func BuildReleased(ctx context.Context, commit, directory string) (string, error) {
	build := exec.CommandContext(ctx, "sh", "-ec", `git -C "$0" archive "$1" | tar -x; CGO_ENABLED=0 go build -ldflags '-s -w' -o released .`, Checkout(), commit)
	build.Dir = directory
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build commit %s, which a shallow clone lacks: %w\n%s", commit, err, out)
	}
	return filepath.Join(directory, "released"), nil
}

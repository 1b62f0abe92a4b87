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

// releasedCommit is the first release, which wrote state format 1.
const releasedCommit = "8ec1803"

// BuildReleased builds that release in an empty directory, and returns the program's path.
func BuildReleased(ctx context.Context, directory string) (string, error) {
	build := exec.CommandContext(ctx, "sh", "-ec", `git -C "$0" archive "$1" | tar -x; CGO_ENABLED=0 go build -ldflags '-s -w' -o released .`, Checkout(), releasedCommit)
	build.Dir = directory
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build commit %s, which a shallow clone lacks: %w\n%s", releasedCommit, err, out)
	}
	return filepath.Join(directory, "released"), nil
}

//go:build linux

package lab

import (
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

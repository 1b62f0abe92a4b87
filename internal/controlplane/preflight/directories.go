package preflight

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

func (s Subject) dataDirectories(context.Context) []fault.Finding {
	var findings []fault.Finding
	for _, directory := range [][2]string{{"--karmada-data", s.DataDir}, {"--karmada-pki", s.Manifests.Config.PKIPath}} {
		if flag, path := directory[0], directory[1]; path != "" {
			if err := Writable(path); err != nil {
				findings = append(findings, blocker("cannot write to %s: %v", path, err).hint("Choose a directory that is yours and has free space, with %s.", flag)...)
			}
		}
	}
	return findings
}

// probeBytes is more than a kubeconfig and the certificates take.
const probeBytes = 256 << 10

// Writable tries a file in the directory, or in the nearest of its parents that exists.
func Writable(directory string) error {
	probe, err := os.CreateTemp(directory, ".karmada-install-*")
	if parent := filepath.Dir(directory); errors.Is(err, fs.ErrNotExist) && parent != directory {
		return Writable(parent)
	}
	if err != nil {
		return errors.Unwrap(err)
	}
	defer os.Remove(probe.Name())
	// A full disk may still take an empty file.
	_, err = probe.Write(make([]byte, probeBytes))
	return errors.Unwrap(cmp.Or(err, probe.Close()))
}

package preflight

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

func (s Subject) dataFolder(context.Context) []Finding {
	var findings []Finding
	for _, folder := range [][2]string{{"--karmada-data", s.DataDir}, {"--karmada-pki", s.Plan.Config.PKIPath}} {
		if flag, path := folder[0], folder[1]; path != "" {
			if err := writable(path); err != nil {
				findings = append(findings, blocker("cannot write to %s: %v", path, err).remedy("Choose a directory that is yours and has free space, with %s.", flag)...)
			}
		}
	}
	return findings
}

// probeBytes is more than a kubeconfig and the certificates take.
const probeBytes = 256 << 10

// writable tries a file in the folder, or in the nearest of its parents that exists.
func writable(folder string) error {
	probe, err := os.CreateTemp(folder, ".karmada-install-*")
	if parent := filepath.Dir(folder); errors.Is(err, fs.ErrNotExist) && parent != folder {
		return writable(parent)
	}
	if err != nil {
		return errors.Unwrap(err)
	}
	defer os.Remove(probe.Name())
	// A full disk may still take an empty file.
	_, err = probe.Write(make([]byte, probeBytes))
	return errors.Unwrap(cmp.Or(err, probe.Close()))
}

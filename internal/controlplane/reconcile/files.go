package reconcile

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/karmada-install/karmada-install/internal/config/privatefile"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/printable"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// This file holds all that a run writes on the user's machine.

func writeFiles(in *controlplane.Installation, emit event.Sink) error {
	m := in.Manifests()
	if old, err := os.ReadFile(in.KubeconfigPath()); err == nil && !m.Keys.AreTrustedBy(old) {
		if err := renameToBackup(in.KubeconfigPath(), emit); err != nil {
			return err
		}
	}
	if err := privatefile.Write(in.KubeconfigPath(), m.AdminKubeconfig()); err != nil || in.Config.PKIPath == "" {
		return err
	}

	// In a directory with another CA, the files belong to another install.
	oldCA, _ := os.ReadFile(filepath.Join(in.Config.PKIPath, "ca.crt"))
	sameInstall := pki.Overlap(oldCA, m.Keys.Bundle(pki.CA))
	for name, pair := range m.Keys {
		if name.IsRoot() {
			pair = pki.Pair{Cert: m.Keys.Bundle(name)}
		}
		for extension, content := range map[string][]byte{".crt": pair.Cert, ".key": pair.Key} {
			path := filepath.Join(in.Config.PKIPath, string(name)+extension)
			_, err := os.Stat(path)
			// Until a rotation, ca.crt may be the user's own file.
			if exists := err == nil; content == nil || name.IsRotating() || exists && sameInstall && name == pki.CA && m.Facts.InstallID == "" {
				continue
			} else if exists && !sameInstall {
				if err := renameToBackup(path, emit); err != nil {
					return err
				}
			}
			if err := privatefile.Write(path, content); err != nil {
				return err
			}
		}
	}
	return nil
}

func renameToBackup(path string, emit event.Sink) error {
	renamed := path + "." + time.Now().Format(backup.TimeInName) + ".bak"
	emit.Warnf("%s belongs to another install; it was renamed to %s.", path, renamed)
	return os.Rename(path, renamed)
}

func writeReport(ctx context.Context, run *controlplane.Locked, failure *event.Error) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	now := time.Now()
	report := &bytes.Buffer{}
	fmt.Fprintf(report, "# karmada-install %s failed at %s\n\n", run.Command, now.UTC().Format(time.RFC3339))
	fmt.Fprintf(report, "Karmada %s on Kubernetes %s with %d nodes; etcd: %s\n", run.Config.KarmadaVersion,
		run.Survey.Version, len(run.Survey.Nodes), preflight.Storage(run.Config))
	fmt.Fprintf(report, "Step: %s\nCause: %s\nHint: %s\n", failure.Step, failure.Cause, failure.Hint)
	run.Observer.WriteReport(ctx, report)

	path := filepath.Join(run.DataDir(), "report-"+now.Format(backup.TimeInName)+".txt")
	return path, privatefile.Write(path, []byte(printable.Text(report.String())))
}

// Complete is the last step. It records that all is verified, unless a restore is held, and writes the kubeconfig.
func Complete(ctx context.Context, run *controlplane.Locked, karmada *kube.Cluster, progress *engine.Progress) error {
	if err := karmadaapi.PublishSettings(ctx, karmada, run.Config); err != nil {
		return err
	}
	err := run.UpdateState(ctx, func(record *state.State) {
		if record.Restoring.Stage != state.Held {
			record.Status, record.Operation, record.Verified, record.BeforeUpgrade = state.Verified, "", state.VersionsOf(run.Config), nil
			record.Restoring = state.Restoring{}
		}
	})
	if err != nil {
		return err
	}
	return writeFiles(run.Installation, progress.Emit)
}

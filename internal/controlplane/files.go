package controlplane

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/config/privatefile"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/printable"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// This file holds all that a run writes on the user's machine.

const fileStamp = "20060102-150405"

func (r *Reconciler) kubeconfigPath() string { return filepath.Join(r.DataDir, config.KubeconfigName) }

func (r *Reconciler) writeFiles(emit event.Sink) error {
	m := r.Manifests()
	if old, err := os.ReadFile(r.kubeconfigPath()); err == nil && !trustsCA(old, m.Keys) {
		if err := renameToBackup(r.kubeconfigPath(), emit); err != nil {
			return err
		}
	}
	if err := privatefile.Write(r.kubeconfigPath(), m.AdminKubeconfig()); err != nil || r.Config.PKIPath == "" {
		return err
	}

	// In a directory with another CA, the files belong to another install.
	oldCA, _ := os.ReadFile(filepath.Join(r.Config.PKIPath, "ca.crt"))
	sameInstall := pki.Overlap(oldCA, m.Keys.Bundle(pki.CA))
	for name, pair := range m.Keys {
		if name.IsRoot() {
			pair = pki.Pair{Cert: m.Keys.Bundle(name)}
		}
		for extension, content := range map[string][]byte{".crt": pair.Cert, ".key": pair.Key} {
			path := filepath.Join(r.Config.PKIPath, string(name)+extension)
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

func trustsCA(content []byte, keys pki.Keys) bool {
	kubeconfig, err := clientcmd.Load(content)
	return err == nil && slices.ContainsFunc(slices.Collect(maps.Values(kubeconfig.Clusters)), func(cluster *clientcmdapi.Cluster) bool {
		return pki.Overlap(cluster.CertificateAuthorityData, keys.Bundle(pki.CA))
	})
}

func renameToBackup(path string, emit event.Sink) error {
	backup := path + "." + time.Now().Format(fileStamp) + ".bak"
	emit.Warnf("%s belongs to another install; it was renamed to %s.", path, backup)
	return os.Rename(path, backup)
}

func (r *Reconciler) writeReport(ctx context.Context, failure *event.Error) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	now := time.Now()
	report := &bytes.Buffer{}
	fmt.Fprintf(report, "# karmada-install %s failed at %s\n\n", r.Command, now.UTC().Format(time.RFC3339))
	fmt.Fprintf(report, "Karmada %s on Kubernetes %s with %d nodes; etcd: %s\n", r.Config.KarmadaVersion, r.survey.Version, len(r.survey.Nodes), preflight.Storage(r.Config))
	fmt.Fprintf(report, "Step: %s\nCause: %s\nHint: %s\n", failure.Step, failure.Cause, failure.Hint)
	r.observer.WriteReport(ctx, report)

	path := filepath.Join(r.DataDir, "report-"+now.Format(fileStamp)+".txt")
	return path, privatefile.Write(path, []byte(printable.Text(report.String())))
}

package steps

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"time"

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

func (s *session) writeFiles(emit event.Sink) error {
	p := s.plan()
	s.kubeconfig = filepath.Join(s.dataDir, config.KubeconfigName)
	if old, err := os.ReadFile(s.kubeconfig); err == nil && !isOurKubeconfig(old, p.Keys) {
		if err := setAside(s.kubeconfig, emit); err != nil {
			return err
		}
	}
	if err := privatefile.Write(s.kubeconfig, p.AdminKubeconfig()); err != nil || s.config.PKIPath == "" {
		return err
	}

	// A folder with another CA in it is not ours, and neither are the files that we would replace there.
	oldCA, _ := os.ReadFile(filepath.Join(s.config.PKIPath, "ca.crt"))
	ours := pki.Pair{Cert: oldCA}.Fingerprint() == p.Keys[pki.CA].Fingerprint()
	for name, pair := range p.Keys {
		if name.IsRoot() {
			pair.Key = nil
		}
		for extension, content := range map[string][]byte{".crt": pair.Cert, ".key": pair.Key} {
			path := filepath.Join(s.config.PKIPath, string(name)+extension)
			_, err := os.Stat(path)
			if exists := err == nil; content == nil || exists && ours && name == pki.CA {
				continue
			} else if exists && !ours {
				if err := setAside(path, emit); err != nil {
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

func isOurKubeconfig(content []byte, keys pki.Keys) bool {
	ca := keys[pki.CA].Cert
	return ca != nil && bytes.Contains(content, []byte(base64.StdEncoding.EncodeToString(ca)))
}

func setAside(path string, emit event.Sink) error {
	aside := path + "." + time.Now().Format(fileStamp) + ".bak"
	emit.Warnf("%s belongs to another install; it is now %s", path, aside)
	return os.Rename(path, aside)
}

func (s *session) writeReport(ctx context.Context, failure *event.Error) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	now := time.Now()
	report := &bytes.Buffer{}
	fmt.Fprintf(report, "# karmada-install %s failed at %s\n\n", s.command, now.UTC().Format(time.RFC3339))
	fmt.Fprintf(report, "Karmada %s on Kubernetes %s with %d nodes; etcd: %s\n", s.config.KarmadaVersion, s.survey.Version, len(s.survey.Nodes), preflight.Storage(s.config))
	fmt.Fprintf(report, "Step: %s\nCause: %s\nHint: %s\n", failure.Step, failure.Cause, failure.Hint)
	s.observer.WriteReport(ctx, report)

	path := filepath.Join(s.dataDir, "report-"+now.Format(fileStamp)+".txt")
	return path, privatefile.Write(path, []byte(printable.Text(report.String())))
}

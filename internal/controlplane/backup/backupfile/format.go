// Package backupfile reads and writes backup files. docs/recovery.md describes their format.
package backupfile

import (
	"fmt"
	"hash"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
)

// Format is the version of the file. A later release must read every earlier one.
const Format = 1

// The entries of the archive. The header is the first, and the checksum the last.
const (
	headerEntry         = "backup.json"
	stateDirectory      = "state/"
	keysDirectory       = "keys/"
	estimatorsDirectory = "estimators/"
	crdsEntry           = "crds.tar.gz"
	dataDirectory       = "data/"
	checksumEntry       = "sha256"
)

// Header says when and where a backup was taken.
type Header struct {
	Format int       `json:"format"`
	Taken  time.Time `json:"taken"`
	// Source is the host's context and the namespace, and HostID the UID of the host's kube-system namespace.
	Source string    `json:"source"`
	HostID types.UID `json:"hostID"`
	// Revision is etcd's. All the data is as it was at that one.
	Revision int64 `json:"revision"`
	// Estimators names the members that had one.
	Estimators []string `json:"estimators,omitempty"`
}

// Install is all that a backup holds beside etcd's data.
type Install struct {
	Header
	State *state.State
	Keys  pki.Keys
	// CRDs is the release's packed archive, if the host kept it.
	CRDs []byte
	// EstimatorKubeconfigs has, by member, what its estimator reads it with.
	EstimatorKubeconfigs map[string][]byte
}

// addToChecksum covers the name and the length too, so that no byte can move to another entry.
func addToChecksum(sum hash.Hash, name string, content []byte) {
	_, _ = fmt.Fprintf(sum, "%s %d\n", name, len(content))
	sum.Write(content)
}

package kind

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/karmada-install/karmada-install/internal/config/privatefile"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

const recordFile = "clusters.json"

// record says which kind clusters karmada-install created. kind's library cannot label a container, so it is a file on this machine.
type record struct {
	Engine   Engine              `json:"engine"`
	Clusters map[string]identity `json:"clusters"`
}

// identity distinguishes the created cluster from a later one of the same name.
type identity struct {
	// APIPort is random, and saved before the first container exists, so that it identifies an interrupted creation.
	APIPort int32 `json:"apiPort"`
	// ContainerID is that of the control-plane node. It is saved once the cluster is complete.
	ContainerID string `json:"containerID,omitempty"`
}

func (p identity) matches(controlPlane container) bool {
	if p.ContainerID != "" {
		return p.ContainerID == controlPlane.ID
	}
	return p.APIPort != 0 && slices.Contains(controlPlane.hostPorts(), p.APIPort)
}

func readRecord(dir string) (record, error) {
	path, r := filepath.Join(dir, recordFile), record{}
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	if r.Clusters == nil {
		r.Clusters = map[string]identity{}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return r, fault.Refusef("cannot read %s: %v", path, err).
			Hintf("Undo any edit to it. Without that file, uninstall --kind no longer deletes the clusters.")
	}
	return r, nil
}

func (c *Cluster) saveIdentity() error {
	return c.set.updateRecord(func(clusters map[string]identity) { clusters[c.Name] = c.identity })
}

func (c *Cluster) removeFromRecord() error {
	return c.set.updateRecord(func(clusters map[string]identity) { delete(clusters, c.Name) })
}

func (s *ClusterSet) updateRecord(change func(clusters map[string]identity)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.record.Engine = s.Engine
	change(s.record.Clusters)
	path := filepath.Join(s.dir, recordFile)
	if len(s.record.Clusters) == 0 {
		return os.RemoveAll(path)
	}
	data, err := json.MarshalIndent(s.record, "", "  ")
	if err != nil {
		return err
	}
	return privatefile.Write(path, data)
}
